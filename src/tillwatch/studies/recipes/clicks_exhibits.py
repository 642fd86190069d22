"""The tables, curves and tree of the clicks study."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit, logit

from tillwatch.featurize.words import counted, percent
from tillwatch.learn.methods import COMMITTEE
from tillwatch.learn.names import LEARNER_TITLES
from tillwatch.studies.examples import Flags
from tillwatch.studies.recipes.exhibits import Exhibits
from tillwatch.studies.recipes.experiment import Experiment, Outcome
from tillwatch.studies.recipes.forward import forward_by_squares
from tillwatch.studies.recipes.frame import Frame
from tillwatch.studies.recipes.measures import classification
from tillwatch.studies.recipes.selectors import distances
from tillwatch.studies.recipes.steps import Prepared
from tillwatch.windows.terms import Floats

# By the criterion that chose the features.
Runs = dict[str, tuple[Experiment, dict[str, Outcome]]]


@dataclass(frozen=True)
class Target:
    """The rarer class, which is the one to find: in most click logs, the installs."""

    noun: str
    is_fraud: bool

    def of(self, fraud: Flags) -> Flags:
        return fraud if self.is_fraud else ~fraud

    def share(self, of_fraud: float) -> float:
        return of_fraud if self.is_fraud else 1 - of_fraud


def title(learner: str, criterion: str) -> str:
    return f"{LEARNER_TITLES[learner]} ({criterion} features)"


def measures(exhibits: Exhibits, target: Target, runs: Runs, default: Floats) -> None:
    experiment = next(iter(runs.values()))[0]
    frame = replace(experiment.frame, fraud=target.of(experiment.frame.fraud))

    def figures(opinions: Floats, rows: Flags) -> tuple[float, float, float]:
        own, leaning = frame[rows], opinions[rows] * (1 if target.is_fraud else -1)
        found = classification(own, leaning)
        return found["AUC"], found["Recall"], (leaning[~own.fraud] <= 0).mean()

    # Down-sampling moves a model's cut-off. The default's is moved as far.
    fitted = experiment.frame[experiment.tuning]
    shift = logit(experiment.prepared.training.fraud.mean())
    shift -= logit(np.average(fitted.fraud, weights=fitted.weights))
    opinions = {COMMITTEE.title: logit(default) + shift}
    settings: dict[str, str] = {}
    for criterion, (_, outcomes) in runs.items():
        opinions |= {title(name, criterion): one.opinions for name, one in outcomes.items()}
        settings |= {title(name, criterion): one.settings for name, one in outcomes.items()}
    in_folds = {name: figures(own, experiment.tuning) for name, own in opinions.items()}
    on_test = {name: figures(own, experiment.scored) for name, own in opinions.items()}
    chosen = ""
    if settings:
        post, honest = (max(settings, key=own.__getitem__) for own in (on_test, in_folds))
        chosen = (
            f" The publication picks its model on the test, which here gives {post}, with an "
            f"AUC of {on_test[post][0]:.3f}. "
            f"The folds pick {honest}, with {on_test[honest][0]:.3f}."
        )
    exhibits.table(
        "AUC and sensitivity",
        {"Model": "text", "AUC": "number", "Sensitivity": "share", "Specificity": "share"}
        | {"AUC in the folds": "number", "Sensitivity in the folds": "share"},
        [(name, *on_test[name], *in_folds[name][:2]) for name in opinions],
        f"Sensitivity is the share of {target.noun}s that are found. The recipe's folds are drawn "
        f"at random, which flatters it there beside the default.{chosen}",
        headline=True,
    )
    exhibits.table(
        "What the grid search chose",
        {"Model": "text", "Settings": "text"},
        [(name, own) for name, own in settings.items() if "n_estimators" in own],
        "For accuracy in stratified folds, with the classes weighed as after down-sampling.",
    )


def importance(exhibits: Exhibits, training: Frame, outcomes: Mapping[str, Outcome]) -> None:
    if not outcomes:
        return
    found = np.array([_importance(training, one) for one in outcomes.values()])
    found /= np.maximum(found.max(axis=1, keepdims=True), 1e-300)
    exhibits.table(
        "Importance across models",
        {"Feature": "text"} | {LEARNER_TITLES[learner]: "share" for learner in outcomes},
        [(training.names[n], *found[:, n]) for n in np.argsort(-found.mean(axis=0))],
        "Beside each model's most important, among the features that BIC chose: the size of the t "
        "or z statistic in a regression, and the impurity removed in trees.",
    )


def _importance(training: Frame, outcome: Outcome) -> Floats:
    model = outcome.trained.model
    if hasattr(model, "feature_importances_"):
        return np.asarray(np.nan_to_num(model.feature_importances_))
    design, weights = np.column_stack([training.values, np.ones(len(training))]), np.ones(1)
    if outcome.trained.learner == "logistic":
        chance = expit(model.decision_function(design[:, :-1]))
        weights = chance * (1 - chance)
    variances = np.linalg.pinv(design.T @ (design * weights[:, None])).diagonal()[:-1]
    return np.asarray(np.abs(model.coef_.ravel()) / np.sqrt(np.maximum(variances, 1e-300)))


def tree(exhibits: Exhibits, target: Target, prepared: Prepared, outcome: Outcome) -> None:
    nodes, unscaled = outcome.trained.model.tree_, prepared.step("standard scaling").before

    def node(place: int) -> dict[str, Any]:
        share, rows = target.share(nodes.value[place, 0, 1]), nodes.n_node_samples[place]
        drawn = {
            "text": target.noun if share > 0.5 else f"no {target.noun}",
            "detail": f"{counted(rows, 'row')}, {percent(share)} {target.noun}s",
            "share": share,
        }
        if nodes.children_left[place] < 0:
            return drawn | {"yes": None, "no": None}
        values = unscaled.values[:, nodes.feature[place]].astype(np.float64)
        threshold = nodes.threshold[place] * values.std() + values.mean()
        return drawn | {
            "text": f"{unscaled.names[nodes.feature[place]]} ≤ {threshold:.4g}",
            "yes": node(nodes.children_left[place]),
            "no": node(nodes.children_right[place]),
        }

    note = (
        "Rows are training rows after down-sampling. A name that ends in _rate is a category "
        f"table: the share of {target.noun}s among that category's training rows."
    )
    exhibits.add("tree", "The classification tree", note, root=node(0))


def lists(exhibits: Exhibits, good: str, rows: Iterable[Sequence[Any]]) -> None:
    counts = ("Entries", "Their clicks", "Trial entries", "Waste stopped", f"{good.title()}s lost")
    exhibits.table(
        "Block lists",
        {"Key": "text"} | dict.fromkeys(counts, "count"),
        rows,
        f"An entry has so many clicks, with no {good} among them, that chance does not explain "
        "it. The trial made lists from the training rows alone, and applied them to the judged "
        "clicks. `--lists FILE` writes the entries, each with its evidence.",
        headline=True,
    )


def selection(exhibits: Exhibits, shortlisted: Prepared) -> None:
    best, path = shortlisted.step("Kolmogorov-Smirnov top 30").after, shortlisted.training
    forward = forward_by_squares(path)
    added = {int(column): step + 1 for step, column in enumerate(forward.order)}
    exhibits.table(
        "Kolmogorov-Smirnov scores and forward selection",
        {"Feature": "text", "KS": "number", "Added at step": "count"},
        [(best.names[n], score, added.get(n)) for n, score in enumerate(distances(best))],
        f"BIC stops after step {forward.size('BIC')}, and AIC after step {forward.size('AIC')}.",
    )
    sizes = np.arange(1, len(forward.order) + 1)
    for names in (("AIC", "BIC"), ("Adjusted R²",), ("Cp",)) if len(sizes) else ():
        stops = {name: forward.size(name) for name in names}
        exhibits.curves(
            f"Forward selection: {' and '.join(names)}",
            ("Features", "count"),
            (" or ".join(names), "number"),
            {name: (sizes, forward.criteria[name]) for name in names},
            marks={name: (at, forward.criteria[name][at - 1]) for name, at in stops.items()},
        )
