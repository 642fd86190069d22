"""How many events were read, over which days, and with which labels."""

from dataclasses import dataclass
from typing import Self

import polars as pl

from tillwatch.ingest.assignment import column_of
from tillwatch.ingest.defaults import standing_labels
from tillwatch.spec import Spec


@dataclass(frozen=True)
class Tally:
    events: int = 0
    frauds: int = 0
    goods: int = 0
    first_day: str = ""
    last_day: str = ""

    @classmethod
    def of(cls, table: pl.DataFrame, labels: pl.DataFrame, spec: Spec) -> Self:
        standing, times = standing_labels(labels, len(table)), column_of(table, spec, "time")
        days = () if times is None else (str(times.min())[:10], str(times.max())[:10])
        return cls(len(table), int(standing.sum()), int((~standing).sum()), *days)

    def __add__(self, later: "Tally") -> "Tally":
        counts = self.events + later.events, self.frauds + later.frauds, self.goods + later.goods
        return Tally(*counts, self.first_day or later.first_day, later.last_day)
