"""Requests to typed events and news, following the model's spec."""

import secrets
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import msgspec
import polars as pl

from tillwatch.errors import InputError
from tillwatch.ingest.columns import NUMBERS, SIGN, TIMES
from tillwatch.ingest.currencies import currency_code
from tillwatch.ingest.log import Log, quoted
from tillwatch.ingest.meanings import label_meaning, plain
from tillwatch.ingest.money import CONVERTED, CONVERTED_TO, in_one_currency
from tillwatch.ingest.outcomes import STOPPED, outcome_meaning
from tillwatch.ingest.sheet import header_key
from tillwatch.ingest.times import MOMENT
from tillwatch.live.cells import UNSURE, as_in_a_file, plain_values, shortcut
from tillwatch.live.messages import Event, Fields, News
from tillwatch.spec import Spec
from tillwatch.spec.names import suggestion
from tillwatch.store.clock import now

LONGEST_NAME = 200
MOST_REFERENCES = 20
# For clocks that disagree. A later time would move the service's clock, and empty its windows.
SECONDS_AHEAD = 60
IN_BASE_CURRENCY = "\tamount"  # No column's name holds a tab.
KINDS: dict[str, tuple[type, Any]] = dict.fromkeys(TIMES, (int, MOMENT))
KINDS |= dict.fromkeys(NUMBERS, (float, pl.Float64))
NOT_FIELDS = ("ignore", "label", "label_time")


