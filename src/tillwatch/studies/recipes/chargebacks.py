"""The recipe of Caldeira, Brandão and Pereira, "Fraud Analysis and Prevention in e-Commerce
Transactions": four techniques, month by month, judged by Economic Efficiency.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import logit

from tillwatch.featurize.plan import Feature
from tillwatch.featurize.words import counted
from tillwatch.learn.methods import COMMITTEE, Method
from tillwatch.learn.names import NONE
from tillwatch.studies.recipes import chargebacks_exhibits as show
from tillwatch.studies.recipes.cardholders import matches
from tillwatch.studies.recipes.experiment import Experiment, Outcome
from tillwatch.studies.recipes.frame import Frame
from tillwatch.studies.recipes.grid import Grid
from tillwatch.studies.recipes.measures import Ranking, table_two
from tillwatch.studies.recipes.study import Study
from tillwatch.studies.splits import FEWEST_JUDGED, Split, rarer
from tillwatch.windows.terms import Floats

STEPS = (
    "sample",
    "constant columns",
    "binning",
    "information gain top 21",
    "weights of evidence",
    "forward stepwise regression",
    "standard scaling",
)
GRIDS: dict[str, Grid] = {
    "bayesian-network": {"alpha": (0.5, 2)},
    "logistic": {"C": (0.1, 1, 100)},
    "neural-network": {"decay": (0.1, 1)},
    "ten-trees": {"max_features": ("sqrt", None)},
}
TRAINING_DAYS, MONTHS, FEWEST_TO_TUNE = 21, 6, 10
# The publication's registration time, points and score of a buyer or a seller.
HISTORY = ("seconds_since_first", "good_count", "failed_count", "fraud_count")


def follow(study: Study) -> None:
    exhibits, parts, frame = study.exhibits, study.parts, inputs(study)
    margin = study.default.policy.margin
    experiment, outcomes, reasons = _techniques(study, frame, parts, "Tuning")
    for learner, outcome in outcomes.items():
        study.enter(Method(learner), outcome.opinions, outcome.seconds)
    for learner, reason in reasons.items():
        study.contest.skip(Method(learner).title, reason)

    in_hindsight, months = replace(frame, fraud=study.examples.fraud), {}
    for month, split in _months(study):
        _, found, _ = _techniques(study, in_hindsight, split, f"Tuning for {month}")
        months[month] = _column(in_hindsight, split, study.default_scores(split), found, margin)
    exhibits.section = "Economic Efficiency"
    judged = _column(frame, parts, study.default.scores, outcomes, margin)
    show.efficiency(exhibits, dict(sorted(months.items())), judged, margin)
    exhibits.section = "The payments"
    show.payments(exhibits, study.timeline.whole, study.examples.origin.census.mature_until)
    if agreements := show.agreements(in_hindsight):
        exhibits.table("The buyer against the cardholder", show.AGREEMENTS, agreements)
    else:
        lacking = "no two columns give one detail, as buyer_cpf and cardholder_cpf would"
        study.contest.skip("The buyer against the cardholder", lacking)
    exhibits.section = "How the recipe ran"
    exhibits.steps(experiment.prepared.steps, "Each month and each fold takes these steps anew.")
    show.selection(exhibits, experiment.prepared)
    exhibits.table(
        "What the grid search chose",
        {"Technique": "text", "Settings": "text", "Efficiency in the folds": "share"},
        [(Method(name).title, one.settings, one.tuned.score) for name, one in outcomes.items()],
    )


def inputs(study: Study) -> Frame:
    plan = study.examples.plan
    longest = {(feature.key, feature.kind): feature for feature in plan.features}

    def is_used(feature: Feature) -> bool:
        if feature.kind not in HISTORY or len(feature.key) != 1:
            return feature.kind == "signal"
        is_actor = plan.keys[feature.key[0]].kind == "actor"
        return is_actor and feature == longest[feature.key, feature.kind]

    columns = study.features(is_used) | study.categories("category", "country", "currency")
    return study.frame(columns | matches(study.spec, study.examples.table))


def _techniques(
    study: Study, frame: Frame, parts: Split, stage: str
) -> tuple[Experiment, dict[str, Outcome], dict[str, str]]:
    def efficiency(rows: Frame, opinions: Floats) -> float:
        return float(Ranking.of(rows, opinions, study.default.policy.margin).efficiency.max())

    note = study.stage(stage)
    experiment = Experiment.of(frame, STEPS, parts.fitted, parts.judged)
    outcomes, reasons = experiment.run(NONE, GRIDS, efficiency, note)
    # A fold's sample may hold less fraud than the final one, and a cut-off must carry over.
    in_folds = np.mean([fold.training.fraud.mean() for fold in experiment.folds])
    for outcome in outcomes.values():
        outcome.opinions[parts.fitted] += logit(outcome.trained.rate) - logit(in_folds)
    return experiment, outcomes, reasons


def _column(
    frame: Frame, parts: Split, default: Floats, outcomes: dict[str, Outcome], margin: float
) -> show.Period:
    scores = {COMMITTEE: default} | {Method(name): one.opinions for name, one in outcomes.items()}
    fitted, judged = parts.fitted, parts.judged
    return {
        method.title: table_two(frame[fitted], own[fitted], frame[judged], own[judged], margin)
        for method, own in scores.items()
    }


def _months(study: Study) -> Iterator[tuple[str, Split]]:
    """The latest that can be studied, latest first. The others are noted as skipped."""
    examples, spec, skip = study.examples, study.spec, study.contest.skip
    if not (column := spec.column("time")):
        skip("Month by month", "there is no time column")
        return
    times = examples.table[column].dt.convert_time_zone(spec.time_zone or "UTC")
    early, of_month = (times.dt.day() <= TRAINING_DAYS).to_numpy(), times.dt.to_string("%Y-%m")
    studied, thin = 0, []
    for month in of_month.unique().sort(descending=True):
        own = (of_month == month).to_numpy()
        split = Split(own & early, own & ~early, examples.fraud)
        if (
            rarer(split.fraud[split.fitted]) < FEWEST_TO_TUNE
            or rarer(split.fraud[split.judged]) < FEWEST_JUDGED
        ):
            thin.append(month)
        elif late := study.lateness:
            skip(f"The months up to {month}", late)
            break
        else:
            yield month, split
            if (studied := studied + 1) == MONTHS:
                break
    if thin:
        skip(
            f"The month {thin[0]}" + f" and {counted(len(thin) - 1, 'other')}" * (len(thin) > 1),
            f"a month needs {FEWEST_TO_TUNE} mature events of each class in its first three "
            f"weeks, and {FEWEST_JUDGED} in the rest",
        )
