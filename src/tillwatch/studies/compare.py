"""`compare`: as many methods as time allows, beside the default and on the splits of `train`."""

import time
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from tillwatch.errors import InputError
from tillwatch.featurize.timeline import Timeline
from tillwatch.ingest import Events
from tillwatch.ingest.spool import Spool
from tillwatch.learn.learners import LEARNERS
from tillwatch.learn.methods import COMMITTEE, Method
from tillwatch.learn.names import LEARNER_TITLES, NONE, RESAMPLER_TITLES
from tillwatch.model.secret import Secret
from tillwatch.progress import Progress, silent
from tillwatch.spec.names import suggestion
from tillwatch.studies.comparison import Comparison, Contest, Entry
from tillwatch.studies.examples import Examples
from tillwatch.studies.recipes import RECIPES, run
from tillwatch.studies.train import plan_of

BUDGET = 120.0
# The resamplers are tried with this many learners.
RESAMPLED = 2


class _OutOfTimeError(Exception):
    pass


def compare(
    events: Events | Spool,
    secret: Secret,
    recipe: str | None = None,
    budget: float | None = None,
    learners: Sequence[str] = (),
    resamplers: Sequence[str] = (),
    progress: Progress = silent,
) -> Comparison:
    """`budget` is the seconds of fitting after which no more methods are tried."""
    asked = candidates(recipe, budget, learners, resamplers)
    if recipe is not None:
        assert isinstance(events, Events), "a recipe needs the events read whole"
        return run(recipe, events, secret, progress, budget)
    timeline = Timeline(events, secret.key)
    contest = Contest(Examples.of(plan_of(timeline.spec, timeline.extent), timeline, progress))
    _hold(contest, iter(asked) if asked else _promising(contest), budget or BUDGET, progress)
    progress("Judging", None)
    return contest.result("Which method saves the most")


def candidates(
    recipe: str | None, budget: float | None, learners: Sequence[str], resamplers: Sequence[str]
) -> list[Method]:
    """The methods that were asked for by name. It is quick, so mistakes show before any reading."""
    if budget is not None and not budget > 0:
        raise InputError(f"the budget is {budget:g} seconds. Give a number above 0.")
    if recipe is not None and recipe not in RECIPES:
        raise InputError(f'there is no recipe "{recipe}". {suggestion(recipe, RECIPES)}')
    if not (learners or resamplers):
        return []
    if recipe is not None:
        raise InputError("a recipe has its own learners and resamplers. Name one or the others.")
    named = [[names] if isinstance(names, str) else names for names in (learners, resamplers)]
    pairs = product(named[0] or LEARNER_TITLES, named[1] or [NONE])
    return list(dict.fromkeys(Method(*pair) for pair in pairs))


def _hold(contest: Contest, methods: Iterator[Method], budget: float, progress: Progress) -> None:
    started = time.monotonic()

    def in_time(stage: str, done: float | None) -> None:
        if time.monotonic() - started > budget:
            raise _OutOfTimeError
        progress(f"Method {len(contest.entries) + 1}: {stage}", done)

    contest.enter(COMMITTEE, progress)
    for method in methods:
        if method != COMMITTEE:
            try:
                in_time(method.title, 0)
                contest.enter(method, in_time)
            except _OutOfTimeError:
                contest.skip(method.title, f"the budget of {budget:g} seconds ran out")


def _promising(contest: Contest) -> Iterator[Method]:
    """Every learner, and then every resampler with the learners that did best."""
    yield from map(Method, LEARNER_TITLES)
    parts, weights = contest.trials.parts, contest.trials.examples.weights

    def loss(entry: Entry) -> float:
        """Out of fold, so that the judged examples choose nothing."""
        right = np.where(parts.fraud, entry.trial.scores, 1 - entry.trial.scores)
        return float(-(weights * np.log(right))[parts.fitted].sum())

    ranked = [entry.method.learner for entry in sorted(contest.entries, key=loss) if entry.method]
    best = [name for name in ranked if name in LEARNERS and not LEARNERS[name].balances]
    for resampler, learner in product(RESAMPLER_TITLES, best[:RESAMPLED]):
        if resampler != NONE:
            yield Method(learner, resampler)
