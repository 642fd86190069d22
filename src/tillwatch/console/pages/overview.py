"""Volume, decisions, fraud and money over time, with the alerts and the live model."""

from collections.abc import Sequence
from datetime import datetime, timedelta, tzinfo
from typing import Any

import numpy as np
from starlette.responses import Response

from tillwatch.console import following
from tillwatch.console.rendering import zone_of
from tillwatch.console.visits import Visit
from tillwatch.featurize.words import counted
from tillwatch.ingest.times import DAY
from tillwatch.live.messages import moment
from tillwatch.report import charts
from tillwatch.store import alerts, totals, versions
from tillwatch.store.clock import HOUR, now
from tillwatch.store.totals import FIGURES
from tillwatch.webhooks import outbox

PERIODS = {1: "24 hours", 7: "7 days", 30: "30 days", 90: "90 days"}
ALERTS_SHOWN = 6


def show(visit: Visit) -> Response:
    model, days = visit.console.service.model, visit.number("days") or 0
    with visit.store() as connection:
        last = totals.newest(connection)
        if days not in PERIODS:  # A store's first day would be one lone column among thirty.
            days = 1 if (last or 0) - (totals.oldest(connection) or 0) < DAY else 30
        starts = _starts(last or now(), days, zone_of(model.spec))
        edges = [round(start.timestamp() * 1e6) for start in starts]
        figures = _summed(totals.hours(connection, edges[0]), edges)
        known = {
            "alerts": alerts.latest(connection, ALERTS_SHOWN),
            "versions": versions.listed(connection, 4),
            "failing": outbox.failing(connection),
            "behind": following.behind(connection),
        }
    labels = [f"{start:%H:%M}" if days == 1 else f"{start.day} {start:%b}" for start in starts]
    return visit.page(
        "overview.html",
        **known,
        days=days,
        periods=PERIODS,
        last=last,
        is_current=last is None or now() - last < DAY,
        sums={name: sum(own) for name, own in figures.items()},
        charts=_charts(labels, figures),
        delay=model.plan.timing and model.plan.timing.delay // DAY,
    )


def send_again(visit: Visit) -> Response:
    with visit.store() as connection:
        count = counted(outbox.send_again(connection), "webhook")
    visit.record("sent webhooks again", detail=count)
    return visit.go("/overview", f"Sending {count} again.")


def _starts(last: int, days: int, zone: tzinfo) -> list[datetime]:
    """Of each column: hours for one day, and otherwise the shop's own days."""
    if days == 1:
        return [moment((last // HOUR - back) * HOUR).astimezone(zone) for back in range(23, -1, -1)]
    today = moment(last).astimezone(zone).replace(hour=0, minute=0, second=0, microsecond=0)
    return [today - timedelta(days=back) for back in range(days - 1, -1, -1)]


def _summed(hours: Sequence[Any], edges: list[int]) -> dict[str, list[float]]:
    table = np.array([tuple(row) for row in hours], np.float64).reshape(-1, 1 + len(FIGURES))
    columns = np.searchsorted(edges, table[:, 0], "right") - 1
    return {
        name: np.bincount(columns, table[:, place], len(edges)).round(2).tolist()
        for place, name in enumerate(FIGURES, start=1)
    }


def _charts(labels: list[str], figures: dict[str, list[float]]) -> dict[str, str]:
    def stacked(**series: tuple[str, str]) -> str:
        values = {title: figures[name] for name, (title, _) in series.items()}
        if not any(map(any, values.values())):
            return ""
        return charts.columns(labels, values, tones=[tone for _, tone in series.values()])

    return {
        "Volume": stacked(events=("Events", "first")),
        "Reviews and declines": stacked(
            declined=("Declined", "bad"), reviewed=("Reviewed", "warn")
        ),
        "Fraud, by when it happened": stacked(
            disputed=("Reported", "bad"), fraud=("Found by analysts", "third")
        ),
        "Money in fraud": stacked(
            disputed_amount=("Reported", "bad"), fraud_amount=("Found by analysts", "third")
        ),
    }
