"""The past that scoring continues from, with identifiers only as keyed hashes.

It is a ledger of the events that can still bear on a new one, and the kernel's state before them.
New events and labels are merged with the ledger and replayed from that state, so they give what
one file would have given. The state after the ledger is not kept: it is several times as large.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from tillwatch.featurize.builder import Builder
from tillwatch.featurize.plan import Plan
from tillwatch.featurize.source import Source
from tillwatch.featurize.statements import Statements
from tillwatch.featurize.timeline import Timeline
from tillwatch.hashing import MISSING, hash_keys
from tillwatch.progress import Progress, silent
from tillwatch.spec import Spec
from tillwatch.windows import UNKNOWN, Chunk
from tillwatch.windows.log import BEFORE_TIME
from tillwatch.windows.terms import Arrays, Ints

# These may change after an event, or differ between exports of it.
CHANGEABLE = ("id", "reference", "label", "label_time", "outcome", "ignore")


@dataclass(frozen=True)
class History:
    start: int  # the ledger holds every event from this time on
    events: Chunk
    ids: Ints  # MISSING where an event has none
    fingerprints: Ints
    trained: np.ndarray
    references: Ints  # pairs of a hash and the ledger row that it names
    statements: Statements
    before: Arrays

    @classmethod
    def of(cls, plan: Plan, timeline: Timeline, progress: Progress = silent) -> Self:
        """Its events also have the keys and values of `plan.wide`, which `Spare` takes."""
        assert plan.timing
        builder, extent = Builder(plan), timeline.extent
        start = extent.last - max(builder.windows.reach, plan.timing.delay)
        parts = []
        for part in timeline.parts():
            first, reports = int(np.searchsorted(part.time, start)), part.reports
            builder.windows.report(reports[reports.event < part.first + first])
            for batch in part.batches(plan, end=first):
                progress("Keeping the history", (part.first + batch.at) / extent.events)
                builder.advance(batch.chunk)
            if first < len(part):
                parts.append(cls.ledger(plan, part, first, extent.last - plan.timing.delay))
        start = start if extent.first < start else BEFORE_TIME
        return cls.joined(parts, start, builder.windows.snapshot())

    @classmethod
    def ledger(cls, plan: Plan, source: Source, first: int, mature_until: int) -> Self:
        """The events from `first` on, with no state before them."""
        table = source.table(slice(first, len(source)))
        references = [np.empty((0, 2), np.int64)]
        for column in set(plan.spec.having("reference")) & set(table.columns):
            hashes = hash_keys(table[column], source.secret)
            references.append(np.c_[hashes, np.arange(len(table))][hashes != MISSING])
        return cls(
            start=BEFORE_TIME,
            events=source.chunk(plan.wide, first),
            ids=id_hashes(table, plan.spec, source.secret),
            fingerprints=fingerprints(table, plan.spec, source.secret),
            trained=source.truth(mature_until)[first:] != UNKNOWN,
            references=np.concatenate(references),
            statements=source.statements.renumbered(np.arange(len(source)) - first),
            before={},
        )

    @classmethod
    def joined(cls, parts: Sequence[Self], start: int, before: Arrays) -> Self:
        """Ledgers that follow each other, as one."""
        firsts = np.cumsum([0, *(len(part.events) for part in parts[:-1])])
        placed = list(zip(parts, firsts, strict=True))
        said = [replace(part.statements, event=part.statements.event + at) for part, at in placed]
        return cls(
            start=start,
            events=Chunk.joined([part.events for part in parts]),
            ids=np.concatenate([part.ids for part in parts]),
            fingerprints=np.concatenate([part.fingerprints for part in parts]),
            trained=np.concatenate([part.trained for part in parts]),
            references=np.concatenate([part.references + np.array([0, at]) for part, at in placed]),
            statements=sum(said[1:], said[0]),
            before=before,
        )

    @property
    def clock(self) -> int:
        return int(self.events.time[-1]) if len(self.events) else BEFORE_TIME

    def named(self, references: pl.Series, secret: bytes) -> Ints:
        """The ledger row that each id or reference names, or -1."""
        known = np.r_[np.c_[self.ids, np.arange(len(self.ids))], self.references]
        return np.append(known[:, 1], -1)[look_up(hash_keys(references, secret), known[:, 0])]

    def arrays(self) -> dict[str, Arrays]:
        events = self.events
        return {
            "ledger": {
                "start": np.array(self.start),
                "time": events.time,
                "ids": self.ids,
                "fingerprints": self.fingerprints,
                "trained": self.trained,
                "references": self.references,
            },
            "keys": dict(events.keys),
            "values": dict(events.values),
            "statements": vars(self.statements),
            "before": self.before,
        }

    @classmethod
    def from_arrays(cls, parts: dict[str, Arrays]) -> Self:
        ledger = dict(parts["ledger"])
        time, start = ledger.pop("time"), int(ledger.pop("start"))
        verdicts = np.zeros(len(time), np.uint8)  # they follow from the statements
        events = Chunk(time, parts["keys"], parts["values"], verdicts)
        said = Statements(**parts["statements"])
        return cls(start, events, **ledger, statements=said, before=parts["before"])


def look_up(wanted: Ints, hashes: Ints) -> Ints:
    """The place of each wanted hash among `hashes`, or -1. A missing one is never found."""
    places = np.flatnonzero(pl.Series(hashes).is_in(pl.Series(wanted).implode()).to_numpy())
    places = places[hashes[places] != MISSING]
    places = places[np.argsort(hashes[places], kind="stable")]
    found = np.append(places, -1)[np.searchsorted(hashes[places], wanted)]
    return np.where(np.append(hashes, MISSING)[found] == wanted, found, -1)


def id_hashes(table: pl.DataFrame, spec: Spec, secret: bytes) -> Ints:
    column = spec.column("id")
    if column is None or column not in table.columns:
        return np.full(len(table), MISSING)
    return hash_keys(table[column], secret)


def fingerprints(table: pl.DataFrame, spec: Spec, secret: bytes) -> Ints:
    """One hash of each event's fields, the same however its file was saved."""
    mixed = np.zeros(len(table), np.int64)
    for name, role in spec.columns.items():
        # A converted amount changes when the processor's own rate replaces the usual one.
        if role not in CHANGEABLE and not (role == "amount" and spec.currency.rates):
            column = table[name].to_physical()
            if column.dtype.is_float():
                column = pl.Series(
                    (column.clip(-1e38, 1e38).fill_null(np.inf).to_numpy() + 0.0)
                    .astype("f4")
                    .view("i4")
                )
            elif column.dtype == pl.String:
                # Without what a column loses when it is read as numbers.
                column = column.str.to_lowercase().str.replace(r"^[+0]+(\d)", "$1")
            mixed = mixed * 1_000_003 + hash_keys(column, secret)
    return mixed
