"""Loops over what a key did in each window: counts, sums and distinct counts.

Each keeps one invariant: once event i is handled, a key's tally for window w covers exactly its
rows from `starts[spans[w], i + 1]` to event i. `outputs[w, k]` is the row of `out` that wants
the loop's kind k for window w, or -1.
"""

import numpy as np
from numpy.typing import NDArray

from tillwatch.jit import LOOK_AHEAD, in_place, inline, prefetch
from tillwatch.windows.keys import NOBODY
from tillwatch.windows.terms import Floats, Ints, Matrix, Rows

Counts = NDArray[np.int32]

SUMS = ("sum", "mean", "spread", "ratio", "zscore")
# Values are summed as whole millionths. Whole numbers add exactly, so a sum does not depend on
# what came and went before it, nor on where a chunk began.
SCALE = 1e6
# A value this large counts as missing, or its rounding would stay in the sums after it left.
ABSURD = 1e15
EXACT_BELOW = 2.0**53
COUNT, TOTAL, SQUARES = 0, 1, 3


def sums_width(kinds: set[str]) -> int:
    return SQUARES + 2 if kinds & {"spread", "zscore"} else SQUARES


@in_place
def scale(values: Floats, scaled: Floats) -> None:
    for i in range(len(values)):
        scaled[i] = np.rint(values[i] * SCALE) if abs(values[i]) < ABSURD else np.nan


@inline
def _expect(tally: Floats | Counts, slots: Rows, row: int, last: int) -> None:
    prefetch(tally, slots[np.uint64(min(row + LOOK_AHEAD, last))] * tally.shape[1])


@in_place
def count(
    slots: Rows,
    begin: int,
    starts: Rows,
    spans: Ints,
    tallies: Counts,
    out: Matrix,
    at: int,
    outputs: Ints,
) -> None:
    last = begin + starts.shape[1] - 2
    for w in range(len(spans)):
        start, tally = starts[spans[w]], tallies[w]
        arriving, counts = slots[begin:], out[outputs[w, 0], at:]
        for i in range(len(start) - 1):
            for old in range(start[i], start[i + 1]):
                _expect(tally, slots, old, last)
                tally[slots[np.uint64(old)], 0] -= 1
            _expect(tally, slots, begin + i, last)
            slot = arriving[i]
            tally[slot, 0] += 1
            counts[i] = np.nan if slot == NOBODY else tally[slot, 0]


@in_place
def distinct(
    back: Rows,
    ahead: Rows,
    slots: Rows,
    begin: int,
    starts: Rows,
    spans: Ints,
    tallies: Counts,
    out: Matrix,
    at: int,
    outputs: Ints,
) -> None:
    """A value enters the count unless its twin is in the window, and leaves unless one stays."""
    last = begin + starts.shape[1] - 2
    for w in range(len(spans)):
        start, tally = starts[spans[w]], tallies[w]
        arriving, twins, counts = slots[begin:], back[begin:], out[outputs[w, 0], at:]
        for i in range(len(start) - 1):
            for old in range(start[i], start[i + 1]):
                _expect(tally, slots, old, last)
                tally[slots[np.uint64(old)], 0] -= ahead[np.uint64(old)] >= begin + i - old
            _expect(tally, slots, begin + i, last)
            slot = arriving[i]
            tally[slot, 0] += twins[i] > begin + i - start[i + 1]
            counts[i] = np.nan if slot == NOBODY else tally[slot, 0]


@inline
def _add(tally: Floats, slot: int, place: int, whole: float) -> None:
    """Knuth's two-sum: the next place keeps what rounding drops, so both hold about 100 bits."""
    before = tally[slot, place]
    after = before + whole
    tally[slot, place] = after
    if abs(after) >= EXACT_BELOW:
        taken = after - before
        tally[slot, place + 1] += (before - (after - taken)) + (whole - taken)


@inline
def _move(tally: Floats, slot: int, value: float, sign: float) -> None:
    if not np.isnan(value):
        tally[slot, COUNT] += sign
        _add(tally, slot, TOTAL, sign * value)
        if tally.shape[1] > SQUARES:
            _add(tally, slot, SQUARES, sign * value * value)


@inline
def _total(tally: Floats, slot: int, place: int) -> float:
    return float(tally[slot, place] + tally[slot, place + 1])


@inline
def _spread(tally: Floats, slot: int) -> float:
    """The standard deviation, scaled. What is only rounding counts as none."""
    mean = _total(tally, slot, TOTAL) / tally[slot, COUNT]
    variance = _total(tally, slot, SQUARES) / tally[slot, COUNT] - mean * mean
    return 0.0 if variance < 1e-14 * mean * mean else float(np.sqrt(variance))


@in_place
def sums(
    values: Floats,
    slots: Rows,
    begin: int,
    starts: Rows,
    spans: Ints,
    tallies: Floats,
    out: Matrix,
    at: int,
    outputs: Ints,
) -> None:
    """`ratio` and `zscore` set the event against earlier ones; the others include it."""
    for w in range(len(spans)):
        start, tally = starts[spans[w]], tallies[w]
        total, mean, spread, ratio, zscore = outputs[w]
        last = begin + len(start) - 2
        for i in range(len(start) - 1):
            for old in range(start[i], start[i + 1]):
                _expect(tally, slots, old, last)
                _move(tally, slots[np.uint64(old)], values[np.uint64(old)], -1.0)
            _expect(tally, slots, begin + i, last)
            slot, value = slots[np.uint64(begin + i)], values[np.uint64(begin + i)]
            here, keyless = np.uint64(at + i), np.nan if slot == NOBODY else 0.0
            if ratio >= 0 or zscore >= 0:
                usual = _total(tally, slot, TOTAL) / tally[slot, COUNT] + keyless
                if ratio >= 0:
                    out[ratio, here] = value / usual if usual > 0 else np.nan
                if zscore >= 0:
                    # The floor keeps a past of equal values from making every change infinite.
                    width = _spread(tally, slot) + 0.01 * abs(usual) + 0.01 * SCALE
                    out[zscore, here] = (value - usual) / width
            _move(tally, slot, value, 1.0)
            held = _total(tally, slot, TOTAL) * (1 / SCALE) + keyless
            if total >= 0:
                out[total, here] = held
            if mean >= 0:
                out[mean, here] = held / tally[slot, COUNT]
            if spread >= 0:
                out[spread, here] = _spread(tally, slot) / SCALE + keyless
