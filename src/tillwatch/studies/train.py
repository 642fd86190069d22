"""Training: judge a model on a later period, then fit one on every mature event."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tillwatch.errors import InputError
from tillwatch.featurize.catalogue import plan_for
from tillwatch.featurize.groups import Groups
from tillwatch.featurize.plan import Plan
from tillwatch.featurize.timeline import Timeline
from tillwatch.identity.mashing import GibberishModel
from tillwatch.ingest import Events, Extent
from tillwatch.learn.boosting import Committee, Lesson, fit_each
from tillwatch.learn.calibration import Blend
from tillwatch.learn.scorers import Scorer, TreeSum
from tillwatch.learn.trees import Floats
from tillwatch.model import Model
from tillwatch.model.additions import Spare
from tillwatch.model.history import History, fingerprints
from tillwatch.model.model import Training
from tillwatch.model.secret import Secret
from tillwatch.policy.book import RuleBook
from tillwatch.policy.costs import Policy
from tillwatch.policy.rules import features_named
from tillwatch.policy.starters import first_book
from tillwatch.progress import Progress, silent
from tillwatch.spec import Spec
from tillwatch.studies import findings
from tillwatch.studies.examples import Examples, Flags
from tillwatch.studies.splits import folds_of, split
from tillwatch.windows.terms import Matrix


@dataclass(frozen=True)
class Fitted:
    plan: Plan  # with only the features that the scorer reads
    scorer: Scorer
    policy: Policy
    report: dict[str, Any]


def train(
    events: Events,
    secret: Secret,
    gibberish: GibberishModel | None = None,
    progress: Progress = silent,
) -> Model:
    timeline = Timeline(events, secret.key)
    whole = plan_of(timeline.spec, timeline.extent, gibberish)
    book = first_book(whole, timeline.recent)
    examples = Examples.of(whole, timeline, progress)
    fitted = fit(examples, progress)
    return assembled(
        fitted, examples, book, secret, lambda plan: History.of(plan, timeline, progress)
    )


def assembled(
    fitted: Fitted,
    examples: Examples,
    book: RuleBook,
    secret: Secret,
    history: Callable[[Plan], History],
) -> Model:
    """The model, with the past that it will go on from."""
    plan = fitted.plan.tracking(features_named(book.in_force, examples.plan))
    report = fitted.report | {"assumed": fitted.report["assumed"] + book.describe()}
    past: History | Training
    if plan.timing:
        past, spare = Spare.taken_from(history(plan), plan)
    else:
        prints = fingerprints(examples.table, plan.spec, secret.key)
        past, spare = Training(Groups.learn(plan, examples.rows(plan)), prints), Spare()
    return Model(plan, fitted.scorer, fitted.policy, past, secret, report, book, spare)


def fit(examples: Examples, progress: Progress = silent) -> Fitted:
    parts = split(examples)
    folds = folds_of(examples, parts)
    everything = np.ones(len(examples.events), bool)
    matrix, past_matrix = examples.features(~everything), examples.features(parts.judged)
    lessons = [_lesson(examples, matrix, examples.fraud, everything)] + [
        _lesson(examples, past_matrix, parts.fraud, parts.fitted & ~fold) for fold in folds
    ]
    final, *trials = fit_each(lessons, lambda done: progress("Fitting", done))

    progress("Judging", None)
    opinions = _held_out_opinions(trials, past_matrix, folds, parts.judged)
    blend, policy = _calibrate(examples, opinions, final.prior, parts.fraud, parts.fitted)
    judged = findings.of_judging(examples, parts, blend.scores(opinions[:, parts.judged]), policy)

    held_out = parts.fitted | parts.judged
    # The final committee knows the later fraud rate, so must not be corrected for it a second time.
    opinions[:, parts.judged] += final.base - np.mean([trial.base for trial in trials])
    blend, policy = _calibrate(examples, opinions, final.prior, examples.fraud, held_out)
    trees = final.blended(blend)
    used = trees.used if len(trees.used) else np.zeros(1, np.uint32)
    plan = examples.plan.only(examples.plan.names[feature] for feature in used)
    trees = trees.reading(np.searchsorted(used, np.arange(len(matrix))))
    report = findings.of_training(examples, plan, trees, matrix[used])
    return Fitted(plan, TreeSum(trees), policy, report | {"judged": judged})


def plan_of(spec: Spec, extent: Extent, gibberish: GibberishModel | None = None) -> Plan:
    plan = plan_for(spec, extent)
    if not plan.features:
        raise InputError(
            "no column can be a feature: each is an id, a label or ignored. Export more columns, "
            "or give some a role in a spec (`tillwatch init` writes one)."
        )
    return replace(plan, gibberish=gibberish)


def _lesson(examples: Examples, matrix: Matrix, fraud: Flags, rows: Flags) -> Lesson:
    rising = np.array([feature.kind.startswith("fraud_") for feature in examples.plan.features])
    chosen = matrix if rows.all() else matrix[:, rows]
    return Lesson(chosen, fraud[rows], examples.weights[rows], rising)


def _held_out_opinions(
    trials: list[Committee], matrix: Matrix, folds: list[Flags], judged: Flags
) -> Floats:
    """Of each fold, from the committee that left it out. Of the judged examples, from all."""
    opinions = np.zeros((len(trials[0].prior), len(judged)))
    for committee, fold in zip(trials, folds, strict=True):
        opinions[:, fold] = committee.opinions(matrix[:, fold])
        opinions[:, judged] += committee.opinions(matrix[:, judged]) / len(folds)
    return opinions


def _calibrate(
    examples: Examples, opinions: Floats, prior: Floats, fraud: Flags, rows: Flags
) -> tuple[Blend, Policy]:
    """The blend that makes scores probabilities, and the policy that fits the review queue."""
    weights, amounts = examples.weights[rows], examples.amounts[rows]
    blend = Blend.fit(opinions[:, rows], prior, fraud[rows], weights)
    policy = Policy.of(examples.plan.spec.economics, amounts)
    return blend, policy.within_capacity(blend.scores(opinions[:, rows]), amounts, weights)
