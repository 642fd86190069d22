"""Events that are decided together see each other's declines, as they would one at a time.

The windows hear of a batch's declines only after it. Until then each would pass for an attempt
that did not fail, and a burst of card testing would turn off the rule that stops it.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from tillwatch.featurize.plan import Feature
from tillwatch.hashing import MISSING
from tillwatch.model.engine import Decisions, Engine
from tillwatch.spec import microseconds
from tillwatch.windows import Chunk
from tillwatch.windows.terms import Ints

Stopped = Callable[[Decisions], list[int]]  # the events that these decisions turn away


def decided_in_turn(
    engine: Engine, chunk: Chunk, table: pl.DataFrame, explain: bool, stopped: Stopped
) -> Decisions:
    """As `engine.step`. Only rules read `stopped_count`, so no score changes."""
    decided = engine.step(chunk, table, explain=explain)
    if len(chunk) == 1 or not (declines := stopped(decided)):
        return decided
    matrix, features = decided.features, engine.builder.plan.features
    counts = {row: one for row, one in enumerate(features) if one.kind == "stopped_count"}
    rows, before = list(counts), matrix[list(counts)]

    def count(declines: list[int]) -> None:
        for (row, feature), own in zip(counts.items(), before, strict=True):
            matrix[row] = own + _earlier(chunk, feature, np.array(declines, np.int64))

    count(declines)
    if not engine.rules.may_depend_on(rows, matrix, decided.scores):
        return decided
    # A decision rests only on earlier ones, so each round settles at least one more event.
    quick = replace(engine, gives_reasons=False)
    while (again := stopped(quick.decide(chunk, table, None, matrix, False))) != declines:
        count(declines := again)
    return engine.decide(chunk, table, None, matrix, explain)


def _earlier(chunk: Chunk, feature: Feature, declines: Ints) -> Ints:
    """For each event, the declines before it that have its key and lie in its window."""
    keys, time, theirs = chunk.hashes(feature.key), chunk.time, declines[:, None]
    is_before = (theirs < np.arange(len(time))) & (keys[theirs] == keys) & (keys != MISSING)
    is_near = time - time[theirs] < microseconds(feature.window)
    counts: Ints = (is_before & is_near).sum(axis=0)
    return counts
