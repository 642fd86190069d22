"""What every domain shares: scenarios mingle in time, and become an export and its truth."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Generic, TypeVar

import numpy as np
import polars as pl
from numpy.random import Generator

from tillwatch.simulate.period import START, Period

World = TypeVar("World")


@dataclass(frozen=True)
class Simulation:
    """A simulated export, and what really happened."""

    events: pl.DataFrame  # in time order, as exported at `end`
    truth: pl.DataFrame  # `fraud` and `scenario`, row for row
    roles: dict[str, str]
    fraud_value: int  # the label that points to fraud: in a click log, 0 installs
    start: datetime
    end: datetime

    def as_of(self, moment: datetime) -> pl.DataFrame:
        """The export as it looked at `moment` (UTC unless it has a zone): a prefix of `events`.

        A report that had not arrived has a blank time and a label of 0, like every unreported
        event. Blanking only those labels would give them away.
        """
        moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        happened = self.events.filter(pl.col(_column(self.roles, "time")) <= moment)
        return happened.with_columns(_labels_known_at(moment, self.roles))


@dataclass(frozen=True)
class Domain:
    """One kind of business."""

    # Gives time-ordered rows with `fraud`, `scenario` and every column but the id and the label.
    # Times are seconds from the start; the label's time is missing where no report ever comes.
    generate: Callable[[Generator, Period, int], pl.DataFrame]
    roles: Mapping[str, str]  # in the export's order of columns
    rows: int
    days: Callable[[int], float]  # the usual length of the period, for so many rows
    fraud_value: int = 1

    def run(self, rng: Generator, period: Period, rows: int) -> Simulation:
        generated = self.generate(rng, period, rows)
        end = START + timedelta(seconds=period.seconds)
        times = [
            name for name, role in self.roles.items() if role in ("time", "label_time", "date")
        ]
        microseconds = (pl.col(times).floor() + START.timestamp()).cast(pl.Int64) * 1_000_000
        events = (
            generated.with_columns(
                microseconds.cast(pl.Datetime("us", "UTC")),
                (pl.int_range(rows) + 100_001).alias(_column(self.roles, "id")),
            )
            .with_columns(_labels_known_at(end, self.roles))
            .select(list(self.roles))
        )
        truth = generated.select("fraud", "scenario")
        return Simulation(events, truth, dict(self.roles), self.fraud_value, START, end)


@dataclass(frozen=True)
class Scenario(Generic[World]):
    """One story behind events, and its share of all rows."""

    name: str
    share: float
    play: Callable[[World, int], pl.DataFrame]
    fraud: bool = False

    def rows(self, world: World, count: int) -> pl.DataFrame:
        return self.play(world, count).with_columns(
            fraud=pl.lit(self.fraud), scenario=pl.lit(self.name)
        )


def apportion(rows: int, scenarios: Iterable[Scenario[World]]) -> list[tuple[Scenario[World], int]]:
    """Each scenario with its number of rows. They add up to `rows` exactly."""
    scenarios = list(scenarios)
    reach = np.cumsum([scenario.share for scenario in scenarios])
    counts = np.diff(np.rint(reach / reach[-1] * rows).astype(int), prepend=0)
    return list(zip(scenarios, counts.tolist(), strict=True))


def mingle(parts: Iterable[pl.DataFrame], time: str) -> pl.DataFrame:
    """Sort before times are cut to whole seconds, so that the order of ties tells nothing."""
    together = pl.concat(parts, how="diagonal_relaxed", rechunk=True)
    return together[np.argsort(together[time].to_numpy(), kind="stable")]


def _column(roles: Mapping[str, str], role: str) -> str:
    return next(name for name in roles if roles[name] == role)


def _labels_known_at(moment: datetime, roles: Mapping[str, str]) -> list[pl.Expr]:
    reported_at = pl.col(_column(roles, "label_time"))
    known = (reported_at <= moment).fill_null(False)
    return [known.cast(pl.Int8).alias(_column(roles, "label")), pl.when(known).then(reported_at)]
