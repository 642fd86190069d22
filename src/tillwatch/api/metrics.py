"""Prometheus metrics. No label holds anything that a caller sent with an event."""

from collections import Counter as Tally
from collections.abc import Sequence

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Info, ProcessCollector

from tillwatch.live import Answer

SECONDS = (0.001, 0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)
SIZES = (1, 4, 16, 64, 256, 1024)


class Metrics:
    def __init__(self) -> None:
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
        self._decisions = Counter(
            "tillwatch_decisions",
            "Answers, with retries and shadow ones",
            ["decision"],
            registry=own,
        )
        self._rules = Counter(
            "tillwatch_rule_matches", "Matches in answers", ["rule"], registry=own
        )
        self.ready = Gauge("tillwatch_ready", "1 while it can decide", registry=own)
        self.unmatched = Gauge("tillwatch_unmatched_labels", "Labels with no event", registry=own)
        self.reviews = Gauge(
            "tillwatch_open_reviews", "Reviews that wait, up to 1,000", registry=own
        )
        self.failing = Gauge("tillwatch_failing_webhooks", "Undelivered after a try", registry=own)
        self.model = Info("tillwatch_model", "The model in use", registry=own)

    def count(self, results: Sequence[object]) -> None:
        self._batches.observe(len(results))
        answers = [result for result in results if isinstance(result, Answer)]
        for decision, count in Tally([a.shadow_decision or a.decision for a in answers]).items():
            self._decisions.labels(decision).inc(count)
        for answer in answers:
            for rule in answer.rules:
                self._rules.labels(rule).inc()
