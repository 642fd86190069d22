"""The block list and the allow list."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection
from starlette.responses import Response

from tillwatch.console import changes
from tillwatch.console.visits import Visit, whole
from tillwatch.errors import InputError
from tillwatch.featurize.words import counted
from tillwatch.ingest.times import DAY
from tillwatch.live import NotFoundError
from tillwatch.live.messages import moment
from tillwatch.policy.lists import ListName, entries_for
from tillwatch.store.clock import now
from tillwatch.store.links import Link
from tillwatch.store.tables import ENTRIES

SHOWN, MOST_AT_ONCE = 100, 1000
SPANS = {1: "a day", 7: "a week", 30: "30 days", 90: "90 days", 365: "a year", 0: "good"}


def show(visit: Visit) -> Response:
    name, start = (
        changes.list_name(visit.text("list") or "block"),
        max(visit.number("from") or 0, 0),
    )
    query = ENTRIES.select().where(ENTRIES.c.list == name).order_by(*ENTRIES.primary_key)
    with visit.store() as connection:
        entries = connection.execute(query.offset(start).limit(SHOWN + 1)).all()
    return visit.page(
        "lists.html",
        name=name,
        entries=entries[:SHOWN],
        more=start + SHOWN if len(entries) > SHOWN else None,
        keys=visit.console.reading.keys,
        spans=SPANS,
        now=now(),
    )


def add(visit: Visit) -> Response:
    """Typed values, one on each line."""
    values = [line.strip() for line in visit.text("values").splitlines() if line.strip()]
    if not 0 < len(values) <= MOST_AT_ONCE:
        raise InputError(f"give 1 to {MOST_AT_ONCE:,} values, one on each line.")
    name = _put(visit, visit.text("key"), values)
    return visit.go(
        f"/lists?list={name}", f"The {name} list has {counted(len(values), 'value')} more."
    )


def add_key(visit: Visit) -> Response:
    """One key of a stored event."""
    key, value = value_of(visit, visit.text("key"))
    name = _put(visit, key, [value])
    return visit.back(f"This {visit.console.reading.keys[key].noun} is {name}ed.")


def remove(visit: Visit) -> Response:
    name, hash = changes.list_name(visit.text("list")), whole(visit.text("hash"))
    changes.remove_entry(visit.console.service, visit.who, name, visit.text("key"), hash)
    return visit.back(f"It is off the {name} list.")


def entries_of(connection: Connection, wanted: Sequence[Link]) -> dict[Link, list[Any]]:
    """Those that hold now, the block list's first."""
    c, found = ENTRIES.c, dict[Link, list[Any]]()
    query = ENTRIES.select().where(
        c.list.in_(["allow", "block"]),
        c.key.in_({link.key for link in wanted}),
        c.hash.in_({link.hash for link in wanted}),
        c.until.is_(None) | (c.until > now()),
    )
    for entry in connection.execute(query.order_by(c.list.desc())):
        found.setdefault(Link(entry.key, entry.hash), []).append(entry)
    return found


def value_of(visit: Visit, named: str) -> tuple[str, str]:
    """A form names a key and an event that has it, so that no value passes through the browser."""
    reading, (key, _, number) = visit.console.reading, named.partition(":")
    with visit.store() as connection:
        events = reading.events(connection, [whole(number)])
    if not (events and key in reading.keys and (value := reading.value(events[0], key))):
        raise NotFoundError("the event no longer has this key.")
    return key, value


def until(visit: Visit) -> str | None:
    if (days := visit.number("days")) is None or days not in SPANS:
        raise InputError("choose how long it holds.")
    return moment(now() + days * DAY).isoformat() if days else None


def _put(visit: Visit, key: str, values: list[str]) -> ListName:
    """The values leave the other list, since a block would win over allowing them."""
    service, name = visit.console.service, changes.list_name(visit.text("list"))
    other: ListName = "allow" if name == "block" else "block"
    entries = entries_for(service.model.spec, service.model.secret.key, other, key, values)
    wanted = [Link(entry.key, entry.hash) for entry in entries]
    with visit.store() as connection:
        held = {link: {e.list for e in own} for link, own in entries_of(connection, wanted).items()}
    changes.add_to_list(service, visit.who, name, key, values, until(visit))
    if moved := [v for v, link in zip(values, wanted, strict=True) if other in held.get(link, ())]:
        changes.remove_from_list(service, visit.who, other, key, moved)
    return name
