"""The rules and list entries in force, as plain data, and the file that brings newer ones."""

import datetime
import tomllib
import zoneinfo
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

from tillwatch.errors import InputError
from tillwatch.ingest.log import listing, quoted
from tillwatch.policy.lists import Entry, ListName, entries_for
from tillwatch.spec import Rule, Spec
from tillwatch.spec.names import suggestion
from tillwatch.spec.tables import from_table

MOST_RULES, MOST_ENTRIES, LONGEST_NAME = 500, 1_000_000, 100
LARGEST_FILE = 50_000_000
EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)


@dataclass(frozen=True)
class RuleBook:
    rules: tuple[Rule, ...] = ()
    entries: tuple[Entry, ...] = ()

    def __post_init__(self) -> None:
        if len(self.rules) > MOST_RULES:
            raise InputError(f"there are more than {MOST_RULES} rules. Join or remove some.")
        if len(self.entries) > MOST_ENTRIES:
            raise InputError(f"the lists hold more than {MOST_ENTRIES:,} entries. Remove some.")
        for rule in self.rules:
            name = rule.name
            if (
                not name.strip()
                or len(name) > LONGEST_NAME
                or ";" in name
                or not name.isprintable()
            ):
                raise InputError(
                    f"{quoted(name)} cannot name a rule. Use one line of 1 to {LONGEST_NAME} "
                    "characters, with no semicolon."
                )
            if rule.action not in ("approve", "review", "decline", "off"):
                raise InputError(f'rule "{name}": the action is approve, review, decline or off.')

    @property
    def in_force(self) -> list[Rule]:
        return [rule for rule in self.rules if rule.action != "off"]

    def describe(self) -> list[str]:
        """A line on the rules in force, if there are any."""
        names = [rule.name + " (shadow)" * rule.shadow for rule in self.in_force]
        return [f"Rules in force: {listing(names, 20)}."] if names else []

    def with_rules(self, rules: Iterable[Rule]) -> Self:
        """Add rules, or replace them by name. One with no condition keeps that of its namesake."""
        named = {rule.name: rule for rule in self.rules}
        for rule in rules:
            if not rule.when and rule.name not in named:
                raise InputError(
                    f'rule {quoted(rule.name)} has no condition ("when"), and no other rule has '
                    f"that name. {suggestion(rule.name, named) if named else ''}".strip()
                )
            named[rule.name] = replace(rule, when=rule.when or named[rule.name].when)
        return replace(self, rules=tuple(named.values()))

    def with_entries(self, entries: Iterable[Entry]) -> Self:
        """An entry for a value that its list already has replaces the earlier one."""
        held = {_place(entry): entry for entry in (*self.entries, *entries)}
        return replace(self, entries=tuple(held.values()))

    def with_file(self, path: Path, spec: Spec, secret: bytes) -> Self:
        """With the `[[rules]]` and `[[lists]]` of a TOML file, which may be a whole spec."""
        try:
            table = _read(path)
            for name in table.keys() - {"lists", *(item.name for item in fields(Spec))}:
                raise InputError(
                    f'"{name}" is not a setting. {suggestion(name, ["rules", "lists"])}'
                )
            rules = from_table(Spec, {"rules": table.get("rules", [])}).rules
            lists = table.get("lists", [])
            if not rules and not lists:
                raise InputError("there are no [[rules]] and no [[lists]] in it.")
            entries = [
                entry
                for section in (lists if isinstance(lists, list) else [lists])
                for entry in _entries(section, spec, secret)
            ]
            return self.with_rules(rules).with_entries(entries)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    def as_dict(self) -> dict[str, Any]:
        entries = [vars(entry).copy() for entry in self.entries]
        return {"rules": [asdict(rule) for rule in self.rules], "entries": entries}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Self:
        rules = tuple(Rule(**rule) for rule in saved["rules"])
        return cls(rules, tuple(Entry(**entry) for entry in saved["entries"]))


@dataclass(frozen=True)
class Listing:
    """One `[[lists]]` table, less its times."""

    list: ListName
    key: str
    values: tuple[int | str, ...]


def _place(entry: Entry) -> tuple[str, str, int]:
    return entry.list, entry.key, entry.hash


def _read(path: Path) -> dict[str, Any]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(LARGEST_FILE + 1)
        if len(text) > LARGEST_FILE:
            raise InputError("this is too large for a file of rules. Is it the right file?")
        return tomllib.loads(text)
    except OSError as error:
        raise InputError(f"cannot read the rules ({error.strerror}).") from None
    except UnicodeDecodeError:
        raise InputError("rules must be text saved as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"this is not valid TOML: {error}.") from None


def _entries(table: object, spec: Spec, secret: bytes) -> list[Entry]:
    if not isinstance(table, dict):
        raise InputError("each list is a section of its own, headed [[lists]].")
    times = {name: _moment(table.pop(name), spec) for name in ("since", "until") if name in table}
    given = from_table(Listing, table, "lists")
    return entries_for(spec, secret, given.list, given.key, given.values, **times)


def _moment(value: object, spec: Spec) -> int:
    """A date is its first instant, and a time that names no zone is in the spec's."""
    try:
        moment = datetime.datetime.fromisoformat(str(value))
    except ValueError:
        raise InputError(
            f"lists: {quoted(value)} is not a date. Write 2026-01-31, or 2026-01-31 14:05:00."
        ) from None
    if moment.tzinfo is None:
        zone = spec.time_zone or "UTC"
        moment = moment.replace(tzinfo=datetime.UTC if zone == "UTC" else zoneinfo.ZoneInfo(zone))
    return (moment - EPOCH) // datetime.timedelta(microseconds=1)