class Reader:
    def __init__(self, spec: Spec, secret: bytes, history_ends: int = 0) -> None:
        self.spec, self._secret, self._history_ends = spec, secret, history_ends
        self.columns = {name: role for name, role in spec.columns.items() if role not in NOT_FIELDS}
        kinds = {name: KINDS.get(role, (str, pl.String)) for name, role in self.columns.items()}
        self._types = {name: kind[0] for name, kind in kinds.items()} | {IN_BASE_CURRENCY: float}
        self._schema = {name: kind[1] for name, kind in kinds.items()}
        self.time_column, self._amount = spec.column("time"), spec.column("amount")
        self._id, self._outcome = spec.column("id"), spec.column("outcome")
        self._label, self._label_time = spec.column("label"), spec.column("label_time")
        self._currency, self._references = spec.column("currency"), spec.having("reference")
        self._shortcuts = {
            name: shortcut(role, spec) for name, role in spec.columns.items() if role != "ignore"
        }
        self._spellings = {role: name for role in ("id", "time") if (name := spec.column(role))}
        self._spellings |= {header_key(name): name for name in spec.columns}
        self._in_two_parts = _names_in_two_parts(spec)
        self._alone = {role: shortcut(role, spec) for role in ("id", "label_time")}
        self._outcome_of = lru_cache(256, typed=True)(self._read_outcome)
        self._label_of = lru_cache(256, typed=True)(self._read_label)

    def event(self, body: Any) -> Event:
        if not isinstance(body, Mapping):
            raise InputError("an event is one JSON object, with the spec's columns as its fields.")
        given_id = None
        if not body.keys() <= self.spec.columns.keys():
            body, given_id = self._respelled(body)
        for name, parts in self._in_two_parts.items():
            if body.get(name) is None:
                body = {**body, name: " ".join(str(body[p]).strip() for p in parts if body.get(p))}
        fields: Fields = {}
        unsure: dict[str, Any] = {}
        for name, value in body.items():
            if value is not None and (typed := self._shortcuts.get(name)):
                if (cell := typed(value)) is UNSURE:
                    unsure[name] = value
                elif cell is not None:
                    fields[name] = cell
        if unsure:
            self._read_unsure(unsure, body, fields)
        if self._currency in fields or SIGN in fields:
            self._convert(body, fields)
        return self.event_of(fields, given_id)

    def event_of(self, fields: Fields, given_id: Any = None) -> Event:
        """From fields that are typed already."""
        if self._id is None:
            name = secrets.token_hex(12) if given_id is None else self.name(given_id, "id")
        elif self._id in fields:
            name = _short(fields[self._id], self._id)
        else:
            raise InputError(f"field {quoted(self._id)} is missing. An event needs its id.")
        event = Event(name, fields.get(self.time_column or ""), fields)
        if event.time is not None:
            self.check_past(event.time, str(self.time_column))
        if self._references:
            event.references = tuple(_short(fields[c], c) for c in self._references if c in fields)
        if self._outcome:
            event.outcome = fields.get(self._outcome)
        if self._label in fields:
            event.label = self._label_of(fields.pop(str(self._label)))
        if self._label_time in fields:
            known = self.check_past(fields.pop(str(self._label_time)), str(self._label_time))
            event.label_time = None if known == event.time else known
            event.label = event.label if self._label else "fraud"
        return event

    def label(self, name: Any, label: Any, time: Any = None) -> News:
        if not isinstance(label, str | int | float) or not (kind := self._label_of(label)):
            raise InputError(
                f'field "label": {quoted(label)} says nothing. Send "fraud" or "good".'
            )
        known = None if time is None else self.check_past(self.time(time, "time"), "time")
        return News((self.name(name, "id"),), kind, known)

    def outcome(self, name: Any, outcome: Any, references: Sequence[Any]) -> News:
        kind = None
        if outcome is not None:
            given = {plain(value): meant for value, meant in self.spec.outcomes.items()}
            if (kind := given.get(plain(outcome)) or outcome_meaning(outcome)) is None:
                choices = suggestion(str(outcome)[:60], ["paid", *STOPPED])
                raise InputError(f"{quoted(outcome)} is not an outcome. {choices}")
        elif not references:
            raise InputError('send an "outcome", "references", or both.')
        return News((self.name(name, "id"),), kind or None, None, self.names(references))

    def names(self, references: Sequence[Any]) -> tuple[str, ...]:
        if len(references) > MOST_REFERENCES:
            raise InputError(f"an event takes at most {MOST_REFERENCES} references at once.")
        return tuple(self.name(reference, "references") for reference in references)

    def name(self, value: Any, field: str) -> str:
        return _short(self._one(value, field, "id"), field)

    def time(self, value: Any, field: str) -> int:
        return int(self._one(value, field, "label_time"))

    def typed(self, column: str, value: Any) -> Any:
        """One field as an event would hold it."""
        fields: Fields = {}
        self._read_unsure({column: value}, {}, fields)
        return fields.get(column)

    def table(self, events: Sequence[Fields], converted: bool = True) -> pl.DataFrame:
        """As ingest gives it, with amounts in the base currency unless told otherwise."""
        if converted and (amount := self._amount):
            events = [
                f | {amount: f[IN_BASE_CURRENCY]} if IN_BASE_CURRENCY in f else f for f in events
            ]
        return pl.DataFrame(events, self._schema)

    def stored(self, text: str | None) -> Fields:
        """Fields from the store, less those that an earlier spec typed in another way."""
        fields: Fields = msgspec.json.decode(text or "{}")
        return {n: value for n, value in fields.items() if type(value) is self._types.get(n)}

    def stored_table(self, rows: Iterable[Any], converted: bool = True) -> pl.DataFrame:
        """The fields of rows of the log. Those of an erased event are empty."""
        return self.table([self.stored(row.fields) for row in rows], converted)

    def _one(self, value: Any, field: str, role: str) -> Any:
        if (cell := None if value is None else self._alone[role](value)) is UNSURE:
            table = as_in_a_file({field: value}, {field: role}, self.spec, self._secret)
            cell = plain_values(table, {field: role})[0].get(field)
        if cell is None:
            raise InputError(f"field {quoted(field)} is empty.")
        return cell

    def _respelled(self, body: Mapping[str, Any]) -> tuple[dict[str, Any], Any]:
        """Under the spec's spellings; and the id, where the spec has no column for one."""
        known: dict[str, Any] = {}
        given_id = None
        for name, value in body.items():
            key = header_key(str(name)[:LONGEST_NAME])
            column = name if name in self.spec.columns else self._spellings.get(key)
            if column in known:
                raise InputError(f"field {quoted(column)} is given twice, in two spellings.")
            if column:
                known[column] = value
            elif name == "id":
                given_id = value
            else:
                hint = suggestion(str(name)[:LONGEST_NAME], self.spec.columns)
                raise InputError(f"field {quoted(name)} is not in the model's spec. {hint}")
        return known, given_id

    def _read_unsure(self, cells: dict[str, Any], body: Mapping[str, Any], fields: Fields) -> None:
        is_status = isinstance(cells.get(self._outcome or ""), str | int)
        if is_status and (outcome := self._outcome_of(cells.pop(str(self._outcome)))):
            fields[str(self._outcome)] = outcome
        if isinstance(cells.get(self._label or ""), str | int | float):
            fields[str(self._label)] = cells.pop(str(self._label))
        if not cells:
            return
        roles = {name: self.spec.columns[name] for name in cells}
        if self.time_column in cells and body.get(clock := self.spec.formats.clock or ""):
            cells[clock] = body[clock]
        table = as_in_a_file(cells, roles, self.spec, self._secret)
        fields |= plain_values(table, roles | {SIGN: "currency"})[0]

    def _read_outcome(self, value: str | int) -> str | None:
        roles = {str(self._outcome): "outcome"}
        table = as_in_a_file(dict.fromkeys(roles, value), roles, self.spec, self._secret)
        outcome: str | None = table.item()
        return outcome

    def _read_label(self, value: str | float) -> str | None:
        labels, text = self.spec.labels, plain(value)
        listed: dict[str, str] = {plain(one): "unknown" for one in labels.unknown}
        listed |= {plain(one): "good" for one in labels.good or ()}
        listed |= {plain(one): "fraud" for one in labels.fraud or ()}
        meaning = listed.get(text) or label_meaning(text, inverted=listed.get("0") == "fraud")
        if meaning is None:
            raise InputError(f'{quoted(value)} is not a label. Send "fraud" or "good".')
        return None if meaning == "unknown" else meaning

    def _convert(self, body: Mapping[str, Any], fields: Fields) -> None:
        sign, base = fields.pop(SIGN, None), self.spec.currency.base
        written = fields.get(self._currency or "") or sign
        if self._amount not in fields or not base or currency_code(written, base) == base.upper():
            return
        table = self.table([fields]).with_columns(pl.lit(sign, pl.String).alias(SIGN))
        roles = {CONVERTED: "number", CONVERTED_TO: "category"}
        if all(body.get(name) is not None and name not in self.columns for name in roles):
            cells = {name: body[name] for name in roles}
            table = table.hstack(as_in_a_file(cells, roles, self.spec, self._secret))
        converted, _ = in_one_currency(table, self.spec, False, Log())
        fields[IN_BASE_CURRENCY] = converted[str(self._amount)].item()

    def check_past(self, time: int, field: str) -> int:
        if time > max(now(), self._history_ends) + SECONDS_AHEAD * 1_000_000:
            raise InputError(
                f"field {quoted(field)} is more than {SECONDS_AHEAD} seconds in the future. Check "
                "the sender's clock and time zone, or leave the time out."
            )
        return time


def _names_in_two_parts(spec: Spec) -> dict[str, list[str]]:
    """The names that ingest joins from a first and a last name, which it then ignores."""
    ignored = {header_key(name): name for name in spec.having("ignore")}
    stems = {name: header_key(name).removesuffix("name") for name in spec.having("name")}
    return {
        name: [ignored[f"{stem}firstname"], ignored[f"{stem}lastname"]]
        for name, stem in stems.items()
        if ignored.keys() >= {f"{stem}firstname", f"{stem}lastname"}
    }


def _short(name: str, field: str) -> str:
    if len(name) > LONGEST_NAME:
        raise InputError(f"field {quoted(field)} is longer than {LONGEST_NAME} characters.")
    return name
