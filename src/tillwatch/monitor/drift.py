"""Drift in features and scores, by effect size.

The window is cut in two, and a shift counts only as far as both halves show it, so a sale or an
attack that passes is not drift. Each half is compared with training events of the same hours and
weekdays. The limit rises with how far the series moved within training, and with sampling noise.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from tillwatch.featurize.keys import keys_of
from tillwatch.featurize.words import counted, figure, percent
from tillwatch.ingest.log import quoted
from tillwatch.ingest.times import DAY
from tillwatch.model import Model
from tillwatch.model.history import History
from tillwatch.monitor.findings import Figure, Finding, Health, Shift
from tillwatch.monitor.traffic import Traffic
from tillwatch.policy.costs import APPROVE
from tillwatch.studies.baseline import EMPTY, Baseline, Sample, Series, shares, stability_index
from tillwatch.studies.examples import Flags
from tillwatch.windows.terms import Floats, Ints, Marks

LARGE_SHIFT, TIMES_USUAL, CHANCE_OF_NOISE = 0.2, 2, 0.001
FEWEST_IN_A_HALF = 50
PART_OF_A_DAY = DAY // 6
MISSING_SHARE = 0.1  # of a window, beyond which a gap in the events spoils its features
SLICES, TIMES_AS_MANY, TIMES_AS_FEW, DEVIATIONS = 7, 2, 8, 4
NAMED = 3


@dataclass(frozen=True)
class Half:
    events: Flags
    weights: Floats  # of the baseline's events, which give them this half's hours and weekdays

    @property
    def noise(self) -> float:
        return float(1 / self.events.sum() + (self.weights**2).sum() / self.weights.sum() ** 2)


def check_drift(
    health: Health, model: Model, baseline: Baseline, traffic: Traffic, empty: Collection[str]
) -> None:
    """Series made from an `empty` column have an alert of their own."""
    recent, is_timed = traffic.recent, model.plan.timing is not None
    halves = _halves(recent.time, baseline.time, is_timed)
    if not halves:
        health.notes.append(
            f"Drift was not judged: that takes {FEWEST_IN_A_HALF} of this model's events in each "
            "half of the latest period."
        )
        return
    gaps, refilling = _gaps(model, baseline, traffic), 0
    for series, usual in zip(baseline.usual.series, baseline.bins, strict=True):
        lost = np.minimum(gaps[1], recent.time[-1]) - np.maximum(
            gaps[0], recent.time[0] - series.reach
        )
        if series.reach and lost.clip(0).sum() > MISSING_SHARE * series.reach:
            refilling += 1
        elif not set(series.columns) & set(empty):
            health.shifts.append(_shift(model, series, recent, usual, halves))
    if refilling:
        health.notes.append(
            f"Left out {counted(refilling, 'feature')} whose windows are filling after a gap."
        )
    health.shifts.sort(key=lambda shift: -shift.size / shift.limit)
    drifted = [shift for shift in health.shifts if shift.size > shift.limit]
    derived = {series.name for series in baseline.usual.series if series.reach}
    drifted.sort(key=lambda shift: shift.name in derived)  # A field is nearer the cause.
    if features := [shift.text for shift in drifted if shift.name != "score"]:
        more = f", and {len(features) - NAMED} more" * (len(features) > NAMED)
        text = f"The events have drifted: {'; '.join(features[:NAMED])}{more}."
        health.alerts.append(Finding("drift", "", text))
    told = [shift.text for shift in drifted if shift.name == "score"]
    if told := [*_flagged(health, model, baseline, recent), *told]:
        health.alerts.append(Finding("score", "", f"The scores have drifted: {told[0]}."))


def _halves(time: Ints, usual: Ints, is_timed: bool) -> list[Half]:
    if not len(time):
        return []
    is_later = time > time[0] + (time[-1] - time[0]) // 2
    if not is_timed or time[0] == time[-1]:
        is_later = np.arange(len(time)) % 2 == 1
    if min(is_later.sum(), (~is_later).sum()) < FEWEST_IN_A_HALF:
        return []
    span = usual[-1] - usual[0]
    cycle = 7 * DAY if span >= 7 * DAY else DAY if span >= DAY else PART_OF_A_DAY
    then, now = (own % cycle // PART_OF_A_DAY for own in (usual, time))
    parts = cycle // PART_OF_A_DAY
    halves = []
    for events in (~is_later, is_later):
        # One more event in each part of the cycle keeps a few rows from standing for all.
        weights = (np.bincount(now[events], minlength=parts) + 1)[then] / np.bincount(then)[then]
        halves.append(Half(events, weights))
    return halves


def _gaps(model: Model, baseline: Baseline, traffic: Traffic) -> tuple[Ints, Ints]:
    """When each unusual pause began and ended, from the model's history on."""
    past, seen = model.past, traffic.seen
    if not isinstance(past, History):
        return seen[:0], seen[:0]
    if traffic.recent.time[0] < past.start:
        seen = np.r_[past.start - 10_000 * DAY, seen]  # It was scored from empty windows.
    else:
        seen = np.r_[past.clock, seen[seen > past.clock]]
    ends = np.flatnonzero(np.diff(seen) > 2 * np.diff(baseline.time).max(initial=0)) + 1
    return seen[ends - 1], seen[ends]


