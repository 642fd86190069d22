"""The events that a check looks at, from the store or from files."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from sqlalchemy import Connection

from tillwatch.featurize.source import amounts_of
from tillwatch.featurize.timeline import Timeline
from tillwatch.ingest.times import DAY
from tillwatch.live import standing
from tillwatch.live.layout import matrix_of
from tillwatch.live.messages import OWN, TIMEOUT, VERDICT
from tillwatch.live.reader import Reader
from tillwatch.live.rescoring import rescored
from tillwatch.model import Model
from tillwatch.policy.costs import DECISIONS, Actions
from tillwatch.progress import Progress
from tillwatch.store import frames, log
from tillwatch.studies.baseline import Sample
from tillwatch.studies.examples import Flags
from tillwatch.windows import FRAUD, GOOD, UNKNOWN
from tillwatch.windows.terms import Floats, Ints, Marks

# Drift is judged on whole days: as few as hold this many events, but no more than four weeks
# unless they hold very few.
WANTED_EVENTS, FEWEST_EVENTS, FEWEST_DAYS, MOST_DAYS = 2000, 200, 2, 28
MOST_SAMPLED, MOST_LATEST, MOST_LOGGED = 20_000, 100_000, 5_000_000


@dataclass(frozen=True)
class Decided:
    """Every event that was decided, in order of time."""

    time: Ints
    scores: Floats
    actions: Actions
    truth: Marks  # once it is mature
    is_own: Flags  # decided by this model, not an earlier one
    is_censored: Flags  # turned away by us, and never labelled
    weights: Floats  # how many declines it stands for, if it was let through; or else 0
    has_labels: bool


@dataclass(frozen=True)
class Traffic:
    decided: Decided
    seen: Ints  # the time of every event that went into the windows
    recent: Sample  # of this model's events in the window for drift
    latest: pl.DataFrame  # the fields of the latest events, none left out
    latest_time: Ints
    bursts_since: int

    @classmethod
    def of_files(cls, model: Model, timeline: Timeline, notes: list[str], tell: Progress) -> Self:
        last, total = timeline.recent, timeline.extent.events
        chosen = _recent(last.time, timeline.is_timed)
        wanted, found = chosen + total - len(last), []
        time, actions = np.empty(total, np.int64), np.empty(total, np.uint8)
        truth, scores = np.empty(total, np.uint8), np.empty(total)
        has_labels, labelled = False, None
        for batch in rescored(model, timeline, notes):
            part, own = batch.part, batch.part.first + batch.events
            tell("Scoring", int(own[0]) / total)
            if part is not labelled:
                labelled, rows = part, slice(part.first, part.first + len(part))
                time[rows], truth[rows] = part.time, part.knowledge.truth()
                has_labels |= bool(len(part.events.labels))
            amounts = amounts_of(model.spec, part.table(batch.events))
            scores[own], actions[own] = batch.scores, model.policy.decide(batch.scores, amounts)
            is_wanted = np.isin(own, wanted)
            found.append((own[is_wanted], batch.matrix[:, is_wanted]))
        numbers, matrices = zip(*found, strict=True)
        matrix = np.concatenate(matrices, axis=1)[:, np.argsort(np.concatenate(numbers))]
        everyone = np.ones(total, bool)
        return cls(
            Decided(time, scores, actions, truth, everyone, ~everyone, np.zeros(total), has_labels),
            time,
            Sample(last.time[chosen], last.table(chosen), matrix, scores[wanted]),
            last.table(slice(len(last))),
            last.time,
            int(last.time[0]),
        )

    @classmethod
    def of_store(cls, model: Model, connection: Connection) -> Self | None:
        """None before the first decision."""
        start = max(0, log.ends(connection)[0] - MOST_LOGGED)
        events = frames.events(connection, start)
        served = events.drop_nulls("decision").sort("time", maintain_order=True)
        if not len(served):
            return None
        decided = _decided(model, standing.of(served, frames.reports(connection, start)))
        reader, numbers = Reader(model.spec, model.secret.key), served["number"].to_numpy()
        own = numbers[decided.is_own]
        chosen = own[_recent(decided.time[decided.is_own], is_timed=True)]
        today = len(numbers) - int(np.searchsorted(decided.time, decided.time[-1] - DAY))
        latest = numbers[-min(max(today, WANTED_EVENTS), MOST_LATEST) :]
        rows = log.events_by_number(connection, np.union1d(chosen, latest).tolist())
        sampled, newest = (
            [rows[n] for n in part.tolist() if rows[n].fields] for part in (chosen, latest)
        )

        def times(events: log.Rows) -> Ints:
            return np.array([row.time for row in events], np.int64)

        matrix, table = matrix_of(connection, sampled, model.plan.names), reader.stored_table
        recent = Sample(
            times(sampled), table(sampled), matrix, np.array([r.score for r in sampled])
        )
        seen = events["time"].sort().to_numpy()
        return cls(decided, seen, recent, table(newest), times(newest), int(decided.time[-1]) - DAY)


def window_start(time: Ints) -> int:
    """The first of these events in the window for drift."""
    if not len(time):
        return 0

    def days_holding(events: int) -> int:
        return int(time[-1] - time[max(0, len(time) - events)]) // DAY + 1

    days = max(
        FEWEST_DAYS, min(days_holding(WANTED_EVENTS), MOST_DAYS), days_holding(FEWEST_EVENTS)
    )
    return int(np.searchsorted(time, time[-1] - days * DAY, "right"))


def _recent(time: Ints, is_timed: bool) -> Ints:
    start = window_start(time) if is_timed else 0
    size = min(len(time) - start, MOST_SAMPLED)
    return start + np.sort(np.random.default_rng(0).choice(len(time) - start, size, replace=False))


def _decided(model: Model, events: pl.DataFrame) -> Decided:
    label, c = pl.col("label"), pl.col
    is_stopped = (c("outcome") != "paid").fill_null(False)
    is_good = (label == "good").fill_null(model.spec.labels.unreported == "good") & ~is_stopped
    by_us = c("source").is_in([OWN, VERDICT, TIMEOUT]) | (
        (c("decision") != "approve") & c("outcome").is_in(["declined", "cancelled"])
    )
    passed = c("risked").is_not_null()
    found = events.select(
        time="time",
        scores="score",
        actions=c("decision").replace_strict(DECISIONS, range(3), return_dtype=pl.UInt8),
        truth=pl.when(label == "fraud")
        .then(FRAUD)
        .when(is_good)
        .then(GOOD)
        .otherwise(UNKNOWN)
        .cast(pl.UInt8),
        is_own=c("model") == model.version,
        is_censored=(is_stopped & by_us & label.ne_missing("fraud")).fill_null(False),
        weights=pl.when(passed).then(1 / c("chance")).otherwise(0.0),
    )
    columns = {column.name: column.to_numpy() for column in found}
    return Decided(**columns, has_labels=bool(events["label"].count()))
