"""The recipe of "A numeric-based machine learning design for detecting organized retail fraud in
digital marketplaces". Its tables of features and grids are not in the text, so these are ours.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from tillwatch.featurize.plan import Feature
from tillwatch.featurize.words import percent, unique_names
from tillwatch.learn.learners import LEARNERS, STACKED
from tillwatch.learn.lessons import CannotRun
from tillwatch.learn.methods import COMMITTEE, Method
from tillwatch.learn.names import NONE, RESAMPLER_TITLES, STACK
from tillwatch.studies.examples import Flags
from tillwatch.studies.recipes import listings_exhibits as show
from tillwatch.studies.recipes import sellers
from tillwatch.studies.recipes.experiment import Experiment, Outcome
from tillwatch.studies.recipes.frame import Column, Frame, sampled
from tillwatch.studies.recipes.grid import Grid
from tillwatch.studies.recipes.measures import classification, recall
from tillwatch.studies.recipes.steps import Prepared
from tillwatch.studies.recipes.study import Study
from tillwatch.studies.splits import Split, stratified_folds
from tillwatch.windows.terms import Floats

SCREEN = ("constant columns", "leak screen")
STEPS = (
    "reposts",
    "columns 20% missing",
    "rows with a missing value",
    "3-sigma cut",
    "filling",
    "one-hot encoding",
    "standard scaling",
)
TREES = (10, 20, 30, 40, 50)
CLASSIFIERS: dict[str, Grid] = {
    "logistic": {"C": (0.01, 0.1, 1, 10)},
    "knn": {"n_neighbors": (5, 11, 25)},
    "svm": {"C": (1, 10), "class_weight": (None,)},
    "naive-bayes": {"var_smoothing": (1e-9, 1e-5, 1e-2)},
    "tree": {"max_depth": (4, 8, 16), "min_samples_leaf": (3,)},
    "forest": {"n_estimators": TREES, "min_samples_leaf": (1, 5)},
    "boosting": {"n_estimators": TREES, "learning_rate": (0.1, 0.3)},
}
SELF_BALANCING: dict[str, Grid] = {
    "easy-ensemble": {"n_estimators": (3, 6)},
    "balanced-forest": {"n_estimators": (50,), "min_samples_leaf": (1, 5)},
}
GRIDS = {NONE: CLASSIFIERS | SELF_BALANCING} | dict.fromkeys(
    ("oversample", "smote", "smote-enn", "smote-tomek"), CLASSIFIERS
)
REPEATS, HOLDOUT_ONE_IN, TRAINING_ROWS, TUNING_ROWS = 2, 5, 10_000, 2_000
HISTORY = ("count", "mean", "distinct", "seconds_since_first")


def follow(study: Study) -> None:
    parts, exhibits = study.parts, study.exhibits
    frame, lacking = inputs(study)
    holdout = np.zeros(len(frame), bool)
    holdout[parts.fitted] = stratified_folds(frame.fraud[parts.fitted], HOLDOUT_ONE_IN) == 0
    rest, scored = parts.fitted & ~holdout, holdout | parts.judged
    training = _sample_of(rest, frame, TRAINING_ROWS)
    tuning = _sample_of(training, frame, TUNING_ROWS)

    study.stage("Screening for leaks")
    screened = Prepared(frame[training]).then(SCREEN)
    frame = screened.rewrite(frame)
    experiment = Experiment.of(frame, STEPS, training, scored, tuning, REPEATS)
    # A part of the training rows may have too much fraud to calibrate on.
    calibrating = scored | (tuning if (tuning == rest).all() else False)
    outcomes, opinions = _try_all(study, experiment, calibrating)
    if not outcomes:
        return

    default = study.default_scores(Split(rest, scored, frame.fraud)) - 0.5
    tested = {COMMITTEE: default} | opinions
    on_holdout, on_later = (
        {method: classification(frame[rows], own[rows]) for method, own in tested.items()}
        for rows in (holdout, parts.judged)
    )
    exhibits.section = "The publication's measures"
    later = "later events" if study.timeline.is_timed else "a second holdout"
    show.measures(exhibits, later, on_holdout, on_later)
    show.gains(exhibits, later, on_later)
    best = max(outcomes, key=lambda method: _f2(on_holdout[method]))
    if not study.lateness:
        exhibits.section = f"What {best.title} relies on"
        study.stage("Explaining")
        show.shap(exhibits, experiment, outcomes[best], parts.judged)
        groups = show.groups_of(frame.columns, sellers.seller_of(study.spec))
        show.ablation(exhibits, experiment, STEPS, training, parts.judged, best, outcomes, groups)
    exhibits.section = "How the recipe ran"
    sizes = _sizes(frame, rest, training, tuning)
    exhibits.steps([*screened.steps, *experiment.prepared.steps], " ".join([sizes, *lacking]))
    show.leaks(exhibits, screened.step("leak screen").before)
    show.settings(exhibits, outcomes, len(experiment.folds) // REPEATS)


def inputs(study: Study) -> tuple[Frame, list[str]]:
    """The listing's own fields and its seller's history, and what of those the file lacks."""
    spec, examples, lacking = study.spec, study.examples, []
    names = unique_names(spec.columns)
    seller = names.get(sellers.seller_of(spec) or "")
    prices = [f"log_{names[column]}" for column in spec.having("amount")]
    prices = ["log_unit_price"] if prices and spec.having("quantity") else prices

    def is_history(feature: Feature) -> bool:
        is_against_usual = feature.kind == "zscore" and feature.of in prices
        return is_against_usual or (feature.key == (seller,) and feature.kind in HISTORY)

    columns = study.features(lambda feature: feature.kind == "signal")
    columns |= study.categories("category", "country", "currency")
    # No history yet is a fact about the seller, not a missing value.
    columns |= {column: np.nan_to_num(own) for column, own in study.features(is_history).items()}
    try:
        medians = sellers.median_group_size(study.timeline.whole, spec)
        columns[Column("median_group_size")] = medians[examples.events]
    except CannotRun as reason:
        lacking.append(f"There is no median buyer-seller group size: {reason}.")
    if not spec.having("text"):
        lacking.append("There are no text statistics, as no column holds text.")
    frame = study.frame(columns)
    return replace(frame, postings=sellers.postings(spec, examples.table)), lacking


def _try_all(
    study: Study, experiment: Experiment, calibrating: Flags
) -> tuple[dict[Method, Outcome], dict[Method, Floats]]:
    """The outcome of each single learner, and the opinions of those and of the stacks."""
    outcomes: dict[Method, Outcome] = {}
    opinions = {}
    for resampler, grids in GRIDS.items():
        if resampler != NONE and (late := study.lateness):
            study.contest.skip(f"Every learner with {RESAMPLER_TITLES[resampler]}", late)
            continue
        note = study.stage(f"Grid search with {RESAMPLER_TITLES[resampler]}")
        found, reasons = experiment.run(resampler, grids, recall, note)
        results = {learner: (one.opinions, one.seconds) for learner, one in found.items()}
        if len(members := {name: found[name] for name in STACKED if name in found}) > 1:
            seconds = sum(member.seconds for member in members.values())
            results[STACK] = _stacked(experiment, members, resampler), seconds
        else:
            reasons[STACK] = "fewer than two of its members could run"
        for learner, (own, seconds) in results.items():
            opinions[Method(learner, resampler)] = own
            study.enter(Method(learner, resampler), np.where(calibrating, own, np.nan), seconds)
        for learner, reason in reasons.items():
            study.contest.skip(Method(learner, resampler).title, reason)
        outcomes |= {Method(learner, resampler): one for learner, one in found.items()}
    return outcomes, opinions


def _stacked(experiment: Experiment, members: Mapping[str, Outcome], resampler: str) -> Floats:
    """A logistic regression on the opinions that the grid search took out of fold.

    Those rows are never resampled, so where the members' were, the classes are given equal weight.
    """
    opinions = np.column_stack([member.opinions for member in members.values()])
    tuning, known = experiment.tuning, experiment.tuning | experiment.scored
    spread = opinions[tuning].std(axis=0)
    opinions /= np.where(spread > 1e-9, spread, np.inf)
    weighing = None if resampler == NONE else "balanced"
    above = LEARNERS["logistic"].estimator(C=1, class_weight=weighing)
    above.fit(opinions[tuning], experiment.frame.fraud[tuning])
    stacked = np.full(len(known), np.nan)
    stacked[known] = above.decision_function(opinions[known])
    return stacked


def _sample_of(rows: Flags, frame: Frame, most: int) -> Flags:
    chosen = rows.copy()
    chosen[rows] = sampled(frame.fraud[rows], most)
    return chosen


def _f2(figures: Mapping[str, float]) -> float:
    """Recall counts for more than precision, but flagging everything does not win."""
    precision, caught = figures["Precision"], figures["Recall"]
    return 5 * precision * caught / (4 * precision + caught) if caught else 0


def _sizes(frame: Frame, rest: Flags, training: Flags, tuning: Flags) -> str:
    def of(rows: Flags) -> str:
        return f"{rows.sum():,} ({percent(frame.fraud[rows].mean())} fraud)"

    if (tuning == rest).all():
        return ""
    return f"Of {of(rest)} training rows, {of(training)} were fitted on and {of(tuning)} tuned on."
