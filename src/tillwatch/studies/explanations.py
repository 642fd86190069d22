"""What a scorer goes by: the features that weigh most, their bands, and a few events explained."""

from dataclasses import asdict
from typing import Any

import numpy as np

from tillwatch.featurize.plan import Feature, Plan
from tillwatch.featurize.sentences import sentence
from tillwatch.identity.bands import fraud_by_match_band
from tillwatch.learn.calibration import probability
from tillwatch.learn.scorers import Scorer
from tillwatch.model.reasons import SEPARATOR, Reasons
from tillwatch.policy.costs import APPROVE, DECISIONS, DECLINE, REVIEW, Policy
from tillwatch.studies.bands import banded
from tillwatch.studies.curves import rounded
from tillwatch.studies.discretion import masked, undated
from tillwatch.studies.examples import Examples
from tillwatch.windows.terms import Floats, Ints, Matrix

EXPLAINED_OF_A_CLASS, TOP_FEATURES, DOTS, BANDED_FEATURES = 200, 10, 80, 5
CANDIDATES_OF_A_CLASS = 1000
# The decision and the truth of the examples shown, mistakes among them.
CASES = [(action, fraud) for fraud in (True, False) for action in (DECLINE, REVIEW, APPROVE)]


def explanations(
    examples: Examples, buyers: Ints, plan: Plan, scorer: Scorer, policy: Policy, matrix: Matrix
) -> dict[str, Any]:
    """`matrix` has the features of `plan`, for every example."""
    rows = _of_each_class(examples, EXPLAINED_OF_A_CLASS)
    added = scorer.contributions(matrix[:, rows])
    weight = np.abs(added).sum(axis=1)
    top = [row for row in np.argsort(-weight, kind="stable")[:TOP_FEATURES] if weight[row]]
    telling = rows[added[top].argmax(axis=1)] if top else rows[:0]
    cases, scores = _cases(examples, scorer, policy, matrix)
    table = examples.table.select(sorted(plan.columns))
    shown = masked(plan.spec, table, buyers, np.r_[cases, telling])

    amounts = examples.amounts[cases]
    actions = policy.decide(scores, amounts)
    told = Reasons(plan, scorer).tell(
        matrix[:, cases], shown, actions != APPROVE, np.arange(len(cases))
    )
    dots = np.linspace(0, len(rows) - 1, min(DOTS, len(rows))).astype(int)
    return {
        "top_features": {plan.names[row]: float(weight[row] / weight.sum()) for row in top},
        "shap": [
            {
                "name": plan.names[row],
                "as_in": undated(sentence(plan, plan.features[row])(float(matrix[row, at]), event)),
                "values": rounded(_standing(matrix[row, rows])[dots], 2),
                "contributions": rounded(added[row, dots], 2),
            }
            for row, at, event in zip(top, telling, shown[len(cases) :].to_dicts(), strict=True)
        ],
        "signal_bands": {
            plan.names[row]: _bands(examples, plan.features[row], matrix[row])
            for row in top[:BANDED_FEATURES]
        },
        "match_bands": _match_bands(examples),
        "examples": [
            {
                "decision": DECISIONS[action],
                "fraud": bool(examples.fraud[at]),
                "score": float(score),
                "amount": amount,
                "reasons": undated(reasons).split(SEPARATOR),
            }
            for at, action, score, amount, reasons in zip(
                cases, actions, scores, rounded(amounts, 9), told, strict=True
            )
        ],
    }


def _of_each_class(examples: Examples, most: int) -> Ints:
    classes = [np.flatnonzero(examples.fraud == fraud) for fraud in (True, False)]
    return np.concatenate([own[:: 1 + len(own) // most] for own in classes])


def _cases(
    examples: Examples, scorer: Scorer, policy: Policy, matrix: Matrix
) -> tuple[Ints, Floats]:
    """Of each case that occurs, the example with the middle score: a typical one, not the best."""
    rows = _of_each_class(examples, CANDIDATES_OF_A_CLASS)
    scores = probability(scorer.log_odds(matrix[:, rows]))
    actions, order = policy.decide(scores, examples.amounts[rows]), scores.argsort(kind="stable")
    chosen = []
    for action, fraud in CASES:
        alike = order[(actions[order] == action) & (examples.fraud[rows[order]] == fraud)]
        chosen += alike[len(alike) // 2 :][:1].tolist()
    return rows[chosen], scores[chosen]


def _standing(values: Floats) -> Floats:
    """0 for the least value and 1 for the greatest, by rank."""
    known = np.sort(values[~np.isnan(values)])
    ranks = sum(np.searchsorted(known, values, side) for side in ("left", "right"))
    ranks = np.where(np.isnan(values), np.nan, ranks)
    if len(known) == 0 or known[0] == known[-1]:
        return np.where(np.isnan(values), np.nan, 0.5)
    return np.asarray((ranks - np.nanmin(ranks)) / (np.nanmax(ranks) - np.nanmin(ranks)))


def _bands(examples: Examples, feature: Feature, values: Floats) -> list[dict[str, Any]]:
    """Both classes weigh alike in choosing the edges, or fraud would all fall in one band."""
    fraud, weights = examples.fraud, examples.weights
    seconds = feature.kind.startswith("seconds_") + 86_400 * feature.name.endswith("_age_days")
    alike = weights / np.bincount(fraud, weights, 2)[fraud.astype(int)]
    names, band = banded(values, alike, seconds)
    events, frauds = (np.bincount(band, w, len(names)) for w in (weights, weights * fraud))
    return [
        {"band": name, "events": round(events[at]), "fraud_rate": float(frauds[at] / events[at])}
        for at, name in enumerate(names)
        if events[at]
    ]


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
