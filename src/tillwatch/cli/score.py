"""`tillwatch score`: a decision for each event, with its reasons."""

from pathlib import Path
from typing import Annotated

import typer

from tillwatch.cli.options import (
    EventsArgument,
    JoinOption,
    JsonOption,
    LabelOption,
    LabelsOption,
    OutOption,
    RejectsOption,
)

ModelArgument = Annotated[
    Path, typer.Argument(metavar="MODEL", help="The folder that `train` wrote.", show_default=False)
]
FormatsOption = Annotated[
    Path | None,
    typer.Option(
        "--spec",
        metavar="FILE",
        help="A spec whose formats, outcomes and currency rates apply to these files.",
    ),
]
RulesOption = Annotated[
    Path | None,
    typer.Option(
        "--rules", metavar="FILE", help="More rules, and lists. A rule replaces its namesake."
    ),
]
ExplainOption = Annotated[
    bool, typer.Option("--explain", help="Give reasons for approved events too.")
]


def score(
    model: ModelArgument,
    events: EventsArgument,
    out: OutOption,
    spec: FormatsOption = None,
    rules: RulesOption = None,
    labels: LabelsOption = None,
    label: LabelOption = None,
    join: JoinOption = None,
    rejects: RejectsOption = None,
    explain: ExplainOption = False,
    as_json: JsonOption = False,
) -> None:
    """Approve, review or decline each event, going on from the model's history."""
    import json

    from tillwatch.cli.terminal import showing_progress
    from tillwatch.ingest import files
    from tillwatch.model import Model
    from tillwatch.model.folder import MANIFEST
    from tillwatch.model.reasons import SEPARATOR
    from tillwatch.output import check_apart, check_target, write_table
    from tillwatch.policy.costs import DECISIONS

    check_target(out, [*files([events, labels, join]), model / MANIFEST])
    check_apart(out, rejects)
    with showing_progress() as progress:
        progress("Loading the model", None)
        loaded = Model.load(model)
        if rules:
            loaded = loaded.with_rules(rules)
        scored = loaded.scored(
            events,
            spec=spec,
            labels=labels,
            label=label,
            joins=join,
            rejects=rejects,
            explain=explain,
            progress=progress,
        )
        progress("Writing", None)
        write_table(scored.table, out)
    counts = {name: int((scored.table["decision"] == name).sum()) for name in DECISIONS}
    matches = {}
    if "rules" in scored.table:
        names = scored.table["rules"].drop_nulls().str.split(SEPARATOR).explode(empty_as_null=False)
        matches = dict(names.value_counts().sort("count", "rules", descending=[True, False]).rows())
    if as_json:
        found = {"model": loaded.version, "events": len(scored.table), "decisions": counts}
        print(json.dumps(found | {"rules": matches, "notes": scored.notes}))
    else:
        tally = ", ".join(f"{count:,} {name}" for name, count in counts.items())
        matched = [f"Matched by {name}: {count:,}." for name, count in matches.items()]
        print(*scored.notes, *matched, f"Wrote {out}: {tally}.", sep="\n")
