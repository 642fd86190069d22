"""The identity detectors on a user's table: which columns to read, and what they find there."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from tillwatch.errors import InputError
from tillwatch.featurize.identity_columns import people
from tillwatch.identity import emails
from tillwatch.identity.addresses import address_key
from tillwatch.identity.bands import BandRow, fraud_by_match_band, match_band
from tillwatch.identity.columns import as_texts, per_distinct
from tillwatch.identity.mashing import FLAGGED_AT, GibberishModel, Kind, gibberish, mashed_parts
from tillwatch.identity.names import name_email_distance, name_email_match
from tillwatch.ingest import defaults, read_events, read_table
from tillwatch.ingest.log import Log, listing, quoted
from tillwatch.ingest.meanings import label_meaning, plain
from tillwatch.ingest.outcomes import STOPPED
from tillwatch.ingest.profiles import profiles
from tillwatch.ingest.recognition import recognised
from tillwatch.ingest.records import from_frame
from tillwatch.ingest.roles import guess_roles
from tillwatch.ingest.sheet import header_key
from tillwatch.ingest.text import read_text
from tillwatch.spec import Spec
from tillwatch.spec.names import suggestion

_MASHED = {"mashed", "mash", "gibberish", "monkey", "monkey typed", "junk"}
_REAL = {"real", "normal", "genuine"}


@dataclass(frozen=True)
class Table:
    """A user's file, and the role that each column seems to have."""

    path: str
    cells: pl.DataFrame
    roles: dict[str, str]

    @classmethod
    def read(cls, path: str) -> "Table":
        cells = read_table(path)
        if cells.width == 1 and any(c.isdigit() or c == "@" for c in cells.columns[0][:-1]):
            # A bare list: its first line is a value, not a header.
            cells = pl.DataFrame({"value": [cells.columns[0], *read_text(cells.to_series())]})
        if cells.is_empty():
            raise InputError(f"{path} has a header but no rows.")
        sheet = from_frame(path, cells)
        guesses = guess_roles(profiles(sheet).values(), {})
        # In a Shopify export, "Name" is the order's number.
        export = recognised(sheet, Spec(), Log())
        known = export.roles if export.export else {}
        return cls(
            path, cells, {name: known.get(name, guesses[name].role) for name in cells.columns}
        )

    def named(self, column: str) -> str:
        for name in self.cells.columns:
            if header_key(name) == header_key(column):
                return name
        hint = suggestion(column, self.cells.columns)
        raise InputError(f"{self.path} has no column {quoted(column)}. {hint}")

    def having(self, role: str) -> list[str]:
        return [name for name, found in self.roles.items() if found == role]

    def columns(
        self, role: str, given: Sequence[str] | None, besides: str | None = None
    ) -> list[str]:
        """The columns that the user named, or else those with the role, or else the only one."""
        others = [name for name in self.cells.columns if name != besides]
        found = [*dict.fromkeys(map(self.named, given or ()))] or self.having(role)
        if not found and len(others) != 1:
            raise InputError(
                f"No column of {self.path} looks like an {role}. Name one with --column: "
                f"{listing(self.cells.columns)}."
            )
        return found or others

    def name_columns(self, given: Sequence[str] | None) -> list[str]:
        """The columns of one person's name: the payer's, where there are several people."""
        found = [person.columns for person in people(self.roles)]
        found.sort(key=lambda columns: "ship" in columns[0].lower())
        return [*map(self.named, given or ())] or [*(found[0] if found else ())]

    def texts(self, *columns: str) -> list[str]:
        return joined_texts(self.cells, columns)

    def real_and_mashed(
        self, given: Sequence[str] | None, label: str | None
    ) -> tuple[list[str], list[str]]:
        """The addresses that `label` marks as real, and as mashed. Without it, all are real."""
        label = label and self.named(label)
        meaning_of = partial(_is_mashed, f"{self.path}, column {quoted(label or '')}")
        meanings = (
            per_distinct(meaning_of, self.texts(label)) if label else [False] * len(self.cells)
        )
        real: list[str] = []
        mashed: list[str] = []
        for column in self.columns("address", given, besides=label):
            for text, is_mashed in zip(self.texts(column), meanings, strict=True):
                if text and is_mashed is not None:
                    (mashed if is_mashed else real).append(text)
        return real, mashed


