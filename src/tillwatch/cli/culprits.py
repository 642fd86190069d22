"""`tillwatch culprits`: the sellers, publishers or cards whose events look worst."""

from pathlib import Path
from typing import Annotated

import typer

from tillwatch.cli.options import (
    EventsArgument,
    JoinOption,
    JsonOption,
    LabelOption,
    LabelsOption,
    RejectsOption,
)
from tillwatch.cli.score import FormatsOption, ModelArgument

ByOption = Annotated[
    str | None,
    typer.Option(
        "--by", metavar="COLUMN", help="Whom to rank. Without it: the seller, publisher or card."
    ),
]
TopOption = Annotated[int, typer.Option("--top", metavar="N", min=1, help="How many to print.")]
ListOption = Annotated[
    Path | None,
    typer.Option("--out", metavar="FILE", help="Write the whole list: .csv, .xlsx, .parquet..."),
]


def culprits(
    model: ModelArgument,
    events: EventsArgument,
    by: ByOption = None,
    top: TopOption = 20,
    out: ListOption = None,
    spec: FormatsOption = None,
    labels: LabelsOption = None,
    label: LabelOption = None,
    join: JoinOption = None,
    rejects: RejectsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Rank sellers, publishers or cards by their events' scores, fairly to small and large."""
    import json

    from tillwatch.cli.terminal import showing_progress
    from tillwatch.ingest import files
    from tillwatch.model import Model
    from tillwatch.model.folder import MANIFEST
    from tillwatch.output import check_apart, check_target, write_table
    from tillwatch.report.summary import culprits_summary
    from tillwatch.studies.culprits import key_named
    from tillwatch.studies.culprits_list import culprits

    if out:
        check_target(out, [*files([events, labels, join]), model / MANIFEST])
        check_apart(out, rejects)
    notes: list[str] = []
    with showing_progress() as progress:
        progress("Loading the model", None)
        loaded = Model.load(model)
        key = key_named(loaded.spec, by)
        timeline = loaded.open(
            events,
            notes,
            spec=spec,
            labels=labels,
            label=label,
            joins=join,
            rejects=rejects,
            progress=progress,
        )
        table = culprits(loaded, timeline, key, notes, progress)
        if out:
            write_table(table, out)
    notes, worst = timeline.events.notes + notes, table.head(top).to_dicts()
    if as_json:
        found = {"model": loaded.version, "by": by or key.column, "keys": len(table)}
        print(json.dumps(found | {"culprits": worst, "notes": notes}, default=str))
    else:
        print(*notes, *culprits_summary(worst, key.noun, len(table)), sep="\n")
        print(f"Wrote {out}." if out else "For the whole list, with reasons, add --out FILE.")
