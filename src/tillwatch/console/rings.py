"""The events that share keys with one event, and which of them look like one ring."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from tillwatch.console.events import Reading, Stored
from tillwatch.ingest.times import DAY
from tillwatch.store import links, totals
from tillwatch.store.links import Link

MOST_EVENTS, MOST_LOOKED_UP = 60, 150
# Enough to tell who uses a key, without drawing a mobile carrier's every customer.
MOST_BYSTANDERS = 6
OVERRUN = 0.75  # the share of a key's events that are flagged
SHARED_BY_STRANGERS = ("ip", "address")


@dataclass(frozen=True)
class RingKey:
    link: Link
    noun: str
    value: str
    events: list[int]  # those in the ring that have it
    is_suggested: bool  # for blocking


@dataclass(frozen=True)
class Ring:
    events: list[Stored]  # the one asked about, and then the others by time
    keys: list[RingKey]  # its own, and those that others share
    suggested: set[int]  # the events that look like part of the same fraud
    is_cut: bool


def ring_of(connection: Connection, reading: Reading, event: Stored) -> Ring:
    """Two steps out: by the event's own keys, and then by those of its likely accomplices."""
    search = _Search(connection, reading, event)
    own = search.links_of([event])
    search.follow(own)
    search.follow(search.links_of([search.events[n] for n in sorted(search.suggested)]))

    shown = search.shown()
    holders: dict[Link, list[Stored]] = {}
    for one, held in zip(shown, reading.links(shown, search.actors), strict=True):
        for link in held:
            holders.setdefault(link, []).append(one)
    keys = [
        RingKey(
            link,
            reading.keys[link.key].noun,
            reading.value(events[0], link.key) or "",
            [one.number for one in events],
            search.is_only_the_rings(link),
        )
        for link, events in holders.items()
        if link in own or (len(events) > 1 and link in search.sharers)
    ]
    keys.sort(key=lambda key: -len(key.events))
    suggested = search.suggested & {one.number for one in shown}
    return Ring(shown, keys, suggested, len(shown) < len(search.events))


class _Search:
    def __init__(self, connection: Connection, reading: Reading, event: Stored) -> None:
        self._connection, self._reading, self._event = connection, reading, event
        self._clock = totals.newest(connection) or event.time
        self.actors = [name for name, key in reading.keys.items() if key.kind == "actor"]
        self.events = {event.number: event}
        self.sharers: dict[Link, list[Stored]] = {}
        self.suggested = {event.number}
        self._partly_read: set[Link] = set()

    def links_of(self, events: Sequence[Stored]) -> list[Link]:
        found = self._reading.links(events[:MOST_EVENTS], self.actors)
        return list(dict.fromkeys(link for own in found for link in own))

    def follow(self, wanted: Iterable[Link]) -> None:
        new = [link for link in wanted if link not in self.sharers][:MOST_LOOKED_UP]
        around = self._event.number
        found = {link: links.nearest(self._connection, link, MOST_EVENTS, around) for link in new}
        unseen = {number for numbers in found.values() for number in numbers} - self.events.keys()
        nearest = sorted(unseen, key=lambda number: abs(number - around))[: 4 * MOST_EVENTS]
        self.events |= {one.number: one for one in self._reading.events(self._connection, nearest)}
        for link, numbers in found.items():
            self.sharers[link] = events = [self.events[n] for n in numbers if n in self.events]
            if len(events) < len(numbers):
                self._partly_read.add(link)
            if self._is_suspect(link, events):
                self.suggested |= self._accomplices(link, events)

    def shown(self) -> list[Stored]:
        """Only those joined to an earlier one, so that the drawing stays in one piece."""
        chosen = {self._event.number: self._event}
        for events in self.sharers.values():
            if not any(one.number in chosen for one in events):
                continue
            bystanders = [one for one in events if not self._is_in(one)][:MOST_BYSTANDERS]
            for one in [*filter(self._is_in, events), *bystanders]:
                if len(chosen) < MOST_EVENTS:
                    chosen.setdefault(one.number, one)
        first, *others = chosen.values()
        return [first, *sorted(others, key=lambda one: -one.time)]

    def is_only_the_rings(self, link: Link) -> bool:
        """Blocking any other key would turn away a customer, such as an account's real owner."""
        if link in self._partly_read:
            return False
        events = self.sharers.get(link, [])
        return all(map(self._is_in, events)) and (len(events) > 2 or not self._is_public(link))

    def _is_in(self, event: Stored) -> bool:
        return event.number in self.suggested or event.is_fraud

    def _is_suspect(self, link: Link, events: list[Stored]) -> bool:
        if sum(map(self._is_settled_good, events)) > sum(one.is_fraud for one in events):
            return False
        return not self._is_public(link) or 2 * sum(map(_is_flagged, events)) > len(events)

    def _accomplices(self, link: Link, events: list[Stored]) -> set[int]:
        """A ring's first orders often pass, days before the others are flagged."""
        is_overrun = sum(map(_is_flagged, events)) > OVERRUN * len(events)
        reach = DAY * (7 if is_overrun and not self._is_public(link) else 1)
        return {
            one.number
            for one in events
            if not self._is_settled_good(one)
            and (_is_flagged(one) or abs(one.time - self._event.time) <= reach)
        }

    def _is_settled_good(self, event: Stored) -> bool:
        is_quiet = not (event.label or event.is_stopped)
        return event.label == "good" or (is_quiet and self._reading.is_mature(event, self._clock))

    def _is_public(self, link: Link) -> bool:
        column = self._reading.keys[link.key].column
        return self._reading.model.spec.columns[column] in SHARED_BY_STRANGERS


def _is_flagged(event: Stored) -> bool:
    is_stopped = event.decision in ("review", "decline") or event.outcome == "failed"
    return event.is_fraud or (is_stopped and event.label != "good")
