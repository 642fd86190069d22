"""Fills the feature matrix, one batch after another: a row for a feature, a column for an event."""

from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl

from tillwatch.featurize.groups import Groups
from tillwatch.featurize.plan import Feature, Plan
from tillwatch.jit import jit, together
from tillwatch.spec import microseconds
from tillwatch.windows import Chunk, Measure, Timing, Windows
from tillwatch.windows.terms import Ints, Matrix

# kind: the two measures that it divides
QUOTIENTS: dict[str, Callable[[Feature, int], tuple[Measure, Measure]]] = {
    "share": lambda f, window: (Measure("count", f.key, window), Measure("count", (), window)),
    "trend": lambda f, window: (
        Measure("mean", f.key, window, f.of),
        Measure("mean", f.key, microseconds(f.against), f.of),
    ),
    "swing": lambda f, window: (
        Measure("spread", f.key, window, f.of),
        Measure("mean", f.key, microseconds(f.against), f.of),
    ),
}
MADE_OF_OTHERS = {*QUOTIENTS, "last_fraud_ratio"}


class Builder:
    """Timed events go through `windows`. Those of a plain table are looked up in `groups`."""

    def __init__(self, plan: Plan, groups: Groups | None = None) -> None:
        self.plan, self.groups = plan, groups
        rows: dict[Measure, int] = {}
        # Each is a feature's row, then the rows that it is made from.
        self._copies: list[tuple[int, int]] = []
        quotients: list[tuple[int, int, int]] = []
        self.height = len(plan.features)
        windowed = [
            (r, f) for r, f in enumerate(plan.features) if plan.timing and f.kind != "signal"
        ]
        for row, feature in sorted(windowed, key=lambda entry: entry[1].kind in MADE_OF_OTHERS):
            window = microseconds(feature.window or "0s")
            if feature.kind in QUOTIENTS:
                top, bottom = QUOTIENTS[feature.kind](feature, window)
                quotients.append((row, self._row(rows, top), self._row(rows, bottom)))
            elif feature.kind == "last_fraud_ratio":
                ratio = Measure("ratio", feature.key[1:], window, feature.of)
                self._row(rows, ratio)
                rows[Measure("last_fraud", feature.key[:1], via=ratio)] = row
            else:
                measure = Measure(feature.kind, feature.key, window, feature.of)
                if rows.setdefault(measure, row) != row:
                    self._copies.append((row, rows[measure]))
        self._quotients = np.array(quotients, np.int64).reshape(-1, 3)
        self.measures = rows
        self.windows = Windows(rows, plan.timing or Timing(0, 0, 1))
        self._signals = [(plan.names.index(name), s) for name, s in plan.signals.items()]

    def _row(self, rows: dict[Measure, int], measure: Measure) -> int:
        """A measure that is no feature itself gets a spare row below the features."""
        if measure not in rows:
            rows[measure] = self.height
            self.height += 1
        return rows[measure]

    def advance(self, chunk: Chunk) -> Matrix:
        """Take in the chunk. Only the kernel's rows of the matrix are filled."""
        out = np.empty((self.height, len(chunk)), np.float32)
        self.windows.step(chunk, out)
        return out

    def step(self, chunk: Chunk, table: pl.DataFrame, wanted: Ints | None = None) -> Matrix:
        """Take in the chunk, and give the features of its `wanted` events, which `table` holds."""
        out = self.advance(chunk)
        if wanted is not None:
            out = out.take(wanted, axis=1)
        self.finish(chunk if wanted is None or not self.groups else chunk[wanted], table, out)
        return out[: len(self.plan.features)]

    def finish(self, chunk: Chunk, table: pl.DataFrame, out: Matrix) -> None:
        """Add what the kernel does not write."""
        if not len(table):
            return

        def fill(row: int, compute: Callable[[pl.DataFrame], np.ndarray]) -> None:
            with np.errstate(over="ignore", invalid="ignore"):
                out[row] = compute(table)

        together([partial(fill, row, signal.compute) for row, signal in self._signals], len(table))
        for row, source in self._copies:
            out[row] = out[source]
        _divide(out, self._quotients)
        if self.groups:
            self.groups.fill(chunk, out)


@jit
def _divide(out: Matrix, quotients: Ints) -> None:
    for row, top, bottom in quotients:
        for i in range(out.shape[1]):
            out[row, i] = out[top, i] / out[bottom, i] if out[bottom, i] > 0 else np.nan
