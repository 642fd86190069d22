"""`tillwatch monitor`: drift and performance, on the live store or on files."""

from contextlib import closing
from typing import TYPE_CHECKING, Annotated

import typer

from tillwatch.cli.options import (
    DbOption,
    FormatsOption,
    JoinOption,
    JsonOption,
    LabelOption,
    LabelsOption,
    ModelArgument,
    RejectsOption,
)
from tillwatch.cli.store import existing_store
from tillwatch.cli.terminal import showing_progress
from tillwatch.errors import InputError

if TYPE_CHECKING:
    from tillwatch.monitor.findings import Health

SHIFTS_SHOWN = 3


def monitor(
    model: ModelArgument,
    events: Annotated[
        list[str] | None,
        typer.Argument(metavar="EVENTS", help="Files to check, in place of the live store."),
    ] = None,
    db: DbOption = None,
    spec: FormatsOption = None,
    labels: LabelsOption = None,
    label: LabelOption = None,
    join: JoinOption = None,
    rejects: RejectsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check for drift, empty fields, bursts and rising fraud. Exits with 1 on an alert."""
    import msgspec

    from tillwatch.ingest import Given
    from tillwatch.model import Model
    from tillwatch.monitor import health, incidents
    from tillwatch.store.database import Database, default_url
    from tillwatch.webhooks import outbox

    if not events and (spec or labels or label or join or rejects):
        raise InputError("these options say how to read files. Name the files after the model.")
    outbox.check_settings()
    loaded = Model.load(model)
    if events:
        given = Given(events, labels, label, join, rejects)
        with showing_progress() as progress:
            timeline = loaded.open(given, [], spec=spec, progress=progress)
            found = health.of_files(loaded, timeline, progress)
        if outbox.address("alerts"):  # Only a store can remember what was pushed.
            with closing(Database(db or default_url(model))) as store:
                incidents.record(store, found, of_files=True)
                outbox.deliver(store, ["alerts"])
    else:
        with closing(existing_store(model, db)) as store:
            found = health.of_store(loaded, store)
            incidents.record(store, found)
            outbox.deliver(store, ["alerts"])
    print(msgspec.json.encode(found).decode() if as_json else "\n".join(_lines(found)))
    raise typer.Exit(int(bool(found.alerts)))


def _lines(health: "Health") -> list[str]:
    from tillwatch.featurize.words import counted, percent

    window = f" Drift was judged from {health.period}." * bool(health.period and health.shifts)
    lines = [*health.notes, f"Checked {counted(health.events, 'event')}.{window}"]
    for one in health.figures:
        known = (
            f" ({percent(one.low)} to {percent(one.high)})"
            if one.low is not None and one.high
            else ""
        )
        against = "room for" if one.name == "reviewed" else "in training"
        usual = "" if one.usual is None else f"; {against} {percent(one.usual)}"
        lines.append(f"  {one.title}: {percent(one.value)}{known}{usual}")
    for shift in health.shifts[:SHIFTS_SHOWN]:
        lines.append(f"  Shift of {shift.size:.2f} (limit {shift.limit:.2f}): {shift.text}")
    return lines + ([f"ALERT: {alert.text}" for alert in health.alerts] or ["No alerts."])
