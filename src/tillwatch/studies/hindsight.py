"""Decisions on held-out events, looked at with their labels: by rule, by segment, by culprit."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from tillwatch.featurize.keys import Key
from tillwatch.featurize.words import noun
from tillwatch.policy.book import RuleBook
from tillwatch.policy.costs import APPROVE, DECISIONS, DECLINE, REVIEW, Actions
from tillwatch.policy.rules import LISTS, Ruling
from tillwatch.spec import Spec
from tillwatch.studies import culprits
from tillwatch.studies.bands import banded
from tillwatch.studies.curves import calibration_of, curves_of
from tillwatch.studies.discretion import common_values, printable
from tillwatch.studies.figures import Judged
from tillwatch.windows.terms import Floats, Ints

MOST_SEGMENTINGS, MOST_VALUES, MOST_SEGMENTS, FEWEST_IN_A_SEGMENT = 3, 40, 8, 10
CULPRITS_SHOWN, SAMPLED_OF_A_KEY = 10, 20
Z = 1.96


@dataclass(frozen=True)
class Matches:
    """The events that each rule and list of a book matched, by its name as `score` writes it."""

    book: RuleBook = field(default_factory=RuleBook)
    events: dict[str, Ints] = field(default_factory=dict)

    @classmethod
    def of(cls, book: RuleBook, ruling: Ruling) -> Self:
        events: dict[str, list[int]] = {}
        for event, names in ruling.matches.items():
            for name in names:
                events.setdefault(name, []).append(event)
        return cls(book, {name: np.array(own) for name, own in events.items()})

    @property
    def actions(self) -> dict[str, int]:
        """What each does, or would do out of the shadow."""
        lists = {f"{e.list} list: {e.key}": LISTS[e.list] for e in self.book.entries}
        return lists | {
            rule.name + " (shadow)" * rule.shadow: DECISIONS.index(rule.action)
            for rule in self.book.in_force
        }


@dataclass(frozen=True)
class Hindsight:
    spec: Spec
    table: pl.DataFrame  # with at least `columns_of(spec)`
    judged: Judged
    by_the_model: Actions  # before rules and lists
    matches: Matches

    def details(self, key: Key | None, name_culprits: bool = False) -> dict[str, Any]:
        return {
            "is_sampled": bool((self.judged.weights > 1).any()),
            "curves": curves_of(self.judged),
            "calibration": calibration_of(self.judged),
            "incumbent": against_incumbent(self.spec, self.table, self.judged),
            "rules": self.rules(),
            "saved_by_rules": self.judged.sum(self.judged.saved - self._saved_by_the_model),
            "segments": self.segments(),
            "culprits": key and self.culprits(key, name_culprits),
        }

    def rules(self) -> list[dict[str, Any]]:
        """Each as if it were the only one: alone, and then on top of the model."""
        judged, rows = self.judged, []
        # What each action would save, for every event.
        saved = [judged.saved_by(np.full(len(judged.fraud), a, np.uint8)) for a in range(3)]
        for name, action in self.matches.actions.items():
            events = self.matches.events.get(name, np.empty(0, np.int64))
            weights, fraud = judged.weights[events], judged.fraud[events]
            alone = weights * saved[action][events]
            added = alone - weights * self._saved_by_the_model[events]
            softens = (action == REVIEW) & (self.by_the_model[events] == DECLINE)
            rows.append(
                {
                    "name": name,
                    "action": DECISIONS[action],
                    "frauds": round(weights[fraud].sum()),
                    "goods": round(weights[~fraud].sum()),
                    "caught": None if action == APPROVE else float(alone[fraud].sum()),
                    "cost": None if action == APPROVE else float(-alone[~fraud].sum()),
                    "added": float(added[~softens].sum()),
                }
            )
        return rows

    def segments(self) -> list[dict[str, Any]]:
        """How often good events were turned away, by country, by category and by amount."""
        found: list[dict[str, Any]] = []
        for column in self.spec.having("country") + self.spec.having("category"):
            values = self.table[column].cast(pl.String)
            is_varied = self.spec.columns[column] == "category" and values.n_unique() > MOST_VALUES
            if len(found) < MOST_SEGMENTINGS and not is_varied:
                names = common_values(values, self.judged.buyers)
                numbers = values.replace_strict(names, range(len(names)), default=len(names))
                if len(names) > 1:
                    rows = self._turned_away([*map(printable, names), None], numbers.to_numpy())
                    found.append({"by": noun(column), "rows": _worth_showing(rows)})
        if amount := self.spec.column("amount"):
            bands = banded(self.table[amount].to_numpy(), self.judged.weights)
            found.append({"by": noun(amount), "rows": self._turned_away(*bands)})
        return [one for one in found if len(one["rows"]) > 1]

    def culprits(self, key: Key, with_names: bool) -> dict[str, Any]:
        judged = self.judged
        events = culprits.keyed(key, self.table).with_columns(
            score=judged.scores,
            weight=judged.weights,
            loss=judged.policy.stakes(judged.amounts)[0],
            fraud=judged.fraud,
        )
        # A sample keeps a small key's frauds and drops its good events, or the other way round.
        heaviest = judged.weights.max()
        least = round(SAMPLED_OF_A_KEY * heaviest) if heaviest > 1 else 0
        keys = culprits.ranked(events).filter(pl.col("events") >= least)
        worst = keys.head(CULPRITS_SHOWN).to_dicts()
        named = {str(row["name"]) for row in worst if with_names}
        if key.kind == "group" and not culprits.is_a_business(key):
            named &= set(common_values(events["name"], judged.buyers))
        return {
            "noun": key.noun,
            "least_events": least,
            "keys": len(keys),
            "guilty": int((keys["known_frauds"] > 0).sum()),
            "worst": [
                row | {"name": printable(row["name"]) if str(row["name"]) in named else None}
                for row in worst
            ],
        }

    @cached_property
    def _saved_by_the_model(self) -> Floats:
        return self.judged.saved_by(self.by_the_model)

    def _turned_away(self, names: list[Any], segment: Ints) -> list[dict[str, Any]]:
        judged = self.judged
        good = ~judged.fraud & judged.ours
        rows, goods, wronged = (
            np.bincount(segment, values, len(names))
            for values in (good, judged.weights * good, judged.weights * good * judged.stopped)
        )
        return [
            {"name": name, "goods": round(goods[at]), "turned_away": float(wronged[at])}
            | _wilson(wronged[at] / goods[at], rows[at])
            for at, name in enumerate(names)
            if rows[at] >= FEWEST_IN_A_SEGMENT
        ]


def against_incumbent(spec: Spec, table: pl.DataFrame, ours: Judged) -> dict[str, Any] | None:
    """Today's score gets the cut-off that hindsight shows to be its best."""
    column = table.get_column(spec.incumbent or "", default=None)
    if column is None or column.drop_nulls().n_unique() < 2:
        return None
    scores = np.nan_to_num(column.to_numpy().astype(np.float64), nan=-np.inf)
    theirs = replace(ours, scores=scores)
    money = np.r_[0, theirs.by_rank(ours.worth_stopping).cumsum()]
    declines = (theirs.ranks < money.argmax()) & ours.ours
    saved = ours.worth_stopping * declines
    curves = curves_of(theirs)
    return theirs.ranking() | {
        "column": column.name,
        "unscored": round(ours.sum(scores == -np.inf)),
        "money_saved": ours.sum(saved),
        "good_declined": round(ours.sum(declines & ~ours.fraud)),
        "ahead_by": ours.total(ours.saved - saved),
        "curves": {name: curves[name] for name in ("recall", "precision", "false_rate")},
    }


def columns_of(spec: Spec) -> list[str]:
    """What judging reads of an event, beside the key of the culprits."""
    named = [*culprits.buyer_columns(spec)[:1], *filter(None, [spec.incumbent])]
    return named + spec.having("time", "amount", "outcome", "country", "category")


def _worth_showing(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The largest segments, and those that are clearly treated worse than the whole."""
    usual = sum(row["turned_away"] for row in rows) / max(sum(row["goods"] for row in rows), 1)
    rows = sorted(rows, key=lambda row: (row["low"] <= usual, -row["goods"]))
    return sorted(rows[:MOST_SEGMENTS], key=lambda row: -row["rate"])


def _wilson(rate: float, size: float) -> dict[str, float]:
    middle = (rate + Z**2 / (2 * size)) / (1 + Z**2 / size)
    half = Z * np.sqrt(max(rate * (1 - rate), 0) / size + (Z / size / 2) ** 2) / (1 + Z**2 / size)
    return {"rate": float(rate), "low": float(max(middle - half, 0)), "high": float(middle + half)}
