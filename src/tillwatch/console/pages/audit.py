"""Who changed what."""

import re

import polars as pl
from starlette.responses import Response

from tillwatch.console import exports
from tillwatch.console.pages import lists
from tillwatch.console.visits import Visit
from tillwatch.ingest.times import MOMENT
from tillwatch.store import audit, log
from tillwatch.store.links import Link

SHOWN = 50


def show(visit: Visit) -> Response:
    filters = {name: visit.text(name) for name in ("who", "subject") if visit.text(name)}
    with visit.store() as connection:
        lines = audit.listed(connection, SHOWN + 1, visit.number("before"), **filters)
        ids = [line.subject for line in lines if re.search("^judged|note$|deadline$", line.action)]
        events = log.events_by_id(connection, list(set(ids)))
        keys = {
            line.subject: Link(named[1], int(named[2]))
            for line in lines
            if re.search("^(block|allow)ed$| list$", line.action)
            and (named := re.fullmatch(r"(\w+)/(-?\d+)", line.subject))
        }
        listed = lists.entries_of(connection, list(keys.values()))
    return visit.page(
        "audit.html",
        lines=lines[:SHOWN],
        has_more=len(lines) > SHOWN,
        filters=filters,
        events=events,
        keys=keys,
        listed=listed,
    )


def export(visit: Visit) -> Response:
    filters = {name: visit.text(name) for name in ("who", "subject")}
    with visit.store() as connection:
        lines = audit.listed(connection, exports.MOST_ROWS, visit.number("before"), **filters)
    schema = {"time": MOMENT} | dict.fromkeys(["who", "action", "subject", "detail"], pl.String())
    cells = {name: [getattr(line, name) for line in lines] for name in schema}
    return exports.table_file(visit, "audit", pl.DataFrame(cells, schema))
