"""How much fraud there was in training, how much of it a model misses, and how sure that is."""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from tillwatch.featurize.keys import keys_of
from tillwatch.hashing import MISSING
from tillwatch.policy.costs import APPROVE
from tillwatch.studies.examples import Examples, Flags
from tillwatch.studies.fitting import Trial
from tillwatch.windows.terms import Floats, Ints

HITS_IN_A_BLOCK, FEWEST_BLOCKS, MOST_BLOCKS = 8, 4, 60


class Rate(Struct):
    value: float
    count: float  # of the hits that it rests on
    clustering: float = 1.0  # the variance of such a count, over that of independent hits


class Rates(Struct):
    fraud: Rate
    good: Rate | None  # where good events are the rare ones, as in a click log
    missed: Rate  # frauds that the model approves, as a share of all events
    unsuspected: Rate  # frauds among the events that score below the fraud rate
    flagged: float


def rates_of(examples: Examples, trial: Trial) -> Rates:
    """A model is surer of the events that it was fitted on, so these use held-out scores."""
    fraud, weights, owners = examples.fraud, examples.weights, list(_owners(examples))
    is_timed = examples.plan.timing is not None

    def rate(hits: Flags, among: Flags) -> Rate:
        return _rate(hits[among], weights[among], [own[among] for own in owners], is_timed)

    scored, everyone = np.isfinite(trial.scores), np.ones(len(fraud), bool)
    approved = trial.policy.decide(np.nan_to_num(trial.scores), examples.amounts) == APPROVE
    overall = rate(fraud, everyone)
    return Rates(
        fraud=overall,
        good=rate(~fraud, everyone) if overall.value > 0.5 else None,
        missed=rate(fraud & approved, scored),
        unsuspected=rate(fraud, trial.scores < overall.value),
        flagged=float(np.average(~approved[scored], weights=weights[scored])),
    )


def _owners(examples: Examples) -> Iterator[Ints]:
    for key in keys_of(examples.plan.spec).values():
        if key.kind == "actor":
            yield key.hashes(examples.table, examples.origin.secret)


def _rate(hits: Flags, weights: Floats, owners: list[Ints], is_timed: bool) -> Rate:
    """One more hit keeps it above zero. If the later half was plainly higher, that stands."""
    count, events = float(weights @ hits) + 1, float(weights.sum()) + 2
    if not hits.any() or hits.all():
        return Rate(count / events, count)
    spreads = [1.0, *(_within_keys(hits, weights, own) for own in owners)]
    if not is_timed:
        return Rate(count / events, count, max(spreads))
    clustering, half = max(*spreads, _over_time(hits, weights)), len(hits) // 2
    later = float(weights[half:] @ hits[half:])
    if later - count / 2 > 2 * np.sqrt(clustering * count) / 2:
        return Rate(later / float(weights[half:].sum()), later, clustering)
    return Rate(count / events, count, clustering)


def _within_keys(hits: Flags, weights: Floats, hashes: Ints) -> float:
    """Fraud comes in runs on one card or device."""
    surprise, known = hits - np.average(hits, weights=weights), hashes != MISSING
    own = (weights * surprise)[known]
    totals = np.bincount(np.unique(hashes[known], return_inverse=True)[1], own)
    # A sampled event stands for others, which are no part of its key: so only pairs count.
    return float(1 + ((totals**2).sum() - (own**2).sum()) / (weights @ surprise**2))


def _over_time(hits: Flags, weights: Floats) -> float:
    """Fraud comes in bursts. Differences between neighbouring blocks leave any trend out."""
    blocks = int(np.clip(weights @ hits // HITS_IN_A_BLOCK, FEWEST_BLOCKS, MOST_BLOCKS))
    block = np.minimum(weights.cumsum() * blocks // weights.sum(), blocks - 1).astype(np.int64)
    counts = np.bincount(block, weights * hits, blocks)
    return float(np.mean(np.diff(counts) ** 2) / 2 / counts.mean())
