"""How many events go into one piece of work."""

from dataclasses import dataclass, replace
from typing import Self

from pyspark.sql import SparkSession

from tillwatch.errors import InputError

# With fewer events than this, starting a task costs more than its work.
WORTH_A_TASK = 100_000
PERIOD_CELLS = 4_000_000


@dataclass(frozen=True)
class Sizes:
    cores: int
    period_events: int = 500_000  # their features are one matrix
    cell_events: int = 16_000_000  # a kernel may hold them all

    @classmethod
    def of(cls, spark: SparkSession) -> Self:
        given = {}
        for field, name in (("period_events", "periodEvents"), ("cell_events", "cellEvents")):
            if (text := spark.conf.get(f"spark.tillwatch.{name}", None)) is not None:
                if not text.isdecimal() or not int(text):
                    raise InputError(f"spark.tillwatch.{name} must be a whole number above zero.")
                given[field] = int(text)
        # Executors may still be starting, or come on demand.
        return cls(max(2, spark.sparkContext.defaultParallelism), **given)

    def for_columns(self, columns: int) -> Self:
        """More columns give more features, so take shorter periods."""
        return replace(self, period_events=min(self.period_events, PERIOD_CELLS // columns))

    def period(self, events: int) -> int:
        return min(self.period_events, max(WORTH_A_TASK, events // self.cores + 1))

    def cell(self, events: int) -> int:
        """Two cells for each core, so that unequal ones even out."""
        return min(self.cell_events, max(WORTH_A_TASK, events // (2 * self.cores) + 1))

    def tasks(self, events: int, each: int | None = None) -> int:
        """Small periods and cells share a task."""
        return events // max(WORTH_A_TASK, each or self.period(events)) + self.cores
