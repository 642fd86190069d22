"""Prometheus metrics. No label holds anything that a caller sent with an event."""

from collections import Counter as Tally
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, ProcessCollector
from prometheus_client.core import GaugeMetricFamily, InfoMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import Connection

from tillwatch.live import Answer, Service, StoreError
from tillwatch.monitor import health
from tillwatch.monitor.findings import KINDS, Health
from tillwatch.policy.costs import DECISIONS
from tillwatch.store import alerts, cases, waiting
from tillwatch.webhooks import outbox

SECONDS = (0.001, 0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)
SIZES = (1, 4, 16, 64, 256, 1024)


class Metrics:
    def __init__(self, service: Service) -> None:
        self.registry = own = CollectorRegistry()
        ProcessCollector(registry=own)
        self.requests = Histogram(
            "tillwatch_request_seconds",
            "Time from a request's headers to its answer",
            ["route", "status"],
            buckets=SECONDS,
            registry=own,
        )
        self._batches = Histogram(
            "tillwatch_batch_size", "Requests that shared a commit", buckets=SIZES, registry=own
        )
        decisions = Counter(
            "tillwatch_decisions",
            "Answers, with retries and shadow ones",
            ["decision"],
            registry=own,
        )
        self._decisions = {name: decisions.labels(name) for name in DECISIONS}
        self._rules = Counter(
            "tillwatch_rule_matches", "Matches in answers", ["rule"], registry=own
        )
        own.register(Gauges(service))

    def count(self, results: Sequence[object]) -> None:
        self._batches.observe(len(results))
        answers = [result for result in results if isinstance(result, Answer)]
        for decision, count in Tally([a.shadow_decision or a.decision for a in answers]).items():
            self._decisions[decision].inc(count)
        for answer in answers:
            for rule in answer.rules:
                self._rules.labels(rule).inc()


class Gauges(Collector):
    """Read when Prometheus asks. Those of the store are left out while it fails."""

    def __init__(self, service: Service) -> None:
        self._service = service

    def collect(self) -> Iterator[Metric]:
        service = self._service
        yield _gauge("ready", "1 while it can decide", service.is_ready)
        version = {"version": service.model.version}
        yield InfoMetricFamily("tillwatch_model", "The model in use", version)
        stored = []
        with suppress(StoreError), service.database.transaction() as connection:
            stored = list(_of_store(connection))
        yield from stored


def _of_store(connection: Connection) -> Iterator[Metric]:
    yield _gauge("unmatched_labels", "Labels with no event", waiting.count(connection, tried=True))
    yield _gauge("open_reviews", "Reviews that wait, up to 1,000", cases.waiting(connection)[0])
    yield _gauge("failing_webhooks", "Undelivered after a try", len(outbox.failing(connection)))
    incidents = Tally(alert.kind for alert in alerts.unresolved(connection))
    yield _gauges("alerts", "Open incidents", "kind", {kind: incidents[kind] for kind in KINDS})
    found = health.saved(connection) or Health(0, "")
    shifts = {shift.name: shift.size / shift.limit for shift in found.shifts}
    yield _gauges("drift_ratio", "A shift over its limit; above 1 is drift", "series", shifts)
    figures = {figure.name: figure.value for figure in found.figures}
    yield _gauges("performance_ratio", "Shares from the last check", "figure", figures)
    checked = found.checked / 1e6
    yield _gauge("last_check_timestamp_seconds", "When the store was last checked", checked)


def _gauge(name: str, what: str, value: float) -> Metric:
    return GaugeMetricFamily(f"tillwatch_{name}", what, value)


def _gauges(name: str, what: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"tillwatch_{name}", what, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
