"""A backtest, from events to the plain data of its report."""

from dataclasses import asdict, dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tillwatch.errors import InputError
from tillwatch.featurize.keys import Key
from tillwatch.featurize.plan import Plan
from tillwatch.featurize.timeline import Timeline
from tillwatch.featurize.words import moment
from tillwatch.ingest import Events, Spool
from tillwatch.learn.methods import COMMITTEE, Method
from tillwatch.output import AnyPath
from tillwatch.policy.book import RuleBook
from tillwatch.policy.costs import REVIEW
from tillwatch.policy.rules import Rules, features_named
from tillwatch.policy.starters import first_book
from tillwatch.progress import Progress, silent
from tillwatch.spec import microseconds
from tillwatch.studies import culprits, findings
from tillwatch.studies.backtest.periods import Period, fitted, schedule
from tillwatch.studies.backtest.replay import Replay, replayed
from tillwatch.studies.backtest.staleness import staleness
from tillwatch.studies.backtest.watchlist import daily_top, precision_of
from tillwatch.studies.examples import Examples, Flags
from tillwatch.studies.explanations import explanations
from tillwatch.studies.figures import Judged
from tillwatch.studies.hindsight import Hindsight, Matches, columns_of
from tillwatch.studies.train import plan_of
from tillwatch.windows import FRAUD, UNKNOWN


@dataclass(frozen=True)
class Choices:
    every: str | None = None  # how often to retrain
    rules: AnyPath | None = None
    by: str | None = None  # the column of the keys to rank
    top: int | None = None  # how many of them are checked each day
    method: Method = COMMITTEE

    def __post_init__(self) -> None:
        if self.every is not None and not microseconds(self.every):
            raise InputError('a period must be longer than zero, such as "7d".')
        if self.top is not None and self.top < 1:
            raise InputError("the daily list must hold at least one key.")


def backtest(
    events: Events | Spool, secret: bytes, choices: Choices, progress: Progress = silent
) -> dict[str, Any]:
    timeline, spec, method = Timeline(events, secret), events.spec, choices.method
    if not timeline.is_timed:
        raise InputError(
            'a backtest replays events in time, and no column has the role "time". Give one that '
            "role in a spec, or use `tillwatch train`, which judges a plain table."
        )
    key = culprits.key_named(spec, choices.by) if choices.by else culprits.usual_key(spec)
    whole, book = _plan_and_book(timeline, choices.rules)
    examples = Examples.of(whole, timeline, progress)
    every, edges = schedule(examples, choices.every)
    periods: list[Period] = []
    for start, end in pairwise(edges):
        progress("Fitting a model for each period", len(periods) / (len(edges) - 1))
        periods.append(fitted(examples, start, end, method, silent))
    columns = list(dict.fromkeys([*columns_of(spec), *([key.column] if key else [])]))
    replay = replayed(timeline, whole, periods, book, columns, progress)

    progress("Judging", None)
    buyers, last = findings.buyers_of(spec, examples.table, secret), periods[-1]
    plan = whole.only(whole.names[row] for row in last.used)
    matrix = examples.matrix[last.used]
    return {
        "every": every,
        "method": asdict(method) | {"title": method.title},
        **_judgement(examples, replay, periods, book, key, choices.top),
        "staleness": staleness(examples, buyers, periods),
        **explanations(examples, buyers, plan, last.scorer, last.policy, matrix),
        "assumed": examples.origin.assumed + book.describe(),
        "left_out": examples.origin.left_out,
    }


def _plan_and_book(timeline: Timeline, rules: AnyPath | None) -> tuple[Plan, RuleBook]:
    """The plan is the one that `train` learns from, without the features that only rules read."""
    whole = plan_of(timeline.spec, timeline.extent)
    book = first_book(whole, timeline.recent)
    if rules:
        book = book.with_file(Path(rules), timeline.spec, timeline.secret)
        # A mistake in the file shows now, and not after all the fitting.
        Rules(book, whole.tracking(features_named(book.in_force, whole)), timeline.secret)
    return whole, book


