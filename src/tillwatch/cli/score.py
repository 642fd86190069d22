"""`tillwatch score`: a decision for each event, with its reasons."""

from pathlib import Path
from typing import Annotated

import typer

from tillwatch.cli.options import (
    EventsArgument,
    JoinOption,
    JsonOption,
    LabelsOption,
    OutOption,
    RejectsOption,
)

ModelArgument = Annotated[
    Path, typer.Argument(metavar="MODEL", help="The folder that `train` wrote.", show_default=False)
]
ExplainOption = Annotated[
    bool, typer.Option("--explain", help="Give reasons for approved events too.")
]


def score(
    model: ModelArgument,
    events: EventsArgument,
    out: OutOption,
    labels: LabelsOption = None,
    join: JoinOption = None,
    rejects: RejectsOption = None,
    explain: ExplainOption = False,
    as_json: JsonOption = False,
) -> None:
    """Approve, review or decline each event, going on from the model's history."""
    import json

    from tillwatch.cli.console import showing_progress
    from tillwatch.ingest import files
    from tillwatch.model import Model
    from tillwatch.model.folder import MANIFEST
    from tillwatch.output import check_target, write_table
    from tillwatch.policy.costs import DECISIONS

    check_target(out, [*files([events, labels, join]), model / MANIFEST])
    with showing_progress() as progress:
        progress("Loading the model", None)
        loaded = Model.load(model)
        scored = loaded.scored(
            events, labels=labels, joins=join, rejects=rejects, explain=explain, progress=progress
        )
        progress("Writing", None)
        write_table(scored.table, out)
    counts = {name: int((scored.table["decision"] == name).sum()) for name in DECISIONS}
    if as_json:
        found = {"model": loaded.version, "events": len(scored.table), "decisions": counts}
        print(json.dumps(found | {"notes": scored.notes}))
    else:
        tally = ", ".join(f"{count:,} {name}" for name, count in counts.items())
        print(*scored.notes, f"Wrote {out}: {tally}.", sep="\n")
