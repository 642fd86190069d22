"""`tillwatch features`: the point-in-time feature table."""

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
    SpecOption,
)

OnlyOption = Annotated[
    list[str] | None,
    typer.Option("--only", metavar="FEATURE", help="Compute just this feature. Repeats."),
]


def features(
    events: EventsArgument,
    out: OutOption,
    spec: SpecOption = None,
    labels: LabelsOption = None,
    label: LabelOption = None,
    join: JoinOption = None,
    rejects: RejectsOption = None,
    only: OnlyOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write what was known about each event at its time, one row each, in input order."""
    import json

    from tillwatch.cli.terminal import showing_progress
    from tillwatch.featurize.source import Source
    from tillwatch.featurize.table import feature_table
    from tillwatch.featurize.words import counted
    from tillwatch.ingest import describe, files, read_events
    from tillwatch.model.secret import Secret
    from tillwatch.output import check_apart, check_target, write_table
    from tillwatch.spec import Spec

    check_target(out, files([events, labels, join]))
    check_apart(out, rejects)
    key = Secret.new().key
    with showing_progress() as progress:
        progress("Reading events", None)
        found = read_events(
            events,
            Spec.given(spec),
            labels=labels,
            label=label,
            joins=join,
            rejects=rejects,
            secret=key,
            purpose="features",
        )
        table = feature_table(Source(found, key), only, progress)
        progress("Writing", None)
        write_table(table, out)
    if as_json:
        print(json.dumps({"events": len(table), "columns": table.columns, "notes": found.notes}))
    else:
        size = f"{counted(len(table), 'row')} and {counted(table.width, 'column')}"
        print(*describe(found), f"Wrote {out}: {size}.", sep="\n")