def joined_texts(cells: pl.DataFrame, columns: Sequence[str]) -> list[str]:
    parts = [as_texts(read_text(cells[column])) for column in columns]
    return [" ".join(filter(None, row)) for row in zip(*parts, strict=True)]


def _is_mashed(where: str, label: str) -> bool | None:
    value = plain(label)
    meaning = "fraud" if value in _MASHED else "good" if value in _REAL else label_meaning(value)
    if meaning is None:
        raise InputError(f"{where}: {quoted(label)} is unclear. Use 1 or mashed, and 0 or real.")
    return None if meaning == "unknown" else meaning == "fraud"


def _mashing(texts: list[str], kind: Kind, model: GibberishModel | None) -> dict[str, pl.Series]:
    scores = gibberish(texts, kind, model)
    flagged = np.flatnonzero(scores >= FLAGGED_AT)
    parts = pl.Series(mashed_parts([texts[row] for row in flagged], kind, model), dtype=pl.String)
    return {
        "gibberish": _rounded(scores),
        "mashed_part": parts.clear(len(texts)).scatter(flagged, parts),
    }


def _rounded(scores: Any) -> pl.Series:
    """Rounded down, so that a score shown as 0.5 is always flagged."""
    return pl.Series(np.floor(scores * 1000 + 1e-9) / 1000, nan_to_null=True)


def address_findings(texts: list[str], model: GibberishModel | None = None) -> pl.DataFrame:
    keys = address_key(pl.Series(texts, dtype=pl.String))
    return pl.DataFrame(_mashing(texts, "address", model) | {"key": keys})


def email_findings(
    texts: list[str], names: list[str] | None, model: GibberishModel | None = None
) -> pl.DataFrame:
    found = _mashing(texts, "email", model)
    found["mailbox"] = emails.mailbox(pl.Series(texts, dtype=pl.String))
    present = pl.Series([bool(text) for text in texts], dtype=pl.Boolean)
    tests = {
        "malformed": emails.is_malformed,
        "disposable": emails.is_disposable,
        "free": emails.is_free,
    }
    for name, test in tests.items():
        found[name] = pl.Series(per_distinct(test, texts), dtype=pl.Boolean).set(~present, None)
    if names is not None:
        match = name_email_match(names, texts)
        found["name_match"] = _rounded(match)
        found["match_band"] = pl.Series(map(match_band, match), dtype=pl.String)
        found["name_distance"] = _rounded(name_email_distance(names, texts))
    return pl.DataFrame(found)


def bands_in_file(
    table: Table, email: str, names: list[str], label: str | None, labels: Sequence[str], spec: Spec
) -> tuple[list[BandRow], str | None]:
    """The fraud rates by band, and a note on what they had to leave out."""
    asked = bool(label or labels or spec.column("label"))
    if not asked and not table.having("label"):
        return [], None
    roles = spec.columns | {email: "email"} | dict.fromkeys(names, "name")
    try:
        return _bands(table, email, names, label, labels, replace(spec, columns=roles)), None
    except InputError as error:
        fault = error
    # Mixed currencies, say, need not hide the rates in orders, nor the other findings.
    roles |= dict.fromkeys(table.having("amount") + table.having("currency"), "ignore")
    try:
        bands = _bands(table, email, names, label, labels, replace(spec, columns=roles))
    except InputError:
        if asked:
            raise
        return [], f"No fraud rates. {fault}"
    return bands, f"No fraud rates in money. {fault}"


def _bands(
    table: Table, email: str, names: list[str], label: str | None, labels: Sequence[str], spec: Spec
) -> list[BandRow]:
    """Read as training would, so that an order of several rows counts once and in one currency."""
    events = read_events(
        table.path,
        spec,
        labels=labels,
        label=label,
        secret=secrets.token_bytes(16),
        purpose="features",
    )
    if not len(events.labels):
        return []
    orders, amount = events.table, events.spec.column("amount")
    fraud = defaults.standing_labels(events.labels, len(orders))
    if events.spec.labels.unreported == "good":
        silent = fraud.is_null()
        if outcome := events.spec.column("outcome"):
            silent &= ~orders[outcome].is_in(STOPPED).fill_null(False)
        fraud = fraud.set(silent, False)
    match = name_email_match(joined_texts(orders, names), orders[email])
    amounts = orders[amount].to_numpy() if amount else None
    return fraud_by_match_band(match, fraud.cast(pl.Float64).to_numpy(), amounts)
