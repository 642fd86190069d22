"""`tillwatch features`: the point-in-time feature table."""

import json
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
from tillwatch.cli.terminal import showing_progress

if TYPE_CHECKING:
    import polars as pl

OnlyOption = Annotated[
    list[str] | None,
    typer.Option("--only", metavar="FEATURE", help="Compute just this feature. May be repeated."),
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
    from tillwatch.featurize.table import feature_tables
    from tillwatch.featurize.timeline import Timeline
    from tillwatch.featurize.words import counted
    from tillwatch.ingest import Given, describe, open_events
    from tillwatch.model.secret import Secret
    from tillwatch.output import write_tables
    from tillwatch.spec import Spec

    given, settings = Given(events, labels, label, join, rejects), Spec.given(spec)
    columns: list[str] = []

    def noted(table: "pl.DataFrame") -> "pl.DataFrame":
        columns[:] = table.columns
        return table

    with showing_progress() as progress:
        if engine.is_spark(master):
            from tillwatch.spark import commands as on_spark

            found, columns = on_spark.features(master, given, out, settings, only, progress)
        else:
            given.check_output(out)
            key = Secret.new().key
            found = open_events(given, settings, secret=key, purpose="features", progress=progress)
            write_tables(map(noted, feature_tables(Timeline(found, key), only, progress)), out)
    rows = found.tally.events
    if as_json:
        print(json.dumps({"events": rows, "columns": columns, "notes": found.notes}))
    else:
        size = f"{counted(rows, 'row')} and {counted(len(columns), 'column')}"
        print(*describe(found), f"Wrote {out}: {size}.", sep="\n")
