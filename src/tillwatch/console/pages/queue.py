"""The reviews that wait, dearest first."""

import polars as pl
from starlette.responses import Response

from tillwatch.console import exports
from tillwatch.console.visits import Visit
from tillwatch.ingest.times import MOMENT
from tillwatch.store import cases

SHOWN, CLOSED_SHOWN = 50, 8


def show(visit: Visit) -> Response:
    console, after = visit.console, visit.number("after")
    console.presence.leave(visit.who)
    with visit.store() as connection:
        last = None if after is None else cases.of(connection, [after]).get(after)
        waiting = cases.by_risk(connection, SHOWN + 1, last and (last.risk, last.event))
        closed = cases.closed(connection, CLOSED_SHOWN)
        numbers = [case.event for case in (*waiting, *closed)]
        events = {event.number: event for event in console.reading.events(connection, numbers)}
        count, risk = cases.waiting(connection)
        soonest = cases.by_deadline(connection, 1)
    return visit.page(
        "queue.html",
        open=waiting[:SHOWN],
        has_more=len(waiting) > SHOWN,
        closed=closed,
        events=events,
        is_capped=count == cases.MOST_COUNTED,
        risk=risk,
        soonest=soonest[0].deadline if soonest else None,
        looking=console.presence.others(visit.who),
    )


def next_review(visit: Visit) -> Response:
    """The dearest that this analyst has not skipped, and that no other is looking at."""
    presence = visit.console.presence
    if (skip := visit.number("skip")) is not None:
        presence.skipped[visit.who].add(skip)
    taken = presence.skipped[visit.who] | presence.others(visit.who).keys()
    with visit.store() as connection:
        waiting = cases.by_risk(connection, len(taken) + 1)
    event = next((case.event for case in waiting if case.event not in taken), None)
    return visit.go("/queue" if event is None else f"/events/{event}")


def export(visit: Visit) -> Response:
    with visit.store() as connection:
        waiting = cases.by_risk(connection, exports.MOST_ROWS)
    return exports.events_file(
        visit,
        "queue",
        [case.event for case in waiting],
        at_risk=pl.Series([round(case.risk, 2) for case in waiting], dtype=pl.Float64),
        deadline=pl.Series([case.deadline for case in waiting], dtype=MOMENT),
        default_action=pl.Series([case.fallback for case in waiting], dtype=pl.String),
    )
