"""What training found, as the plain data of the model's report."""

from dataclasses import asdict
from typing import Any

import numpy as np

from tillwatch.featurize.keys import keys_of
from tillwatch.featurize.plan import Plan
from tillwatch.featurize.words import moment
from tillwatch.hashing import MISSING, hash_keys
from tillwatch.identity.bands import fraud_by_match_band
from tillwatch.learn.shapley import Explainer
from tillwatch.learn.trees import Floats, Trees
from tillwatch.policy.costs import Policy
from tillwatch.studies.examples import Examples
from tillwatch.studies.figures import Judged
from tillwatch.studies.splits import Split
from tillwatch.windows.terms import Ints, Matrix

# The roles that name one buyer, best first.
BUYERS = ("card", "entity", "email", "ip")
EXPLAINED_OF_A_CLASS, TOP_FEATURES = 500, 10


def of_training(examples: Examples, plan: Plan, trees: Trees, matrix: Matrix) -> dict[str, Any]:
    census = examples.origin.census
    return {
        "events": census.events,
        "trained_on": census.frauds + census.goods,
        "frauds": census.frauds,
        "features_built": len(examples.plan.features),
        "features_used": len(plan.features),
        "top_features": _top_features(examples, plan, trees, matrix),
        "match_bands": _match_bands(examples),
        "assumed": examples.origin.assumed,
        "left_out": examples.origin.left_out,
    }


def of_judging(examples: Examples, parts: Split, scores: Floats, policy: Policy) -> dict[str, Any]:
    rows, fraud = parts.judged, examples.fraud
    column, buyers = _buyers(examples)
    is_first = np.zeros(len(fraud), bool)
    is_first[np.flatnonzero(fraud)[np.unique(buyers[fraud], return_index=True)[1]]] = True
    judged = Judged(
        policy,
        scores,
        examples.amounts[rows],
        fraud[rows],
        examples.weights[rows],
        np.unique(buyers[rows], return_inverse=True)[1],
        is_first[rows],
    )
    time = examples.time[rows]
    is_later = examples.plan.timing and time[0] > examples.time[parts.fitted][-1]
    figures = judged.figures()
    if not (column and examples.plan.timing):
        figures["recall_on_first_fraud"] = None
    return figures | {
        "period": [moment(time[0]), moment(time[-1])] if is_later else None,
        "optimistic": parts.optimistic,
        "resampled_by": column,
        "review_accuracy": policy.review_accuracy,
    }


def _buyers(examples: Examples) -> tuple[str | None, Ints]:
    """The column that names buyers, and for each example the first example of its buyer."""
    spec, own = examples.plan.spec, np.arange(len(examples.events))
    column = next((column for role in BUYERS for column in spec.having(role)), None)
    if column is None:
        return None, own
    key = next(key for key in keys_of(spec).values() if key.column == column)
    values = key.derive(examples.table[column])
    hashes = hash_keys(values, examples.origin.secret)
    _, first, buyer = np.unique(hashes, return_index=True, return_inverse=True)
    return column, np.where(hashes == MISSING, own, first[buyer])


def _top_features(examples: Examples, plan: Plan, trees: Trees, matrix: Matrix) -> dict[str, float]:
    """Each feature's share of the mean absolute SHAP value, over frauds and good events alike."""
    classes = [np.flatnonzero(examples.fraud == fraud) for fraud in (True, False)]
    rows = np.concatenate([c[:: 1 + len(c) // EXPLAINED_OF_A_CLASS] for c in classes])
    weight = np.abs(Explainer(trees).contributions(matrix[:, rows])).sum(axis=1)
    top = np.argsort(-weight, kind="stable")[:TOP_FEATURES]
    return {plan.names[row]: float(weight[row] / weight.sum()) for row in top if weight[row]}


def _match_bands(examples: Examples) -> list[dict[str, Any]]:
    """The fraud rate of the mature events, by how well their name and e-mail address match."""
    spec = examples.plan.spec
    names, emails = set(spec.having("name")), set(spec.having("email"))
    for signal in examples.plan.signals.values():
        if (
            signal.name.endswith("_match")
            and {*signal.columns} & names
            and {*signal.columns} & emails
        ):
            match = signal.compute(examples.table)
            amounts = examples.amounts if spec.column("amount") else None
            bands = fraud_by_match_band(match, examples.fraud, amounts, examples.weights)
            return [asdict(band) for band in bands]
    return []
