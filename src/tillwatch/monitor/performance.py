"""Real performance, as labels mature. An order that we turned away is neither good nor fraud.

A rate has moved when it is half as high again as in training, and too far off to be chance, given
how fraud clusters. Periods of many lengths are tried, so a large move is found soon and a small one
later. Young events can only gain frauds, so they may prove a rise, but never a fall.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tillwatch.featurize.words import counted, lasting, moment, percent
from tillwatch.model import Model
from tillwatch.monitor.findings import Figure, Finding, Health
from tillwatch.monitor.traffic import Decided
from tillwatch.policy.costs import APPROVE, DECLINE
from tillwatch.studies.baseline import Usual
from tillwatch.studies.examples import Flags
from tillwatch.studies.rates import Rate, Rates
from tillwatch.windows import FRAUD, GOOD, UNKNOWN
from tillwatch.windows.terms import Floats, Ints

# How many times the usual rate, and how many standard deviations from it.
RISE, FALL, SILENCE = (1.5, 3.5), (1 / 1.5, 4.0), (0.1, 5.5)
# The shortest period should hold this many frauds; each next one is half as long again.
FEWEST_EXPECTED, MOST_EXPECTED, GROWTH = 4, 2000, 1.5
FIGURED_FRAUDS = 200  # Figures cover the latest mature events, as many as hold this many.
Limits = tuple[float, float]
# What to say, the hits, their usual rate, and the sets of events to look for them in.
Test = tuple[str, Flags, Rate, list[Flags]]


@dataclass(frozen=True)
class Move:
    deviations: float
    hits: int
    events: int
    since: int
    usual: float

    def __str__(self) -> str:
        return (
            f"{self.hits:,} of {self.events:,} events since {moment(self.since)} "
            f"({percent(self.hits / self.events)}), against {percent(self.usual)} in training"
        )


def check_performance(health: Health, model: Model, usual: Usual, decided: Decided) -> None:
    timing, time, truth = model.plan.timing, decided.time, decided.truth
    is_mature = time <= time[-1] - (timing.delay if timing else 0)
    is_unseen = time > usual.mature_until
    # Files that lie wholly within the training period are judged too, with a notice.
    counts = ((truth != UNKNOWN) | decided.is_censored) & (is_unseen | ~is_unseen.any())
    if timing and not (is_mature & counts).any():
        health.notes.append(
            f"No new event is mature yet: that takes {lasting(timing.delay / 1e6)}."
        )
    fraud, mature = truth == FRAUD, counts & is_mature
    missed = fraud & (decided.actions == APPROVE) & (decided.weights == 0)
    rates = usual.rates
    health.figures += _figures(rates, decided, mature & decided.is_own, missed)

    def alert(kind: str, limits: Limits, *tests: Test) -> None:
        """The first test that fails speaks for the others."""
        for text, hits, rate, sets in tests:
            moves = [m for own in sets for m in _moves(hits[own], time[own], rate, bool(timing))]
            if move := _beyond(moves, *limits):
                health.alerts.append(Finding(kind, "", text.format(move)))
                return

    if rates.good:
        observed = [mature & ~decided.is_censored]
        text = "Good events have become rarer: {}."
        alert("fraud_rate", FALL, (text, truth == GOOD, rates.good, observed))
        return
    sets = [mature, counts] if model.spec.labels.unreported == "good" else [mature]
    own = [one & decided.is_own for one in sets]
    safe = [one & (decided.scores < rates.fraud.value) for one in own]
    alert(
        "fraud_rate",
        RISE,
        ("The fraud rate has risen: {}.", fraud, rates.fraud, sets),
        ("The model approves more fraud: {}.", missed, rates.missed, own),
        ("More fraud looks safe to the model: {}.", fraud, rates.unsuspected, safe),
    )
    text = "Far fewer frauds are reported: {}. Check that disputes still reach tillwatch."
    reported = (missed, rates.missed) if decided.is_censored.any() else (fraud, rates.fraud)
    alert("labels", SILENCE, (text, *reported, [mature]))


def _moves(hits: Flags, time: Ints, usual: Rate, is_timed: bool) -> Iterator[Move]:
    """Over the latest events. The square root gives every count about the same spread."""
    lengths, expected = {len(hits)} if not is_timed else set(), float(FEWEST_EXPECTED)
    while is_timed and expected <= MOST_EXPECTED:
        lengths.add(min(len(hits), round(expected / usual.value)))
        expected *= GROWTH
    for events in sorted(lengths - {0}):
        found, expected = int(np.count_nonzero(hits[-events:])), events * usual.value
        spread = np.sqrt(usual.clustering * (1 + expected / usual.count)) / 2
        deviations = (np.sqrt(found + 3 / 8) - np.sqrt(expected + 3 / 8)) / spread
        yield Move(float(deviations), found, events, int(time[-events]), usual.value)


def _beyond(moves: list[Move], times: float, deviations: float) -> Move | None:
    side = 1 if times > 1 else -1
    large = [move for move in moves if side * (move.hits - times * move.usual * move.events) >= 0]
    surest = max(large, key=lambda move: side * move.deviations, default=None)
    return surest if surest and side * surest.deviations >= deviations else None


def _figures(usual: Rates, decided: Decided, mature: Flags, missed: Flags) -> Iterator[Figure]:
    rare = min(usual.fraud.value, 1 - usual.fraud.value)
    rows = np.flatnonzero(mature)[-round(FIGURED_FRAUDS / rare) :]
    if not len(rows):
        return
    fraud, actions = decided.truth[rows] == FRAUD, decided.actions[rows]
    is_whole = not decided.is_censored[rows].any()
    title = "Fraud rate" if is_whole else "Confirmed fraud rate"
    yield _share("fraud_rate", title, fraud, usual.fraud.value)
    yield _share("missed_fraud", "Fraud that was approved", missed[rows], usual.missed.value)
    if is_whole and fraud.any():
        yield _share("recall", "Recall", ~missed[rows][fraud])
    # Where declines were enforced, those that have a label are no fair sample of them.
    if is_whole and (actions == DECLINE).any():
        yield _share("precision", "Precision of declines", fraud[actions == DECLINE])
    elif len(sampled := np.flatnonzero(mature & (decided.weights > 0))):
        title = f"Precision of declines ({counted(len(sampled), 'event')} let through)"
        hits, weights = decided.truth[sampled] == FRAUD, decided.weights[sampled]
        yield _share("precision", title, hits, weights=weights)


def _share(
    name: str, title: str, hits: Flags, usual: float | None = None, weights: Floats | None = None
) -> Figure:
    """With Wilson's interval."""
    value = float(np.average(hits, weights=weights))
    events = len(hits) if weights is None else weights.sum() ** 2 / (weights**2).sum()
    pull = 1.96**2 / events
    middle = (value + pull / 2) / (1 + pull)
    reach = np.sqrt(pull * (value * (1 - value) + pull / 4)) / (1 + pull)
    return Figure(
        name, title, value, usual, max(0.0, float(middle - reach)), min(1.0, float(middle + reach))
    )