def _shift(model: Model, series: Series, recent: Sample, usual: Marks, halves: list[Half]) -> Shift:
    bins = series.binned(recent.read(series, model))
    pairs = [(shares(bins[half.events]), shares(usual, half.weights)) for half in halves]
    freedom = max(1, len(series.edges) + len(series.values))
    noise = chdtri(freedom, CHANCE_OF_NOISE) * max(half.noise for half in halves)
    now, then = np.mean(pairs, axis=0)
    return Shift(
        name=series.name,
        size=min(stability_index(*pair) for pair in pairs),
        limit=float(max(LARGE_SHIFT, TIMES_USUAL * series.usual) + noise),
        text=_told(model, series, recent, bins, now, then),
    )


def _told(
    model: Model, series: Series, recent: Sample, bins: Marks, now: Floats, then: Floats
) -> str:
    """The one share that moved most."""
    options = [("is missing", now[EMPTY], then[EMPTY])]
    for at, edge in enumerate(series.edges):
        above = slice(at + 1, EMPTY)
        options.append((f"is above {figure(edge)}", now[above].sum(), then[above].sum()))
    if series.kind == "category":
        key = keys_of(model.spec)[series.name]
        values, other = key.derive(recent.table[key.column]), len(series.values)
        for at in range(other):
            own = np.flatnonzero(bins == at)
            value = quoted(values[int(own[0])]) if len(own) else "a value that is now gone"
            options.append((f"is {value}", now[at], then[at]))
        options.append(("has a new or once rare value", now[other], then[other]))
    what, share, usual = max(options, key=lambda option: abs(option[1] - option[2]))
    name = quoted(series.name) if series.kind == "number" else series.name
    return f"{name} {what} in {percent(share)} of events, against {percent(usual)} in training"


def _flagged(health: Health, model: Model, baseline: Baseline, recent: Sample) -> Iterator[str]:
    """The highest scores decide, though they are too few to move the index."""
    if (usual := baseline.usual.flagged) is None:
        return
    flagged = recent.actions(model) != APPROVE
    share = float(flagged.mean())
    health.figures.append(Figure("flagged", "Flagged by the model", share, usual))
    slices = (recent.time - recent.time[0]) * SLICES // (recent.time[-1] - recent.time[0] + 1)
    typical = np.median([flagged[slices == one].mean() for one in np.unique(slices)])
    spread = (
        np.sqrt(baseline.usual.rates.fraud.clustering * (1 / len(flagged) + 1 / len(baseline.time)))
        / 2
    )
    rose = typical > TIMES_AS_MANY * usual and typical**0.5 - usual**0.5 > DEVIATIONS * spread
    fell = share < usual / TIMES_AS_FEW and usual**0.5 - share**0.5 > DEVIATIONS * spread
    if rose or fell:
        yield f"the model flags {percent(share)} of events, against {percent(usual)} in training"
