"""A contest of methods on one split: a leaderboard by money, and which gaps are only noise."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tillwatch.featurize.words import counted
from tillwatch.learn.calibration import Blend
from tillwatch.learn.lessons import CannotRun
from tillwatch.learn.methods import COMMITTEE, Method
from tillwatch.learn.names import NONE
from tillwatch.progress import Progress, silent
from tillwatch.studies import findings
from tillwatch.studies.examples import Examples
from tillwatch.studies.figures import Judged, is_nearly_all_fraud
from tillwatch.studies.fitting import Trial, Trials
from tillwatch.studies.splits import split
from tillwatch.windows.terms import Floats

Comparison = dict[str, Any]

RESAMPLES = 1000
FIGURES = (
    *("money_saved", "economic_efficiency", "average_precision", "auc", "precision", "recall"),
    *("reviewed", "declined", "good_declined", "good_turned_away", "fraud_rate_after"),
)
# With fewer judged frauds than this, one of them can reorder the leaderboard.
FEW_FRAUDS = 30
MOST_NAMED = 3


@dataclass(frozen=True)
class Entry:
    name: str
    trial: Trial
    seconds: float
    method: Method | None = None  # if `train` can build it
    adapted: Sequence[str] = ()


class Contest:
    def __init__(self, examples: Examples) -> None:
        self.trials = Trials(examples, split(examples))
        self.entries: list[Entry] = []
        self.skipped: list[dict[str, str]] = []

    def enter(self, method: Method, progress: Progress = silent) -> None:
        """Fit it as `train` would, or else note why it cannot run."""
        started = time.monotonic()
        try:
            trial = self.trials.of(method, progress)
        except CannotRun as why:
            self.skip(method.title, str(why))
            return
        # A stack takes over the fits of members that were entered before it.
        borrowed = sum(entry.seconds for entry in self.entries if entry.method in method.members)
        seconds = time.monotonic() - started + borrowed
        adapted = method.adapted(len(self.trials.matrix), int(self.trials.parts.fitted.sum()))
        self.entries.append(Entry(method.title, trial, seconds, method, adapted))

    def add(
        self,
        name: str,
        opinions: Floats,
        seconds: float,
        learner: str | None = None,
        resampler: str | None = None,
        adapted: Sequence[str] = (),
    ) -> None:
        """Enter what was fitted elsewhere. `opinions` rise with the risk, roughly as log-odds do.

        They are out of fold on the fitted examples, or NaN, and every judged example has one.
        """
        parts = self.trials.parts
        if len(np.unique(parts.fraud[parts.fitted & np.isfinite(opinions)])) < 2:
            self.skip(name, "its held-out rows lack one class, so it cannot be calibrated")
            return
        trial = self.trials.calibrated_by(Blend.of_strangers, opinions[None])
        method = Method(learner, resampler or NONE) if learner else None
        self.entries.append(Entry(name, trial, seconds, method, adapted))

    def skip(self, name: str, reason: str) -> None:
        self.skipped.append({"name": name, "reason": reason})

    def result(
        self, title: str, recipe: str | None = None, exhibits: Sequence[dict[str, Any]] = ()
    ) -> Comparison:
        """As plain data. The default must have been entered."""
        examples, parts = self.trials.examples, self.trials.parts
        default = next(n for n, entry in enumerate(self.entries) if entry.name == COMMITTEE.title)
        buyers = findings.buyers_of(examples.plan.spec, examples.table, examples.origin.secret)
        each = [
            findings.judged_of(
                examples, parts.judged, entry.trial.scores[parts.judged], entry.trial.policy, buyers
            )
            for entry in self.entries
        ]
        rows, leader = self._leaderboard(each, default)
        judged = findings.in_detail(examples, parts, leader)
        winner = next(row for row in rows if row["learner"])
        return {
            "title": title,
            "recipe": recipe,
            "verdict": _verdict(rows, judged["frauds"], judged["events"]),
            "winner": {name: winner[name] for name in ("name", "learner", "resampler")},
            "command": None,
            "judged": judged,
            "leaderboard": rows,
            "skipped": self.skipped,
            "exhibits": list(exhibits),
            "assumed": examples.origin.assumed,
        }

    def _leaderboard(self, each: list[Judged], default: int) -> tuple[list[dict[str, Any]], Judged]:
        rows, saved = [], []
        for place, (entry, judged) in enumerate(zip(self.entries, each, strict=True)):
            method = entry.method
            figures = judged.figures()
            if is_nearly_all_fraud(figures):
                figures["average_precision"] = None
            saved.append(np.bincount(judged.buyers, judged.weights * judged.saved))
            rows.append(
                {
                    "name": entry.name,
                    "learner": method and method.learner,
                    "resampler": method and method.resampler,
                    "is_default": place == default,
                    "seconds": round(entry.seconds, 2),
                    "adapted": list(entry.adapted),
                    **{name: figures[name] for name in FIGURES},
                }
            )
        by_buyer = np.array(saved)
        order = np.lexsort([np.arange(len(rows)) != default, -by_buyer.sum(axis=1)])
        behind, ahead = by_buyer[order[0]] - by_buyer, by_buyer - by_buyer[default]
        stake = _rare_stake(each[default])
        gaps, gains = paired_gaps(behind, stake), paired_gaps(ahead, stake)
        gains[order[0]] = gaps[default]  # the same pair, which must not get two verdicts
        for row, gap, gain in zip(rows, gaps, gains, strict=True):
            row |= {"behind_leader": gap, "against_default": gain, "within_noise": gap["low"] <= 0}
        return [rows[place] for place in order], each[order[0]]


def _rare_stake(judged: Judged) -> float:
    """The money that usually hangs on one event of the rarer class."""
    rare = judged.fraud == (2 * judged.sum(judged.fraud) < judged.weights.sum())
    return float(np.median(np.abs(judged.weights * judged.worth_stopping)[rare]))


def paired_gaps(gaps: Floats, stake: float = 0) -> list[dict[str, float]]:
    """Each row's total over the buyers (the columns), with intervals that hold for all at once.

    Of twenty equal methods one would pass a 95% test of its own by luck. So buyers are resampled,
    and each interval is as many standard errors wide as the luckiest row strays in 95% of draws.
    Two methods that happened to agree on every rare event might not have, so each error also
    allows for one more disagreement, worth `stake`.
    """
    gaps, random = gaps[:, gaps.any(axis=0)], np.random.default_rng(0)
    strays = np.array([gaps @ (random.poisson(1, gaps.shape[1]) - 1) for _ in range(RESAMPLES)])
    errors = np.sqrt(np.square(gaps).sum(axis=1))
    luckiest = np.quantile(np.abs(strays / np.where(errors, errors, 1)).max(axis=1), 0.95)
    reach = luckiest * np.hypot(errors, stake * (errors > 0))
    return [
        {"value": total, "low": total - width, "high": total + width}
        for total, width in zip(gaps.sum(axis=1).tolist(), reach.tolist(), strict=True)
    ]


def _verdict(rows: list[dict[str, Any]], frauds: int, events: int) -> list[str]:
    leader, *others = rows
    if not others:
        return ["Only the default ran, so there is nothing to compare it with."]
    close = [row["name"] for row in others if row["within_noise"]]
    rest = [counted(len(close) - MOST_NAMED, "other")] if len(close) > MOST_NAMED else []
    *most, last = [*close[:MOST_NAMED], *rest] or [""]
    named = f"{', '.join(most)} and {last} are" if most else f"{last} is"
    if leader["money_saved"]["value"] <= 0:
        said = ["No method saved money beyond approving everything."]
    elif close:
        said = [f"{leader['name']} saved the most, but {named} within noise of it."]
    else:
        said = [f"{leader['name']} saved the most, and its lead is beyond noise."]
    gain = leader["against_default"]
    if gain["low"] > 0:
        said.append(
            f"It saved {gain['value']:,.0f} more than the default "
            f"(between {gain['low']:,.0f} and {gain['high']:,.0f})."
        )
    elif not leader["is_default"]:
        said.append("Its lead over the default may be luck, so the default remains a sound choice.")
    if min(frauds, events - frauds) < FEW_FRAUDS:
        said.append(
            f"Only {counted(min(frauds, events - frauds), 'judged event')} "
            f"{'were fraud' if 2 * frauds < events else 'were good'}, too few to rank methods well."
        )
    return said
