"""How much each story about an event raised or lowered its odds of fraud."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from tillwatch.errors import InputError
from tillwatch.featurize.plan import Plan
from tillwatch.featurize.sentences import sentence
from tillwatch.learn.scorers import Scorer
from tillwatch.live import Service
from tillwatch.live.messages import Fields
from tillwatch.live.reader import Reader
from tillwatch.model.reasons import NEUTRAL, story_of
from tillwatch.report.charts import Bar
from tillwatch.retraining.registry import Registry
from tillwatch.store.database import Database

MOST_BARS, LEAST_WEIGHT = 6, 0.05
# Beyond this, a value is so far above the usual that it cannot read as a comfort.
ALARMING = {"zscore": 2.0, "ratio": 2.0, "log_offset": math.log(2)}


@dataclass(frozen=True)
class Explainer:
    version: str
    plan: Plan
    scorer: Scorer | None

    def weighed(self, fields: Fields, features: Mapping[str, float | None]) -> list[Bar]:
        """In log-odds. Empty if the event was not stored with what this model needs."""
        plan = self.plan
        is_missing = [name not in features for name in plan.names]
        if self.scorer is None or not fields or all(is_missing):
            return []
        values = np.array([features.get(name) for name in plan.names], np.float32)
        added = self.scorer.contributions(values[:, None].copy())[:, 0]
        if added[is_missing].any():
            return []
        stories: dict[object, list[int]] = {}
        for row, feature in enumerate(plan.features):
            stories.setdefault(story_of(plan, feature), []).append(row)
        event, bars = Reader(plan.spec, b"").table([fields]).row(0, named=True), dict[str, Bar]()
        for rows in sorted(stories.values(), key=lambda rows: -abs(added[rows].sum())):
            weight = float(added[rows].sum())
            if abs(weight) < LEAST_WEIGHT or len(bars) == MOST_BARS:
                break
            row = rows[int((added[rows] * np.sign(weight)).argmax())]
            feature, value = plan.features[row], float(values[row])
            if not _reads_as_the_opposite(feature.kind, value, weight):
                said = sentence(plan, feature)(value, event)
                bars.setdefault(said, Bar(said, weight, tone="bad" if weight > 0 else "good"))
        return sorted(bars.values(), key=lambda bar: -bar.value)


def explainer_for(service: Service, version: str | None) -> Explainer:
    """The model that decided, while it is kept, and otherwise the live one."""
    live = service.model
    if version and version != live.version:
        try:
            return _kept(service.folder, service.database, version)
        except InputError:
            pass
    return Explainer(live.version, live.plan, live.scorer)


def as_factor(log_odds: float) -> str:
    return f"{'×' if log_odds > 0 else '÷'}{math.exp(min(abs(log_odds), 20)):,.1f}"


@lru_cache(4)
def _kept(folder: Path, database: Database, version: str) -> Explainer:
    model = Registry(folder, database).load(version)
    return Explainer(version, model.plan, model.scorer)  # without its history, which is large


def _reads_as_the_opposite(kind: str, value: float, weight: float) -> bool:
    if kind in NEUTRAL:
        return (value > NEUTRAL[kind]) != (weight > 0)
    return weight < 0 and value > ALARMING.get(kind, math.inf)
