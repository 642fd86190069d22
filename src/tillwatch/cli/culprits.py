"""`tillwatch culprits`: the sellers, publishers or cards whose events look worst."""

import json
from pathlib import Path
from typing import Annotated

import typer

from tillwatch.cli.options import (
    ByOption,
    EventsArgument,
    FormatsOption,
    JoinOption,
    JsonOption,
    LabelOption,
    LabelsOption,
    ModelArgument,
    RejectsOption,
)
from tillwatch.cli.terminal import showing_progress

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
    from tillwatch.ingest import Given
    from tillwatch.model import Model
    from tillwatch.output import write_table
    from tillwatch.report.summary import culprits_summary
    from tillwatch.studies.culprits import key_named
    from tillwatch.studies.culprits_list import culprits

    given = Given(events, labels, label, join, rejects)
    if out:
        given.check_output(out)
    notes: list[str] = []
    with showing_progress() as progress:
        progress("Loading the model", None)
        loaded = Model.load(model)
        key = key_named(loaded.spec, by)
        timeline = loaded.open(given, notes, spec=spec, progress=progress)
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
