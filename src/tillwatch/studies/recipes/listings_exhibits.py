"""The tables and charts of the listings study."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.stats import rankdata

from tillwatch.learn.learners import LEARNERS
from tillwatch.learn.lessons import CannotRun, thinned
from tillwatch.learn.methods import Method
from tillwatch.learn.names import LEARNER_TITLES, NONE, RESAMPLER_TITLES
from tillwatch.learn.walks import sampled_shapley
from tillwatch.studies.examples import Flags
from tillwatch.studies.recipes.encoders import typical
from tillwatch.studies.recipes.exhibits import Exhibits
from tillwatch.studies.recipes.experiment import Experiment, Outcome
from tillwatch.studies.recipes.frame import Column, Frame
from tillwatch.studies.recipes.grid import Trained, resampled
from tillwatch.studies.recipes.measures import classification
from tillwatch.studies.recipes.selectors import LEAKING_POWER, predictive_power
from tillwatch.studies.recipes.steps import Prepared
from tillwatch.windows.terms import Floats, Singles

Figures = Mapping[Method, Mapping[str, float]]

MEASURES = dict.fromkeys(("Accuracy", "Precision", "Recall", "F1"), "share") | {"AUC": "number"}
EXPLAINED, TOP = 60, 10
# By how the words of a column's name begin. The first that fits wins, and the rest is product.
GROUPS = {
    "delivery": "ship|deliver|pickup|postage|freight|courier|dispatch",
    "interaction": "buyer|bid|repl|respon|messag|chat|view|offer|inquir|group|bsg",
    "user": "seller|user|account|member|merchant|vendor|age|rating|review|e_?mail|phone|name",
}


def measures(exhibits: Exhibits, later: str, on_holdout: Figures, on_later: Figures) -> None:
    notes = {
        later: (on_later, "Nothing was fitted or chosen on these."),
        "the 20% holdout": (
            on_holdout,
            "Drawn at random from the training rows, so it shares their sellers, which flatters.",
        ),
    }
    for name, (figures, note) in notes.items():
        exhibits.table(
            f"Measures on {name}",
            {"Method": "text"} | MEASURES,
            [(method.title, *own.values()) for method, own in figures.items()],
            f"{note} An event is flagged where its model says fraud is the likelier, whatever "
            "the amount; the leaderboard decides by money instead. The default is fitted without "
            "the holdout here, as the others are.",
        )


def gains(exhibits: Exhibits, later: str, figures: Figures) -> None:
    def gain(method: Method, measure: str) -> float:
        return figures[method][measure] - figures[Method(method.learner)][measure]

    paired = [one for one in figures if one.resampler != NONE and Method(one.learner) in figures]
    by_resampler: dict[str, list[Method]] = {}
    for method in paired:
        by_resampler.setdefault(RESAMPLER_TITLES[method.resampler], []).append(method)
    if not paired:
        return
    kinds = ("Accuracy", "Recall", "F1", "AUC")
    exhibits.table(
        f"What each resampler gains on {later}",
        {"Resampler": "text"} | {kind: MEASURES[kind] for kind in kinds},
        [
            (title, *(np.mean([gain(method, kind) for method in own]) for kind in kinds))
            for title, own in by_resampler.items()
        ],
        "The mean over the classifiers of the change from no resampling. More recall with no more "
        "AUC is only a lower cut-off.",
        headline=True,
    )
    cells = {(one.learner, RESAMPLER_TITLES[one.resampler]): gain(one, "Recall") for one in paired}
    exhibits.table(
        "Recall gained by each classifier",
        {"Classifier": "text"} | dict.fromkeys(by_resampler, "share"),
        [
            (LEARNER_TITLES[learner], *(cells.get((learner, title)) for title in by_resampler))
            for learner in dict.fromkeys(method.learner for method in paired)
        ],
    )


def shap(exhibits: Exhibits, experiment: Experiment, outcome: Outcome, judged: Flags) -> None:
    """Of the columns as they were before encoding, so that a category is one feature."""
    rows, prepared = experiment.frame[judged], experiment.prepared
    rows = rows[thinned(rows.fraud, EXPLAINED)]

    def opinions(values: Singles) -> Floats:
        return outcome.trained.opinions(prepared.rewrite(rows.holding(rows.columns, values)).values)

    added = sampled_shapley(opinions, typical(prepared.steps[0].before), rows.values)
    importance = np.abs(added).mean(axis=0)
    top = [place for place in np.argsort(-importance)[:TOP] if importance[place] > 0]
    ranks = (rankdata(rows.values, axis=0, nan_policy="omit") - 1) / (len(rows) - 1)
    ranks[:, rows.categories] = np.nan
    if not top:
        return
    exhibits.add(
        "shap",
        "SHAP values",
        f"Of {len(rows)} judged events, {rows.fraud.sum()} of them fraud, beside a typical one. "
        "This is the single learner with the best F2 on the holdout.",
        features=[
            {"name": rows.names[n], "values": ranks[:, n], "contributions": added[:, n]}
            for n in top
        ],
    )
    names = [rows.names[place] for place in top]
    title, note = "The most important features", "The mean size of their SHAP values."
    exhibits.add("bars", title, note, names=names, values=importance[top], format="number")


def groups_of(columns: Sequence[Column], seller: str | None) -> list[str]:
    def group(column: Column) -> str:
        named = (g for g, words in GROUPS.items() if re.search(f"(^|_)({words})", column.name))
        return "user" if seller in column.sources else next(named, "product")

    return [group(column) for column in columns]


def ablation(
    exhibits: Exhibits,
    experiment: Experiment,
    steps: Sequence[str],
    training: Flags,
    judged: Flags,
    method: Method,
    outcomes: Mapping[Method, Outcome],
    groups: Sequence[str],
) -> None:
    frame, outcome = experiment.frame, outcomes[method]

    def without(group: str) -> Sequence[float | None]:
        kept = [place for place, own in enumerate(groups) if own != group]
        if not 0 < len(kept) < len(groups):
            return [None] * len(MEASURES)
        rest = frame.keeping(kept)
        prepared = Prepared(rest[training]).then(steps)
        model = LEARNERS[method.learner].estimator(**outcome.tuned.settings)
        try:
            rows, fraud = resampled(prepared.training, method.resampler)
            trained = Trained.on(rows, fraud, method.learner, model)
            opinions = trained.opinions(prepared.rewrite(rest[judged]).values)
        except CannotRun:
            return [None] * len(MEASURES)
        return [*classification(rest[judged], opinions).values()]

    whole = classification(frame[judged], outcome.opinions[judged]).values()
    exhibits.table(
        "Ablation by group",
        {"Left out": "text", "Features left out": "count"} | MEASURES,
        [
            ("nothing", 0, *whole),
            *((group, groups.count(group), *without(group)) for group in ("product", *GROUPS)),
        ],
        "Fitted again with the same settings, and measured on the judged events. A row is empty "
        "where the file has no such feature, or no other.",
    )
    exhibits.table(
        "The features in each group",
        {"Group": "text", "Features": "text"},
        [
            (
                group,
                ", ".join(n for n, own in zip(frame.names, groups, strict=True) if own == group),
            )
            for group in dict.fromkeys(groups)
        ],
        "A feature's group is told from its name.",
    )


def leaks(exhibits: Exhibits, training: Frame) -> None:
    powers = predictive_power(training)
    exhibits.table(
        "Predictive power of single columns",
        {"Column": "text", "Power": "number", "Verdict": "text"},
        [
            (training.names[n], powers[n], "kept" if powers[n] < LEAKING_POWER else "a likely leak")
            for n in np.argsort(-powers, kind="stable")[:TOP]
        ],
        f"0 is guessing and 1 is perfect. From {LEAKING_POWER} on, the recipe drops the column. "
        "The default still uses it: if it was written after the verdict, ignore it in the spec.",
    )


def settings(exhibits: Exhibits, outcomes: Mapping[Method, Outcome], folds: int) -> None:
    exhibits.table(
        "What the grid search chose",
        {"Method": "text", "Settings": "text", "Recall in the folds": "share"},
        [(method.title, one.settings, one.tuned.score) for method, one in outcomes.items()],
        f"For recall, in {folds} stratified folds, drawn twice.",
    )
