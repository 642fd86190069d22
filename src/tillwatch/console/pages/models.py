"""The live model's health, its challengers, and the buttons that change which one decides."""

from sqlalchemy import Connection
from starlette.responses import Response

from tillwatch.console.visits import Visit
from tillwatch.live import ConflictError, NotFoundError
from tillwatch.monitor import health
from tillwatch.report import charts
from tillwatch.store import alerts, versions

ALERTS_SHOWN, SHIFTS_SHOWN = 20, 8
LIMIT = charts.Bar("An alert fires at", 1, tone="muted")


def show(visit: Visit) -> Response:
    with visit.store() as connection:
        checked, live = health.saved(connection), _live(connection)
        known = {
            "versions": versions.listed(connection),
            "alerts": alerts.latest(connection, ALERTS_SHOWN),
        }
    shifts = [
        charts.Bar(one.name, one.size / one.limit, tone="bad" if one.size > one.limit else "first")
        for one in (checked.shifts[:SHIFTS_SHOWN] if checked else [])
    ]
    return visit.page(
        "models.html",
        **known,
        model=visit.console.service.model,
        live=live,
        job=visit.console.loop.retraining(),
        health=checked,
        shifts=shifts and charts.bars([*shifts, LIMIT], "{:.0%}".format),
    )


def act(visit: Visit) -> Response:
    """The loop writes the audit trail."""
    console, action, version = visit.console, visit.part("action"), visit.text("version")
    loop, who = console.loop, visit.who
    with console.editing:
        with visit.store() as connection:
            is_stale = visit.text("live") != _live(connection)
        if is_stale and action in ("promote", "roll-back"):
            raise ConflictError("the live model changed while you looked. Nothing was done.")
        match action:
            case "retrain":
                loop.retrain(who)
                said = ""
            case "check":
                loop.check_now()
                said = "A check has begun. Reload this page in a moment."
            case "shadow":
                loop.shadow(version or None, who)
                said = f"Model {version} runs in shadow." if version else "No model runs in shadow."
            case "promote":
                loop.promote(version, who)
                loop.check_now()
                said = f"Model {version} is live."
            case "roll-back":
                said = f"Model {loop.roll_back(who)} is live again."
                loop.check_now()
            case _:
                raise NotFoundError("there is no such page.")
    return visit.go("/models", said)


def _live(connection: Connection) -> str:
    live = versions.in_state(connection, versions.LIVE)
    return live.version if live else ""
