"""One event: why it was decided so, who else shares its keys, and the verdict on it."""

from typing import Any

from sqlalchemy import Connection
from starlette.responses import Response

from tillwatch.console import changes, reviews
from tillwatch.console.drawing import draw
from tillwatch.console.events import Stored
from tillwatch.console.explanation import as_factor, explainer_for
from tillwatch.console.pages import lists
from tillwatch.console.rings import MOST_EVENTS, ring_of
from tillwatch.console.visits import Visit, whole
from tillwatch.errors import InputError
from tillwatch.featurize.words import counted
from tillwatch.ingest.cards import without_cards
from tillwatch.ingest.columns import TIMES
from tillwatch.live import NotFoundError
from tillwatch.live.layout import features_of
from tillwatch.live.messages import LABELS, TIMEOUT, VERDICT
from tillwatch.model.reasons import LOWERS
from tillwatch.report import charts
from tillwatch.store import audit, cases, log
from tillwatch.store.clock import now

LONGEST_NOTE, MOST_IN_HISTORY = 4000, 50


def show(visit: Visit) -> Response:
    console, reading = visit.console, visit.console.reading
    with visit.store() as connection:
        row = _row(visit, connection)
        [event] = reading.of_rows(connection, [row])
        ring = ring_of(connection, reading, event)
        [own] = reading.links([event], reading.keys)
        features = features_of(connection, row)
        known = cases.of(connection, [one.number for one in ring.events])
        listed = lists.entries_of(connection, [*own, *(key.link for key in ring.keys)])
        history = _history(connection, event)
    if (case := known.get(event.number)) and case.is_open and visit.user.role == "analyst":
        console.presence.look(visit.who, event.number)
    explainer = explainer_for(console.service, row.model)
    bars = explainer.weighed(event.fields, features)
    charted = {bar.label for bar in bars if row.model == explainer.version}
    return visit.page(
        "event.html",
        event=event,
        case=case,
        cases=known,
        other=console.presence.others(visit.who).get(event.number),
        chart=bars and charts.bars(bars, as_factor),
        uncharted=[said for said in event.reasons if said.removeprefix(LOWERS) not in charted],
        decided_by=row.model,
        charted_by=explainer.version,
        ring=ring,
        drawing=draw(ring),
        links={reading.keys[link.key].column: link for link in own if reading.is_own(link.key)},
        groups=[(one, reading.keys[one.key].noun) for one in own if not reading.is_own(one.key)],
        times=reading.model.spec.having(*TIMES),
        columns=reading.reader.columns,
        listed=listed,
        features=features,
        history=history,
        spans=lists.SPANS,
        longest_note=LONGEST_NOTE,
    )


def judge(visit: Visit) -> Response:
    """The note is kept even if another analyst's verdict came first."""
    with visit.store() as connection:
        row = _row(visit, connection)
        has_note = _add_note(visit, connection, row)
        case = cases.of(connection, [row.number]).get(row.number)
    here = f"/events/{row.number}"
    if not (verdict := visit.text("verdict")):
        return visit.go(here, "Your note is saved." * has_note)
    seen = {row.number: whole(visit.text("version"))}
    reviews.judge(visit.console.service, visit.who, verdict, seen)
    said = f"{row.id} is judged {verdict}."
    return visit.go("/queue/next", said, here) if case and case.is_open else visit.go(here, said)


def close_ring(visit: Visit) -> Response:
    """Judge the ticked events as fraud, and block the ticked keys."""
    service, here = visit.console.service, f"/events/{whole(visit.part('event'))}"
    pairs = [text.partition(":") for text in visit.sent.get("event", [])]
    seen = {whole(number): whole(version) for number, _, version in pairs}
    keys = visit.sent.get("key", [])
    if not (seen or keys) or len(seen) > MOST_EVENTS:
        raise InputError(f"tick up to {MOST_EVENTS} events, or some keys.")
    values: dict[str, list[str]] = {}
    for key, value in (lists.value_of(visit, text) for text in keys):
        values.setdefault(key, []).append(value)
    until = lists.until(visit)
    reviews.judge(service, visit.who, "fraud", seen)
    for key, own in values.items():
        changes.add_to_list(service, visit.who, "block", key, own, until)
    judged, blocked = counted(len(seen), "event"), counted(len(keys), "key")
    return visit.go(here, f"The ring is closed: {judged} judged fraud, and {blocked} blocked.")


def _row(visit: Visit, connection: Connection) -> Any:
    number = whole(visit.part("event"))
    if (row := log.events_by_number(connection, [number]).get(number)) is None:
        raise NotFoundError("the store has no such event.")
    return row


def _add_note(visit: Visit, connection: Connection, row: Any) -> bool:
    if not (text := visit.text("note").replace("\r\n", "\n").strip()):
        return False
    if len(text) > LONGEST_NOTE:
        raise InputError(f"a note has at most {LONGEST_NOTE:,} characters.")
    cases.add_note(connection, row.number, now(), visit.who, without_cards(text))
    audit.record(connection, visit.who, "added a note", row.id)
    return True


def _history(connection: Connection, event: Stored) -> list[tuple[int, str, str, str]]:
    """Time, who, what and a note's text, newest first."""
    lines = [(n.time, n.who, "noted", n.text) for n in cases.notes(connection, event.number)]
    lines += [
        (line.time, line.who, line.action, "")
        for line in audit.listed(connection, MOST_IN_HISTORY, subject=event.id)
        if line.action.startswith("judged") or line.action.endswith("deadline")
    ]
    lines += [
        (r.known, r.source, f"{'labelled' if r.kind in LABELS else 'reported'} {r.kind}", "")
        for r in log.reports_of(connection, [event.id])
        if r.source not in (VERDICT, TIMEOUT)
    ]
    return sorted(set(lines), reverse=True)