def _judgement(
    examples: Examples,
    replay: Replay,
    periods: list[Period],
    book: RuleBook,
    key: Key | None,
    top: int | None,
) -> dict[str, Any]:
    plan = examples.plan
    is_labelled = replay.decisions["truth"].to_numpy() != UNKNOWN
    hindsight = _hindsight(examples, replay, is_labelled, periods, book)
    judged, time = hindsight.judged, replay.decisions["time"].filter(is_labelled).to_numpy()
    figures = findings.figures_over(plan, judged, (periods[0].start, int(time[-1])))
    figures |= hindsight.details(
        key, name_culprits=bool(key and culprits.may_be_named(plan.spec, key))
    )
    # An event without a label fills the review queue, and matches a rule, like any other.
    queued = replay.decisions["action"].to_numpy() == REVIEW
    queued &= findings.went_through(plan.spec, replay.table)
    figures |= {
        "optimistic": None,
        "unlabelled": int(np.count_nonzero(~is_labelled)),
        "reviews_a_day": int(queued.sum()) * findings.DAY / (periods[-1].end - periods[0].start),
    }
    for rule in figures["rules"]:
        rule["unlabelled"] = int(
            np.count_nonzero(~is_labelled[replay.matches.get(rule["name"], [])])
        )
    rows = [_of_period(period, judged, period.within(time)) for period in periods]
    # Where most events are waste, as in a click log, every key has some every day.
    if key is None or (top is None and judged.fraud.mean() > 0.5):
        return {"judged": figures, "periods": rows, "top_keys": None}
    keys = key.derive(hindsight.table[key.column])
    scored = {"time": time, "key": keys, "score": judged.scores, "fraud": judged.fraud}
    top, days = daily_top(pl.DataFrame(scored), top)
    for period, row in zip(periods, rows, strict=True):
        own = precision_of(days[period.within(days["time"].to_numpy())])
        row["top_precision"] = own and own["precision"]
    overall = precision_of(days)
    top_keys = overall and overall | {"top": top, "noun": key.noun}
    return {"judged": figures, "periods": rows, "top_keys": top_keys}


def _hindsight(
    examples: Examples, replay: Replay, is_labelled: Flags, periods: list[Period], book: RuleBook
) -> Hindsight:
    table, decisions = replay.table.filter(is_labelled), replay.decisions.filter(is_labelled)
    fraud = decisions["truth"].to_numpy() == FRAUD
    # A buyer's first fraud may lie before the first period.
    earlier = examples.table.filter(examples.fraud & (examples.time < periods[0].start))
    spec, both = examples.plan.spec, pl.concat([earlier.select(table.columns), table])
    buyers = findings.buyers_of(spec, both, examples.origin.secret)
    is_first = findings.first_frauds(buyers, np.r_[np.ones(len(earlier), bool), fraud])
    judged = Judged(
        periods[-1].policy,
        decisions["score"].to_numpy(),
        decisions["worth"].to_numpy(),
        fraud,
        np.ones(len(fraud)),
        np.unique(buyers[len(earlier) :], return_inverse=True)[1],
        is_first[len(earlier) :],
        findings.went_through(spec, table),
        decisions["action"].to_numpy(),
    )
    numbers = is_labelled.cumsum() - 1
    matched = {name: numbers[own[is_labelled[own]]] for name, own in replay.matches.items()}
    by_the_model = decisions["by_the_model"].to_numpy()
    return Hindsight(spec, table, judged, by_the_model, Matches(book, matched))


def _of_period(period: Period, judged: Judged, rows: slice) -> dict[str, Any]:
    figures = judged[rows].figures()
    shown = ["events", "frauds", "fraud_loss", "money_saved", "precision", "recall"]
    shown += ["average_precision", "auc", "reviewed", "declined", "good_declined"]
    return {
        "period": [moment(period.start), moment(period.end - 1)],
        "trained_on": period.trained_on,
        "trained_on_frauds": period.trained_on_frauds,
        **{name: figures[name] for name in shown},
        "top_precision": None,
    }
