"""`tillwatch features`: the point-in-time feature table."""

from typing import TYPE_CHECKING, Annotated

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

if TYPE_CHECKING:
    import polars as pl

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
    from tillwatch.featurize.table import feature_tables
    from tillwatch.featurize.timeline import Timeline
    from tillwatch.featurize.words import counted
    from tillwatch.ingest import describe, files, open_events
    from tillwatch.model.secret import Secret
    from tillwatch.output import check_apart, check_target, write_tables
    from tillwatch.spec import Spec

    check_target(out, files([events, labels, join]))
    check_apart(out, rejects)
    key = Secret.new().key
    with showing_progress() as progress:
        found = open_events(
            events,
            Spec.given(spec),
            labels=labels,
            label=label,
            joins=join,
            rejects=rejects,
            secret=key,
            purpose="features",
            progress=progress,
        )
        tables = feature_tables(Timeline(found, key), only, progress)
        columns: list[str] = []

        def noted(table: "pl.DataFrame") -> "pl.DataFrame":
            columns[:] = table.columns
            return table

        write_tables(map(noted, tables), out)
    rows = found.tally.events
    if as_json:
        print(json.dumps({"events": rows, "columns": columns, "notes": found.notes}))
    else:
        size = f"{counted(rows, 'row')} and {counted(len(columns), 'column')}"
        print(*describe(found), f"Wrote {out}: {size}.", sep="\n")
