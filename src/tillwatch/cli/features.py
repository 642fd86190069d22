"""`tillwatch features`: the point-in-time feature table."""

from typing import TYPE_CHECKING, Annotated

import typer

from tillwatch.cli.options import (
    Engine,
    EngineOption,
    EventsArgument,
    JoinOption,
    JsonOption,
    LabelOption,
    LabelsOption,
    MasterOption,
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
    engine: EngineOption = Engine.LOCAL,
    master: MasterOption = None,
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

    given = Spec.given(spec)
    columns: list[str] = []

    def noted(table: "pl.DataFrame") -> "pl.DataFrame":
        columns[:] = table.columns
        return table

    with showing_progress() as progress:
        if engine.is_spark(master):
            from tillwatch.spark import commands as on_spark

            inputs = on_spark.Given(events, labels, label, join, rejects)
            found, columns = on_spark.features(master, inputs, out, given, only, progress)
        else:
            check_target(out, files([events, labels, join]))
            check_apart(out, rejects)
            key = Secret.new().key
            found = open_events(
                events,
                given,
                labels=labels,
                label=label,
                joins=join,
                rejects=rejects,
                secret=key,
                purpose="features",
                progress=progress,
            )
            write_tables(map(noted, feature_tables(Timeline(found, key), only, progress)), out)
    rows = found.tally.events
    if as_json:
        print(json.dumps({"events": rows, "columns": columns, "notes": found.notes}))
    else:
        size = f"{counted(rows, 'row')} and {counted(len(columns), 'column')}"
        print(*describe(found), f"Wrote {out}: {size}.", sep="\n")
