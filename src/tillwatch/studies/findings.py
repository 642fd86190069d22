"""What training found, as the plain data of the model's report."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from tillwatch.featurize.plan import Plan
from tillwatch.featurize.sentences import EVENT_NOUNS
from tillwatch.featurize.words import moment
from tillwatch.hashing import MISSING
from tillwatch.policy.book import RuleBook
from tillwatch.policy.costs import Policy
from tillwatch.policy.rules import Rules
from tillwatch.spec import Spec, microseconds
from tillwatch.studies.culprits import buyer_key, usual_key
from tillwatch.studies.examples import Examples, Flags
from tillwatch.studies.explanations import explanations
from tillwatch.studies.figures import Judged
from tillwatch.studies.fitting import Calibrated
from tillwatch.studies.hindsight import Hindsight, Matches
from tillwatch.studies.splits import Split
from tillwatch.windows import Chunk
from tillwatch.windows.terms import Floats, Ints

DAY = microseconds("1d")
# A refunded order is not among them: its goods may well have left.
STOPPED_TODAY = ["declined", "failed", "cancelled"]


def of_training(examples: Examples, found: Calibrated, book: RuleBook) -> dict[str, Any]:
    """`examples` have the features that the book's rules name."""
    census, rows = examples.origin.census, found.parts.judged
    buyers = buyers_of(examples.plan.spec, examples.table, examples.origin.secret)
    judged = judged_of(examples, rows, found.trial.scores[rows], found.trial.policy, buyers)
    return {
        "events": census.events,
        "trained_on": census.frauds + census.goods,
        "frauds": census.frauds,
        "features_built": len(examples.plan.features),
        "features_used": len(found.plan.features),
        "judged": in_detail(examples, found.parts, judged, book),
        **explanations(examples, buyers, found.plan, found.scorer, found.policy, found.matrix),
        "assumed": examples.origin.assumed,
        "left_out": examples.origin.left_out,
    }


def in_detail(
    examples: Examples, parts: Split, by_the_model: Judged, book: RuleBook | None = None
) -> dict[str, Any]:
    """The figures of a split's judged examples, rules included, with their curves and segments."""
    spec, rows, book = examples.plan.spec, parts.judged, book or RuleBook()
    table = examples.table.filter(rows)
    ruling = Rules(book, examples.plan, examples.origin.secret).apply(
        Chunk(examples.time[rows], {}, {}, examples.knowledge.verdicts[rows]),
        None,
        table,
        examples.features(rows)[:, rows] if book.in_force else examples.matrix[:0, rows],
        by_the_model.scores,
        by_the_model.actions,
    )
    judged = replace(by_the_model, decided=ruling.actions)
    hindsight = Hindsight(spec, table, judged, by_the_model.actions, Matches.of(book, ruling))
    return figures_of(examples, parts, judged) | hindsight.details(usual_key(spec))


def judged_of(
    examples: Examples, rows: Flags, scores: Floats, policy: Policy, buyers: Ints | None = None
) -> Judged:
    """`scores` are those of these rows."""
    spec = examples.plan.spec
    if buyers is None:
        buyers = buyers_of(spec, examples.table, examples.origin.secret)
    return Judged(
        policy,
        scores,
        examples.amounts[rows],
        examples.fraud[rows],
        examples.weights[rows],
        np.unique(buyers[rows], return_inverse=True)[1],
        first_frauds(buyers, examples.fraud)[rows],
        went_through(spec, examples.table)[rows],
    )


def figures_of(examples: Examples, parts: Split, judged: Judged) -> dict[str, Any]:
    """The figures of a split's judged examples, and the terms that they rest on."""
    time = examples.time[parts.judged]
    is_later = examples.plan.timing and time[0] > examples.time[parts.fitted][-1]
    span = (int(time[0]), int(time[-1])) if is_later else None
    return figures_over(examples.plan, judged, span) | {"optimistic": parts.optimistic}


def figures_over(plan: Plan, judged: Judged, span: tuple[int, int] | None) -> dict[str, Any]:
    spec, policy, buyer = plan.spec, judged.policy, buyer_key(plan.spec)
    figures = judged.figures()
    if not (buyer and plan.timing):
        figures["recall_on_first_fraud"] = None
    days = (span[1] - span[0]) / DAY if span else None
    return figures | {
        "period": span and [moment(span[0]), moment(span[1])],
        "days": days,
        "reviews_a_day": figures["reviewed"] / days if days else None,
        "resampled_by": buyer and buyer.column,
        "event": EVENT_NOUNS.get(spec.domain or "", "event"),
        "currency": spec.currency.base,
        "event_value": None if spec.column("amount") else policy.usual_amount,
        "has_outcomes": spec.column("outcome") is not None,
        "silence_is_unknown": spec.labels.unreported == "unknown",
        "margin": policy.margin,
        "chargeback_fee": policy.chargeback_fee,
        "review_cost": policy.review_cost,
        "review_share": policy.review_share,
        "review_accuracy": policy.review_accuracy,
    }


def buyers_of(spec: Spec, table: pl.DataFrame, secret: bytes) -> Ints:
    """For each event, the first event of its buyer."""
    own, key = np.arange(len(table)), buyer_key(spec)
    if key is None:
        return own
    hashes = key.hashes(table, secret)
    _, first, buyer = np.unique(hashes, return_index=True, return_inverse=True)
    return np.where(hashes == MISSING, own, first[buyer])


def first_frauds(buyers: Ints, fraud: Flags) -> Flags:
    is_first = np.zeros(len(fraud), bool)
    is_first[np.flatnonzero(fraud)[np.unique(buyers[fraud], return_index=True)[1]]] = True
    return is_first


def went_through(spec: Spec, table: pl.DataFrame) -> Flags:
    """Which events today's controls did not stop."""
    if (column := spec.column("outcome")) is None or column not in table:
        return np.ones(len(table), bool)
    return ~table[column].is_in(STOPPED_TODAY).fill_null(False).to_numpy()
