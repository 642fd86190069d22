"""How much each story about an event raised or lowered its odds of fraud."""

import math
from collections.abc import Mapping

import numpy as np

from tillwatch.console.events import Reading, Stored
from tillwatch.featurize.sentences import sentence
from tillwatch.model.reasons import NEUTRAL, story_of
from tillwatch.report.charts import Bar

MOST_BARS, LEAST_WEIGHT = 6, 0.05


def weighed(reading: Reading, event: Stored, features: Mapping[str, float | None]) -> list[Bar]:
    """By the live model, in log-odds. Empty if the event was not stored with what that needs."""
    model, plan = reading.model, reading.model.plan
    is_missing = [name not in features for name in plan.names]
    if model.scorer is None or not event.fields or all(is_missing):
        return []
    values = np.array([features.get(name) for name in plan.names], np.float32)
    added = model.scorer.contributions(values[:, None].copy())[:, 0]
    if added[is_missing].any():
        return []
    stories: dict[object, list[int]] = {}
    for row, feature in enumerate(plan.features):
        stories.setdefault(story_of(plan, feature), []).append(row)
    fields, bars = reading.reader.table([event.fields]).row(0, named=True), dict[str, Bar]()
    for rows in sorted(stories.values(), key=lambda rows: -abs(added[rows].sum())):
        weight = float(added[rows].sum())
        if abs(weight) < LEAST_WEIGHT or len(bars) == MOST_BARS:
            break
        row = rows[int((added[rows] * np.sign(weight)).argmax())]
        feature, value = plan.features[row], float(values[row])
        if feature.kind in NEUTRAL and (value > NEUTRAL[feature.kind]) != (weight > 0):
            continue  # As in the reasons: it would read as the opposite.
        said = sentence(plan, feature)(value, fields)
        bars.setdefault(said, Bar(said, weight, tone="bad" if weight > 0 else "good"))
    return sorted(bars.values(), key=lambda bar: -bar.value)


def as_factor(log_odds: float) -> str:
    return f"{'×' if log_odds > 0 else '÷'}{math.exp(min(abs(log_odds), 20)):,.1f}"
