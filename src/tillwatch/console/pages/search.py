"""Finding events: by any key, id or reference, or just the newest."""

from collections.abc import Sequence
from contextlib import suppress

from sqlalchemy import Connection
from starlette.responses import Response

from tillwatch.console import exports, following
from tillwatch.console.events import Reading
from tillwatch.console.pages import lists
from tillwatch.console.visits import Visit, whole
from tillwatch.errors import InputError
from tillwatch.live import NotFoundError
from tillwatch.policy.lists import entries_for
from tillwatch.store import links, log
from tillwatch.store.links import Link

SHOWN, LONGEST_QUERY = 50, 500


def find(visit: Visit) -> Response:
    """A form, so that what was typed reaches no address bar and no proxy's log."""
    reading, text = visit.console.reading, visit.text("q").strip()[:LONGEST_QUERY]
    if not text:
        return visit.go("/events")
    with visit.store() as connection:
        names = [text, text.removeprefix("#"), f"#{text}"]
        rows = log.events_by_id(connection, [*names, *log.referred(connection, names)[:SHOWN]])
        events = reading.of_rows(connection, list(rows.values()))
        found = _keys_like(connection, reading, text)
        behind = following.behind(connection)
    # A wider group must not pass for the value that was typed.
    if len(events) + len(found) == 1 and all(reading.is_own(link.key) for link in found):
        return visit.go(f"/events/{events[0].number}" if events else _path(next(iter(found))))
    return visit.page("search.html", events=events, found=found, keys=reading.keys, behind=behind)


def newest(visit: Visit) -> Response:
    with visit.store() as connection:
        numbers = _newest(connection, SHOWN + 1, visit.number("before"))
        events = visit.console.reading.events(connection, numbers[:SHOWN])
    return visit.page("events.html", events=events, has_more=len(numbers) > SHOWN)


def export_newest(visit: Visit) -> Response:
    with visit.store() as connection:
        numbers = _newest(connection, exports.MOST_ROWS, None)
    return exports.events_file(visit, "events", numbers)


def show_key(visit: Visit) -> Response:
    reading, link = visit.console.reading, _link(visit)
    with visit.store() as connection:
        numbers = links.newest(connection, link, SHOWN + 1, visit.number("before"))
        events = reading.events(connection, numbers[:SHOWN])
        count, listed = links.count(connection, link), lists.entries_of(connection, [link])
        behind = following.behind(connection)
    holder = next((event for event in events if event.fields), None)
    return visit.page(
        "key.html",
        link=link,
        key=reading.keys[link.key],
        holder=holder,
        value=holder and reading.value(holder, link.key),
        events=events,
        has_more=len(numbers) > SHOWN,
        count=count,
        is_capped=count == links.MOST_COUNTED,
        entries=listed.get(link, []),
        spans=lists.SPANS,
        behind=behind,
    )


def export_key(visit: Visit) -> Response:
    with visit.store() as connection:
        numbers = links.newest(connection, _link(visit), exports.MOST_ROWS)
    return exports.events_file(visit, "events", numbers)


def _keys_like(connection: Connection, reading: Reading, text: str) -> dict[Link, int]:
    """With how many events have each. An address finds its domain only if it finds nothing else."""
    model, wanted = reading.model, []
    for name in reading.keys:
        with suppress(InputError):  # The text is no value of this key.
            [entry] = entries_for(model.spec, model.secret.key, "block", name, [text])
            wanted.append(Link(name, entry.hash))
    listed = lists.entries_of(connection, wanted)
    counts = {link: links.count(connection, link) for link in wanted}
    found = {link: count for link, count in counts.items() if count or link in listed}
    own = {reading.keys[link.key].column for link in found if reading.is_own(link.key)}
    return {
        link: count
        for link, count in found.items()
        if reading.is_own(link.key) or reading.keys[link.key].column not in own
    }


def _newest(connection: Connection, most: int, before: int | None) -> Sequence[int]:
    end = log.ends(connection)[0]
    end = end if before is None else min(before, end)
    return list(range(end - 1, max(end - most, 0) - 1, -1))


def _link(visit: Visit) -> Link:
    if visit.part("key") not in visit.console.reading.keys:
        raise NotFoundError("the model has no such key.")
    return Link(visit.part("key"), whole(visit.part("hash")))


def _path(link: Link) -> str:
    return f"/keys/{link.key}/{link.hash}"
