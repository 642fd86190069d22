"""A timeline through a model's engine: a table of decisions for each of its parts."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl

from tillwatch.featurize.source import Source, slices
from tillwatch.featurize.timeline import Timeline
from tillwatch.jit import one_ahead
from tillwatch.model.continuation import Continuation, Stretch, sliced
from tillwatch.model.engine import Decisions, Engine
from tillwatch.model.history import History, fingerprints
from tillwatch.model.reasons import SEPARATOR
from tillwatch.policy.costs import DECISIONS
from tillwatch.progress import Progress
from tillwatch.windows import Reports
from tillwatch.windows.terms import Ints, Matrix

if TYPE_CHECKING:
    from tillwatch.model.model import Model


class Results:
    """What was decided for the events of one part, by their input row."""

    def __init__(self, part: Source) -> None:
        self.part = part
        self.scores, self.actions = np.empty(len(part)), np.empty(len(part), np.uint8)
        self.told: dict[int, str] = {}
        self.matched: dict[int, str] = {}

    def take(self, events: Ints, decided: Decisions) -> None:
        rows = events if self.part.order is None else self.part.order[events]
        self.scores[rows], self.actions[rows] = decided.scores, decided.actions
        self.told.update(zip(rows[decided.explained].tolist(), decided.reasons, strict=True))
        self.matched |= {rows[at]: SEPARATOR.join(names) for at, names in decided.rules.items()}

    def table(self, with_rules: bool) -> pl.DataFrame:
        """It has `id` only where the events have one."""
        events, rows = self.part.events, len(self.part)
        ids = events.table.get_column(events.spec.column("id") or "\0", default=None)
        table = {} if ids is None else {"id": ids}
        table |= {
            "score": pl.Series(self.scores),
            "decision": pl.Series(DECISIONS).gather(self.actions),
            "reasons": _column_of(self.told, rows),
        }
        if with_rules:
            table["rules"] = _column_of(self.matched, rows)
        return pl.DataFrame(table)


class Counts:
    """How many events got each decision, and how many each rule matched."""

    def __init__(self) -> None:
        self.decisions, self.matches = Counter(dict.fromkeys(DECISIONS, 0)), Counter[str]()

    def add(self, table: pl.DataFrame) -> pl.DataFrame:
        self.decisions.update({name: int((table["decision"] == name).sum()) for name in DECISIONS})
        if "rules" in table:
            names = table["rules"].drop_nulls().str.split(SEPARATOR).explode(empty_as_null=False)
            self.matches.update(dict(names.value_counts().rows()))
        return table


def decisions(
    model: "Model",
    timeline: Timeline,
    notes: list[str],
    explain: bool,
    reasons: bool,
    progress: Progress,
) -> Iterator[pl.DataFrame]:
    """In input order. Notes on gaps, overlaps and unmatched labels are added as they turn up."""

    def tables() -> Iterator[tuple[Source, pl.DataFrame]]:
        engine, is_cold = None, True
        for part, stretches in stretches_of(model, timeline, notes):
            results = Results(part)
            for stretch in stretches:
                if engine is None or is_cold != (stretch.state is None):
                    del engine  # The cold stretches all come first, so their windows can go.
                    engine = replace(model.engine(stretch.state), gives_reasons=reasons)
                    is_cold = stretch.state is None
                for done in _decide(engine, stretch, results, explain):
                    progress("Scoring", (part.first + done * len(part)) / timeline.extent.events)
            yield part, results.table(with_rules=model.has_rules)

    first = 1
    for table in timeline.in_input_order(tables(), progress):
        if "id" not in table:
            table = table.select(pl.int_range(first, first + len(table)).alias("id"), pl.all())
        first += len(table)
        yield table


def stretches_of(
    model: "Model", timeline: Timeline, notes: list[str]
) -> Iterator[tuple[Source, list[Stretch]]]:
    plan, past = model.plan, model.past
    if isinstance(past, History):
        continuation = Continuation(past, plan, timeline, notes)
        yield from ((part, continuation.stretches(part)) for part in timeline.parts())
        continuation.note_overlap()
        return
    rows = timeline.whole
    prints = fingerprints(rows.events.table, plan.spec, rows.secret)
    if trained := int(np.isin(prints, past.fingerprints).sum()):
        notes.append(f"Rows like those trained on in every field flatter the model: {trained:,}.")
    yield rows, [Stretch(None, rows.chunk(plan), Reports.none(), rows.numbers)]


class Featured(NamedTuple):
    """A batch of a stretch, and the features of the events in it that are to be scored."""

    rows: slice
    wanted: Ints | None  # their places in the batch, unless it holds no others
    events: Ints  # their numbers in the part
    table: pl.DataFrame
    matrix: Matrix


def featured(engine: Engine, part: Source, stretch: Stretch) -> Iterator[Featured]:
    builder, reports = engine.builder, stretch.reports
    builder.windows.report(replace(reports, event=reports.event + builder.windows.events))
    for rows in slices(len(stretch.chunk), builder.plan):
        is_scored = stretch.scored[rows] >= 0
        wanted = None if is_scored.all() else np.flatnonzero(is_scored)
        events = stretch.scored[rows][is_scored]
        table = part.table(sliced(events))
        matrix = builder.step(stretch.chunk[rows], table, wanted)
        yield Featured(rows, wanted, events, table, matrix)


def _decide(engine: Engine, stretch: Stretch, results: Results, explain: bool) -> Iterator[float]:
    """Yields the share that is done."""
    for rows, wanted, events, table, matrix in one_ahead(featured(engine, results.part, stretch)):
        yield rows.start / len(stretch.chunk)
        if len(events):
            results.take(events, engine.decide(stretch.chunk[rows], table, wanted, matrix, explain))


def _column_of(texts: dict[int, str], rows: int) -> pl.Series:
    """The text of each row, or null."""
    column, filled = pl.Series(dtype=pl.String).clear(rows), sorted(texts)
    return column.scatter(filled, [texts[row] for row in filled]) if filled else column
