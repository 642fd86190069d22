"""How fast a model goes stale: each one again on the later periods, beside the fresh one there."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tillwatch.studies.backtest.periods import Period
from tillwatch.studies.examples import Examples
from tillwatch.studies.findings import DAY, judged_of
from tillwatch.windows.terms import Ints

AGES = (1, 2, 3, 4, 8, 16, 32, 64)  # in periods


def staleness(examples: Examples, buyers: Ints, periods: Sequence[Period]) -> dict[str, Any] | None:
    """On the examples, and without rules, which do not age with the model."""
    if len(periods) < 2:
        return None
    later = examples.time >= periods[0].start
    time, first = examples.time[later], int(later.argmax())
    judged = judged_of(examples, later, np.zeros(len(time)), periods[-1].policy, buyers)
    spans = [period.within(time) for period in periods]

    def saved(models: Sequence[Period]) -> np.ndarray:
        """By these models, each on one of the last periods."""
        actions = np.zeros(len(time), np.uint8)
        for model, rows in zip(models, spans[-len(models) :], strict=True):
            scores = model.scores(
                examples.matrix[model.used, first + rows.start : first + rows.stop]
            )
            actions[rows] = model.policy.decide(scores, judged.amounts[rows])
        return judged.saved_by(actions)

    fresh, never = saved(periods), saved([periods[0]] * len(periods))
    ages, starts = [], np.array([period.start for period in periods])
    for age in (age for age in AGES if age < len(periods)):
        beside = fresh * (time >= periods[age].start)
        lost = beside - saved(periods[:-age])
        days = float(np.median(starts[age:] - starts[:-age])) / DAY
        ages.append(
            {
                "days": days,
                "periods": len(periods) - age,
                "fresh": judged.sum(beside),
                "lost": judged.total(lost),
            }
        )
    return {
        "ages": ages,
        "gain_from_retraining": judged.total(fresh - never),
        "retrained": [float((judged.weights * fresh)[rows].sum()) for rows in spans],
        "never_retrained": [float((judged.weights * never)[rows].sum()) for rows in spans],
    }
