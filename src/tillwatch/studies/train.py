"""Training: judge a model on a later period, then fit one on every mature event."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any

from tillwatch.errors import InputError
from tillwatch.featurize.catalogue import plan_for
from tillwatch.featurize.groups import Groups
from tillwatch.featurize.plan import Plan
from tillwatch.featurize.timeline import Timeline
from tillwatch.identity.mashing import GibberishModel
from tillwatch.ingest import Events, Extent
from tillwatch.ingest.spool import Spool
from tillwatch.learn.methods import COMMITTEE, Method
from tillwatch.learn.scorers import Scorer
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
from tillwatch.studies.baseline import baseline_of
from tillwatch.studies.examples import Examples
from tillwatch.studies.fitting import Trial, calibrated


@dataclass(frozen=True)
class Fitted:
    plan: Plan  # with only the features that the scorer reads
    scorer: Scorer
    policy: Policy
    report: dict[str, Any]
    trial: Trial


def train(
    events: Events | Spool,
    secret: Secret,
    gibberish: GibberishModel | None = None,
    progress: Progress = silent,
    method: Method = COMMITTEE,
    *,
    examples_of: Callable[[Plan, Timeline, Progress], Examples] = Examples.of,
    history_of: Callable[[Plan, Timeline, Progress], History] = History.of,
) -> Model:
    """`examples_of` and `history_of` pass over every event, so a cluster brings its own."""
    timeline = Timeline(events, secret.key)
    whole = plan_of(timeline.spec, timeline.extent, gibberish)
    book = first_book(whole, timeline.recent)
    examples = examples_of(whole.tracking(features_named(book.in_force, whole)), timeline, progress)
    fitted = fit(examples, progress, method, book, len(whole.features))
    return assembled(
        fitted, examples, book, secret, lambda plan: history_of(plan, timeline, progress)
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
    model = Model(plan, fitted.scorer, fitted.policy, past, secret, report, book, spare)
    return replace(model, baseline=baseline_of(model, examples, fitted.trial))


def fit(
    examples: Examples,
    progress: Progress = silent,
    method: Method = COMMITTEE,
    book: RuleBook | None = None,
    features: int | None = None,
) -> Fitted:
    """The report's figures include the book's rules, whose features the examples must have.

    Only the first `features` are learnt from: those of rules may count our own declines.
    """
    plan = replace(examples.plan, features=examples.plan.features[:features])
    own = replace(examples, plan=plan, matrix=examples.matrix[:features])
    found = calibrated(own, method, progress)
    report = findings.of_training(examples, found, book or RuleBook())
    report["method"] = asdict(method) | {"title": method.title, "adapted": found.adapted}
    return Fitted(found.plan, found.scorer, found.policy, report, found.trial)


def plan_of(spec: Spec, extent: Extent, gibberish: GibberishModel | None = None) -> Plan:
    plan = plan_for(spec, extent)
    if not plan.features:
        raise InputError(
            "no column can be a feature: each is an id, a label or ignored. Export more columns, "
            "or give some a role in a spec (`tillwatch init` writes one)."
        )
    return replace(plan, gibberish=gibberish)
