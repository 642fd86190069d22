"""Taking training rows through named cleaners, selectors and encoders, and other rows after."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

from tillwatch.learn.lessons import CannotRun
from tillwatch.studies.recipes.cleaners import CLEANERS
from tillwatch.studies.recipes.encoders import ENCODERS, Rewrite
from tillwatch.studies.recipes.frame import Frame
from tillwatch.studies.recipes.selectors import SELECTORS
from tillwatch.studies.splits import rarer

FEWEST_LEFT = 5  # of each class, after a cleaner


@dataclass(frozen=True)
class Step:
    name: str
    before: Frame
    after: Frame
    rewrite: Rewrite = lambda frame: frame  # for rows that are judged, none of which is dropped
    skipped: str | None = None


@dataclass(frozen=True)
class Prepared:
    training: Frame
    steps: tuple[Step, ...] = ()

    def then(self, names: Sequence[str]) -> "Prepared":
        training, steps = self.training, list(self.steps)
        for name in names:
            try:
                steps.append(_take(name, training))
            except CannotRun as reason:
                steps.append(Step(name, training, training, skipped=str(reason)))
            training = steps[-1].after
        return Prepared(training, tuple(steps))

    def rewrite(self, frame: Frame) -> Frame:
        return reduce(lambda rows, step: step.rewrite(rows), self.steps, frame)

    def step(self, name: str) -> Step:
        return next(step for step in self.steps if step.name == name)


def _take(name: str, training: Frame) -> Step:
    if name in CLEANERS:
        left = training[CLEANERS[name](training)]
        if rarer(left.fraud) < min(FEWEST_LEFT, rarer(training.fraud)):
            raise CannotRun(f"it would leave fewer than {FEWEST_LEFT} rows of one class")
        return Step(name, training, left)
    if name in SELECTORS:
        if not len(places := SELECTORS[name](training)):
            raise CannotRun("it would leave no column")
        return Step(name, training, training.keeping(places), lambda frame: frame.keeping(places))
    return Step(name, training, *ENCODERS[name](training))
