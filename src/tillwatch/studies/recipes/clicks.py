"""The recipe of the post "TalkingData AdTracking Fraud Detection": counts over short windows,
category tables, two rounds of selection, and five models.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tillwatch.featurize.catalogue import plan_for
from tillwatch.featurize.keys import keys_of
from tillwatch.featurize.words import unique_names
from tillwatch.learn.methods import Method
from tillwatch.learn.names import NONE
from tillwatch.spec import Spec
from tillwatch.studies.examples import Examples
from tillwatch.studies.recipes import blocklists
from tillwatch.studies.recipes import clicks_exhibits as show
from tillwatch.studies.recipes.cleaners import COMMON_PER_RARE
from tillwatch.studies.recipes.experiment import Experiment
from tillwatch.studies.recipes.frame import Frame
from tillwatch.studies.recipes.grid import Grid
from tillwatch.studies.recipes.study import Study, columns_of
from tillwatch.windows import FRAUD, GOOD, UNKNOWN
from tillwatch.windows.terms import Floats

WINDOWS = ("1s", "3s", "10s", "30s", "60s")
STEPS = (
    "warm-up minute",
    "constant columns",
    "category tables",
    "filling",
    "Kolmogorov-Smirnov top 30",
    "down-sampling",
    "sample",
)
CRITERIA = ("BIC", "AIC")
TREES = (25, 50, 100)
GRIDS: dict[str, Grid] = {
    "linear": {},
    "logistic": {"C": (100,)},
    "tree": {"max_depth": (3,)},
    "forest": {"n_estimators": TREES, "min_samples_leaf": (3, 10)},
    "boosting": {"n_estimators": TREES, "max_depth": (2, 4)},
}
MOST_ACTORS, MOST_GROUPS = 3, 4


def follow(study: Study) -> None:
    parts, exhibits, frame = study.parts, study.exhibits, inputs(study)
    study.stage("Selecting features")
    shortlisted = Experiment.of(frame, STEPS, parts.fitted, parts.judged)
    runs: show.Runs = {}
    for criterion in CRITERIA:
        if runs and (late := study.lateness):
            study.contest.skip(f"Every model with the features of {criterion}", late)
            continue
        note = study.stage(f"Tuning with the features of {criterion}")
        experiment = shortlisted.then([f"forward selection by {criterion}", "standard scaling"])
        outcomes, reasons = experiment.run(NONE, GRIDS, accuracy, note)
        runs[criterion] = experiment, outcomes
        for learner, one in outcomes.items():
            method = Method(learner, "downsample")
            study.enter(method, one.opinions, one.seconds, show.title(learner, criterion))
        for learner, reason in reasons.items():
            study.contest.skip(show.title(learner, criterion), reason)

    is_fraud_rare = frame.fraud[parts.fitted].mean() <= 0.5
    good = "install" if study.spec.domain == "clicks" else "good event"
    target = show.Target("fraud" if is_fraud_rare else good, bool(is_fraud_rare))
    experiment, outcomes = runs[CRITERIA[0]]
    exhibits.section = "The publication's measures"
    show.measures(exhibits, target, runs, study.default.scores)
    show.importance(exhibits, experiment.prepared.training, outcomes)
    if "tree" in outcomes:
        show.tree(exhibits, target, experiment.prepared, outcomes["tree"])
    exhibits.section = "Block lists"
    _block(study, good)
    exhibits.section = "How the recipe ran"
    exhibits.steps(experiment.prepared.steps, "Each fold takes these steps anew.")
    show.selection(exhibits, shortlisted.prepared)


def inputs(study: Study) -> Frame:
    timeline = study.timeline
    columns = study.categories("ip", "entity", "category", "country")
    for column, values in study.features(lambda feature: feature.kind == "signal").items():
        columns[replace(column, is_category=column.name == "hour_of_day")] = values
    if timeline.is_timed and (names := list(window_counts(study.spec))):
        plan = plan_for(timeline.spec, timeline.extent, names)
        counts = columns_of(plan, Examples.of(plan, timeline, study.progress).matrix, bool)
        columns |= {column: np.nan_to_num(values) for column, values in counts.items()}
    else:
        lacking = "no column links clicks" if timeline.is_timed else "there is no time column"
        study.contest.skip("Time-window counts", lacking)
    return study.frame(columns)


def window_counts(spec: Spec) -> Iterator[str]:
    """How often each key appeared, and how many different others came with an IP or a device."""
    own, first = set(unique_names(spec.columns).values()), blocklists.listable(spec)
    keys = {name: key.kind for name, key in keys_of(spec).items() if name in own}
    actors = sorted((n for n in keys if keys[n] == "actor"), key=lambda name: name not in first)
    actors, groups = actors[:MOST_ACTORS], [n for n in keys if keys[n] == "group"][:MOST_GROUPS]
    measures = [f"{key}_count" for key in actors + groups]
    measures += [f"{actor}_{group}_count" for actor in actors[:1] for group in groups]
    measures += [f"{a}_distinct_{other}" for a in actors for other in actors + groups if other != a]
    return (f"{measure}_{window}" for measure in measures for window in WINDOWS)


def accuracy(rows: Frame, opinions: Floats) -> float:
    """As if the checked rows were down-sampled too. Else never finding the rare class would win."""
    right, rare = (opinions > 0) == rows.fraud, rows.rare
    common = min((~rare).sum() / rare.sum(), COMMON_PER_RARE)
    return float((right[rare].mean() + common * right[~rare].mean()) / (1 + common))


def _block(study: Study, good: str) -> None:
    """The lists come from all mature clicks. Those of the earlier ones are tried on the later."""
    source, examples, parts = study.timeline.whole, study.examples, study.parts
    if not (keys := blocklists.listable(study.spec)):
        study.contest.skip("Block lists", "no column holds IP addresses or the ids of devices")
        study.exports["block_lists"] = []
        return
    study.stage("Making block lists")
    truth = source.truth(examples.origin.census.mature_until)
    fitted, judged = examples.events[parts.fitted], examples.events[parts.judged]
    if judged[0] > fitted[-1]:
        numbers = np.arange(len(source))
        is_earlier, is_later = numbers <= fitted[-1], numbers >= judged[0]
        known = source.knowledge.truth(int(source.time[judged[0]]))
    else:  # a random split, which only the sample has
        is_earlier, is_later = (np.isin(np.arange(len(source)), own) for own in (fitted, judged))
        known = truth
    earlier = np.where(is_earlier, known, UNKNOWN).astype(np.uint8)
    lists, rows = [], []
    for key, column in keys.items():
        clicks = blocklists.clicks_of(source, key)
        entries = blocklists.evidence(clicks, truth, source.knowledge.truth())
        trial = blocklists.evidence(clicks, earlier, earlier)["value"]
        stopped = truth[
            clicks["value"].is_in(trial.implode()).fill_null(False).to_numpy() & is_later
        ]
        lists.append(blocklists.as_list(key, entries, source))
        effect = len(trial), (stopped == FRAUD).sum(), (stopped == GOOD).sum()
        rows.append((column, len(entries), entries["clicks"].sum(), *effect))
    study.exports["block_lists"] = lists
    show.lists(study.exhibits, good, rows)
