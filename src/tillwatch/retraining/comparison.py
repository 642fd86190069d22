"""Two models on the same events, in money.

What an order that was turned away would have been is unknown. Either model's score would favour
that model, and leaving such orders out would favour one that has forgotten them. So the mean of
both scores stands in, the interval spans both views, and the let-through sample corrects it.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tillwatch.featurize.source import amounts_of
from tillwatch.featurize.words import counted, moment, percent
from tillwatch.policy.costs import DECLINE, REVIEW, Actions, Policy
from tillwatch.retraining.censoring import Censoring
from tillwatch.retraining.gathering import Gathered
from tillwatch.studies.examples import Flags
from tillwatch.studies.figures import Judged, economic_efficiency
from tillwatch.studies.findings import buyers_of
from tillwatch.windows import FRAUD
from tillwatch.windows.terms import Floats

FEWEST_FRAUDS = 10
STRETCHES = 30
Comparison = dict[str, Any]


@dataclass(frozen=True)
class Side:
    scores: Floats  # of every gathered event
    policy: Policy


def compare(
    gathered: Gathered, censoring: Censoring, judged: Flags, live: Side, challenger: Side
) -> Comparison | None:
    """None if these events hold too few frauds."""
    source, spec = gathered.timeline.whole, gathered.events.spec
    judged = judged & np.isfinite(live.scores + challenger.scores)
    seen, unseen = (
        np.flatnonzero(judged & (own != 0)) for own in (censoring.seen, censoring.believed)
    )
    fraud = censoring.truth[seen] == FRAUD
    if min(fraud.sum(), (~fraud).sum()) < FEWEST_FRAUDS:
        return None
    rows = np.r_[seen, unseen, unseen]
    table, time = source.table(rows), source.time[rows]

    def weights(scores: Floats) -> Floats:
        belief, own = censoring.belief(scores)[unseen], censoring.believed[unseen]
        return np.concatenate([censoring.seen[seen], own * belief, own * (1 - belief)])

    views = [weights(side.scores) for side in (live, challenger)]
    events = Judged(
        live.policy,
        live.scores[rows],
        amounts_of(spec, table),
        np.r_[fraud, np.ones(len(unseen), bool), np.zeros(len(unseen), bool)],
        (views[0] + views[1]) / 2,
        np.unique(buyers_of(spec, table, gathered.secret), return_inverse=True)[1],
        np.zeros(len(rows), bool),
    )
    old, new = (
        replace(events, decided=side.policy.decide(side.scores[rows], events.amounts))
        for side in (live, challenger)
    )
    stretch = (time - time.min()) * STRETCHES // (np.ptp(time) + 1)
    gains = new.saved - old.saved
    doubt = abs(float((views[0] - views[1]) @ gains)) / 2
    gain = _gain(events, replace(events, buyers=stretch), gains, doubt)
    censored = int(np.count_nonzero(censoring.believed[unseen] > 0))
    notes = []
    if censored:
        passed = np.count_nonzero(censoring.believed[unseen] < 0)
        notes.append(
            f"Turned away, so judged by the mean of both models' scores: "
            f"{counted(censored, 'event')}."
            + f" The {passed:,} that were let through correct that."
            * bool(passed)
        )
    return {
        "is_better": gain["low"] > 0,
        "verdict": _verdict(gain, len(seen) + censored),
        "gain": gain,
        "events": len(seen) + censored,
        "frauds": int(fraud.sum()),
        "period": [moment(time.min()), moment(time.max())],
        "live": _figures(old),
        "challenger": _figures(new),
        "notes": notes,
    }


def uncompared(why: str) -> Comparison:
    verdict = f"It cannot be compared with the live model yet: {why}."
    empty = dict.fromkeys(["gain", "period", "live", "challenger"])
    return empty | {"is_better": False, "verdict": verdict, "events": 0, "frauds": 0, "notes": []}


def shadowed(live: Actions, challenger: Actions) -> dict[str, Any]:
    """How the two models' decisions differ, which needs no labels."""
    counts = {
        name: {"reviewed": int((own == REVIEW).sum()), "declined": int((own == DECLINE).sum())}
        for name, own in (("live", live), ("challenger", challenger))
    }
    differ, text = int((live != challenger).sum()), "No event has come since it was trained."
    if len(live):
        old, new = counts.values()
        text = (
            f"In shadow, it decided {differ:,} of {counted(len(live), 'event')} otherwise "
            f"({percent(differ / len(live))}). It would decline {new['declined']:,} and review "
            f"{new['reviewed']:,}, against {old['declined']:,} and {old['reviewed']:,}."
        )
    return counts | {"events": len(live), "differ": differ, "text": text}


def _gain(by_buyer: Judged, by_time: Judged, gains: Floats, doubt: float) -> dict[str, float]:
    """One buyer's events are not independent, nor are those of one ring: the wider side stands."""
    value = by_buyer.sum(gains)
    estimates = [one for one in (by_buyer.total(gains), by_time.total(gains)) if one]
    below = max(value - estimate["low"] for estimate in estimates)
    above = max(estimate["high"] - value for estimate in estimates)
    low, high = value - np.hypot(below, doubt), value + np.hypot(above, doubt)
    return {"value": value, "low": float(low), "high": float(high)}


def _figures(judged: Judged) -> dict[str, Any]:
    amounts, margin = judged.policy.worth(judged.amounts) * judged.weights, judged.policy.margin
    return {
        "money_saved": judged.sum(judged.saved),
        "economic_efficiency": economic_efficiency(judged.stopped, judged.fraud, amounts, margin),
        "reviewed": round(judged.sum(judged.actions == REVIEW)),
        "declined": round(judged.sum(judged.actions == DECLINE)),
    }


def _verdict(gain: dict[str, float], events: int) -> str:
    judgement = (
        "better" if gain["low"] > 0 else "worse" if gain["high"] < 0 else "not clearly better"
    )
    return (
        f"The challenger is {judgement}: on {counted(events, 'mature event')} that neither model "
        f"saw, it saves {abs(gain['value']):,.0f} {'less' if gain['value'] < 0 else 'more'} than "
        f"the live model (95% interval {gain['low']:+,.0f} to {gain['high']:+,.0f})."
    )
