"""The rules and list entries that a shop has saved in its store, on top of the model's own."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import sqlalchemy as sa
from sqlalchemy import Connection

from tillwatch.errors import InputError
from tillwatch.featurize.keys import keys_of
from tillwatch.ingest.cards import is_card_number
from tillwatch.ingest.log import count
from tillwatch.model import Model
from tillwatch.policy.lists import Entry, ListName, entries_for, listed_key
from tillwatch.spec import Rule
from tillwatch.store import log, settings
from tillwatch.store.tables import ENTRIES

LOG = logging.getLogger("tillwatch")
Place = tuple[str, str, int]
_AT = sa.and_(*(ENTRIES.c[name] == sa.bindparam(f"at_{name}") for name in ("list", "key", "hash")))


@dataclass(frozen=True)
class Listed:
    """A row of `ENTRIES`."""

    list: ListName
    key: str
    hash: int
    value: str | None
    until: int | None
    secret: str


@dataclass(frozen=True)
class Changes:
    rules: dict[str, Rule]
    entries: dict[Place, Listed]

    @classmethod
    def read(cls, connection: Connection) -> Self:
        rules = [Rule(**rule) for rule in settings.read(connection, "rules") or []]
        entries = [Listed(*row) for row in connection.execute(ENTRIES.select())]
        return cls({rule.name: rule for rule in rules}, _placed(entries))

    def write(self, connection: Connection, before: "Changes") -> None:
        if self.rules != before.rules:
            settings.write(connection, "rules", [asdict(rule) for rule in self.rules.values()])
        gone = [at for at, entry in before.entries.items() if self.entries.get(at) != entry]
        if gone:
            names = ("at_list", "at_key", "at_hash")
            rows = [dict(zip(names, at, strict=True)) for at in gone]
            connection.execute(ENTRIES.delete().where(_AT), rows)
        new = [entry for at, entry in self.entries.items() if before.entries.get(at) != entry]
        log.append(connection, ENTRIES, [tuple(vars(entry).values()) for entry in new])

    def applied(self, model: Model) -> Model:
        """The model with these changes, if the rules fit it."""
        if not self.rules and not self.entries:
            return model
        entries = [Entry(e.list, e.key, e.hash, None, e.until) for e in self._usable(model)]
        changed = model.with_book(model.book.with_rules(self.rules.values()).with_entries(entries))
        # A rule may add a feature, but the scores are the same, and so the version stays.
        vars(changed)["version"] = model.version
        return changed

    def moved(self, before: Model, model: Model) -> Self:
        """From one model to another, if no list entry that worked with the first is lost."""
        fitting = self._hashed_for(model)
        if (dormant := fitting._dormant(model)) > self._dormant(before):
            raise InputError(_unusable(dormant))
        return fitting

    def _dormant(self, model: Model) -> int:
        """How many entries have a key that the model lacks, or only a hash under another secret."""
        return len(self.entries) - len(self._usable(model))

    def _hashed_for(self, model: Model) -> Self:
        """With the readable entries hashed anew, if the model has another secret."""
        keys, entries = keys_of(model.spec), dict(self.entries)
        groups: dict[tuple[ListName, str, int | None], list[str]] = {}
        for at, entry in self.entries.items():
            if entry.secret != model.secret.check and entry.value and entry.key in keys:
                groups.setdefault((entry.list, entry.key, entry.until), []).append(entry.value)
                del entries[at]
        for (name, key, until), values in groups.items():
            entries |= listed(model, name, key, values, until)
        return replace(self, entries=entries)

    def made_to_fit(self, model: Model) -> Self:
        """For a start, where no earlier model can go on instead: unfit rules are turned off."""
        fitting, rules = self._hashed_for(model), dict(self.rules)
        for name, rule in self.rules.items():
            try:
                model.with_book(model.book.with_rules([rule]))
            except InputError as error:
                LOG.error('The saved rule "%s" is now off: %s', name, error)
                rules[name] = replace(rule, action="off")
        if dormant := fitting._dormant(model):
            LOG.error("%s", _unusable(dormant))
        return replace(fitting, rules=rules)

    def _usable(self, model: Model) -> list[Listed]:
        keys, secret = keys_of(model.spec), model.secret.check
        return [e for e in self.entries.values() if e.secret == secret and e.key in keys]


def _unusable(entries: int) -> str:
    return (
        f"{count(entries, 'listed value')} cannot match with this model, which lacks their column "
        "or has another secret. Train into the earlier model's folder, which keeps the secret."
    )


def listed(
    model: Model, name: ListName, key: str, values: Sequence[Any], until: int | None = None
) -> dict[Place, Listed]:
    """Each value is kept readable beside its hash, unless it may be a card's number."""
    entries = entries_for(model.spec, model.secret.key, name, key, values, until)
    is_card = model.spec.columns[listed_key(model.spec, key)[1].column] == "card"

    def readable(value: str) -> str | None:
        # However it was quoted or spaced; tokens and fingerprints have letters.
        is_number = (
            is_card and sum(map(str.isdigit, value)) >= 12 and value.lower() == value.upper()
        )
        return value if value.isprintable() and not (is_number or is_card_number(value)) else None

    return _placed(
        [
            Listed(name, entry.key, entry.hash, readable(str(value)), until, model.secret.check)
            for entry, value in zip(entries, values, strict=True)
        ]
    )


def _placed(entries: Sequence[Listed]) -> dict[Place, Listed]:
    return {(entry.list, entry.key, entry.hash): entry for entry in entries}
