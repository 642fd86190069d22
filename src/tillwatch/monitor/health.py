"""One check of a model's health, on files or on its store."""

import msgspec
from sqlalchemy import Connection

from tillwatch.featurize.timeline import Timeline
from tillwatch.featurize.words import moment
from tillwatch.ingest.times import DAY
from tillwatch.model import Model
from tillwatch.monitor.fields import bursts, empty_fields
from tillwatch.monitor.findings import Health
from tillwatch.monitor.performance import check_performance
from tillwatch.monitor.queue import Backlog, check_queue
from tillwatch.monitor.traffic import Traffic
from tillwatch.progress import Progress, silent
from tillwatch.store import cases, settings
from tillwatch.store.clock import now
from tillwatch.store.database import Database
from tillwatch.studies.baseline import Baseline

SETTING = "health"


def of_files(model: Model, timeline: Timeline, progress: Progress = silent) -> Health:
    notes = list(timeline.events.notes)
    traffic = Traffic.of_files(model, timeline, notes, progress)
    return _checked(model, traffic, notes, None)


def of_store(model: Model, database: Database) -> Health:
    with database.frozen() as connection:
        traffic = Traffic.of_store(model, connection)
        backlog = Backlog(cases.waiting(connection)[0], cases.timed_out(connection, now() - DAY))
    if traffic is None:
        return Health(now(), model.version, notes=["The store holds no decision yet."])
    return _checked(model, traffic, [], backlog)


def saved(connection: Connection) -> Health | None:
    """The last check of the store."""
    return msgspec.convert(settings.read(connection, SETTING), Health | None)


def _checked(model: Model, traffic: Traffic, notes: list[str], backlog: Backlog | None) -> Health:
    from tillwatch.monitor.drift import check_drift  # It needs SciPy, which `saved` does not.

    decided, recent, baseline = traffic.decided, traffic.recent.time, Baseline.of(model)
    health = Health(now(), model.version, len(decided.time), notes=notes)
    if model.plan.timing and len(recent):
        health.period = f"{moment(recent[0])} to {moment(recent[-1])}"
    usual = baseline.usual if baseline else None
    if model.plan.timing:
        health.alerts += bursts(model, usual, traffic)
    if baseline and usual:
        empty = list(empty_fields(usual, traffic))
        health.alerts += empty
        check_drift(health, model, baseline, traffic, [finding.subject for finding in empty])
        if decided.has_labels or backlog:
            check_performance(health, model, usual, decided)
        else:
            notes.append("The events have no labels, so performance was not judged.")
    else:
        notes.append("No model is trained yet, so only bursts and the queue are watched.")
    check_queue(health, model, decided, usual.rates.fraud.clustering if usual else 1, backlog)
    return health
