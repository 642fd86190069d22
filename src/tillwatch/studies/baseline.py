"""What was usual when a model was trained, for monitoring to compare with. It names nobody."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import msgspec
import numpy as np
import polars as pl
from msgspec import Struct
from numpy.typing import NDArray

from tillwatch.featurize.keys import keys_of
from tillwatch.featurize.plan import Feature, Plan
from tillwatch.featurize.source import amounts_of
from tillwatch.featurize.words import unique_names
from tillwatch.hashing import MISSING
from tillwatch.learn.calibration import probability
from tillwatch.model import Model
from tillwatch.model.history import CHANGEABLE
from tillwatch.policy.costs import APPROVE
from tillwatch.spec import Spec, microseconds
from tillwatch.studies.examples import Examples
from tillwatch.studies.fitting import Trial
from tillwatch.studies.rates import Rates, rates_of
from tillwatch.windows.terms import Arrays, Floats, Ints, Marks, Matrix

CUTS = (0.02, *np.arange(1, 10) / 10, 0.98)
SCORE_CUTS = (0.8, 0.9, 0.95, 0.98)
EMPTY = len(CUTS) + 1  # the bin of missing values
BINS = EMPTY + 1
LEAST_SHARE = 0.005  # so that one rare bin cannot make a large index
USUAL_SHARE = 0.02  # of a category that gets a bin of its own
STRETCHES, PLAIN_ROWS = 6, 10_000
# The other kinds grow as a key's history does, or follow the labels that decisions hold back.
STEADY = ("count", "sum", "mean", "spread", "ratio", "zscore", "distinct", "trend", "swing")
CLOCKS = ("hour_of_day", "day_of_week")
YOUNG_DAYS = 30  # Every account grows older, so only the young ones are told apart.
BURST = microseconds("1h")


class Series(Struct):
    """One watched thing: a feature, a column of numbers, a category, or the score."""

    name: str
    kind: str
    columns: list[str]
    reach: int = 0  # how far back it looks
    edges: list[float] = []
    values: list[int] = []  # a category's usual values, hashed
    usual: float = 0.0  # the largest shift between stretches of the training events

    def binned(self, found: NDArray[Any]) -> Marks:
        if self.kind == "category":
            bins = np.full(len(found), len(self.values), np.uint8)
            for place, value in enumerate(self.values):
                bins[found == value] = place
            return np.where(found == MISSING, np.uint8(EMPTY), bins)
        return np.where(np.isnan(found), EMPTY, np.searchsorted(self.edges, found)).astype(np.uint8)


class Usual(Struct):
    series: list[Series]
    filled: dict[str, float]  # each column's share of cells, in the stretch where it was lowest
    bursts: dict[str, tuple[int, float]]  # for each key, a window and the most events in it
    flagged: float | None
    rates: Rates
    mature_until: int


@dataclass(frozen=True)
class Baseline:
    """`bins` has a row for each series, and a column for each of a sample of the latest events."""

    usual: Usual
    time: Ints
    bins: Marks

    @classmethod
    def of(cls, model: Model) -> Self | None:
        if not (saved := model.baseline):
            return None
        usual = msgspec.json.decode(saved["usual"].tobytes(), type=Usual)
        return cls(usual, saved["time"], saved["bins"])


@dataclass(frozen=True)
class Sample:
    """Events in order of time, with the model's features and scores."""

    time: Ints
    table: pl.DataFrame
    matrix: Matrix
    scores: Floats

    def read(self, series: Series, model: Model) -> NDArray[Any]:
        if series.kind == "category":
            key = keys_of(model.spec)[series.name]
            return key.hashes(self.table, model.secret.key)
        if series.kind == "number":
            return self.table[series.name].to_numpy()
        if series.kind == "score":
            return self.scores
        return np.asarray(self.matrix[model.plan.names.index(series.name)])

    def actions(self, model: Model) -> Marks:
        """By the model alone, without rules."""
        return model.policy.decide(self.scores, amounts_of(model.spec, self.table))


def shares(bins: Marks, weights: Floats | None = None) -> Floats:
    counts = np.bincount(bins, weights, BINS)
    return np.asarray(counts / max(counts.sum(), 1e-300))


def stability_index(one: Floats, other: Floats) -> float:
    """The population stability index of two sets of shares: an effect size, whatever the sample."""
    one, other = np.maximum(one, LEAST_SHARE), np.maximum(other, LEAST_SHARE)
    return float(((one - other) * np.log(one / other)).sum())


def baseline_of(model: Model, examples: Examples, trial: Trial) -> Arrays:
    sample = _sample(model, examples)
    full = int(sample.time[0] - examples.time[0])
    watched = list(_series(model, sample, full))
    bins = np.array([one.binned(sample.read(one, model)) for one in watched], np.uint8)
    places = np.arange(len(sample.time))
    # The rows of a plain table are in no order that means anything.
    stretch = places * STRETCHES // len(places) if model.plan.timing else places % STRETCHES
    for one, own in zip(watched, bins, strict=True):
        one.usual = _largest_shift(own, stretch)
    rates, flagged = rates_of(examples, trial), np.mean(sample.actions(model) != APPROVE)
    usual = Usual(
        series=watched,
        filled=_filled(model.spec, sample.table, stretch),
        bursts=dict(_bursts(examples)),
        flagged=max(float(flagged), rates.flagged) if model.plan.timing else None,
        rates=rates,
        mature_until=int(examples.origin.census.mature_until),
    )
    text = np.frombuffer(msgspec.json.encode(usual), np.uint8)
    return {"usual": text, "time": sample.time, "bins": bins.reshape(-1, len(places))}


def _sample(model: Model, examples: Examples) -> Sample:
    plan = model.plan
    if (plain := examples.origin.plain) is not None:
        rows = np.random.default_rng(0).permutation(len(plain))[:PLAIN_ROWS]
        table, matrix = plain.table(rows), np.full((len(plan.features), len(rows)), np.nan, "f4")
        for name, signal in plan.signals.items():
            with np.errstate(over="ignore", invalid="ignore"):
                matrix[plan.names.index(name)] = signal.compute(table)
        return Sample(np.zeros(len(rows), np.int64), table, matrix, np.zeros(len(rows)))
    assert examples.origin.recent
    assert model.scorer
    table, whole = examples.origin.recent
    built = {name: row for row, name in enumerate(examples.plan.names)}
    # A feature that only a rule names may not have been built, and the scorer does not read it.
    matrix = np.full((len(plan.features), len(table)), np.nan, np.float32)
    for row, name in enumerate(plan.names):
        if name in built:
            matrix[row] = whole[built[name]]
    time = table[str(plan.spec.column("time"))].to_physical().to_numpy()
    return Sample(time, table, matrix, probability(model.scorer.log_odds(matrix)))


def _series(model: Model, sample: Sample, full: int) -> Iterator[Series]:
    """`full` is the longest window that had filled before the sample began."""
    spec, plan = model.spec, model.plan
    numbers = spec.having("amount", "quantity", "number")
    found = [Series(column, "number", [column]) for column in numbers]
    found += [
        Series(n, "category", [k.column]) for n, k in keys_of(spec).items() if k.kind == "group"
    ]
    found += [Series("score", "score", [])] * bool(plan.timing)
    for feature in plan.features:
        reach = max(microseconds(length or "0s") for length in (feature.window, feature.against))
        if _is_steady(feature, plan) and reach <= full:
            signal = plan.signals.get(feature.name)
            columns = sorted(signal.columns if signal else plan.only([feature.name]).columns)
            found.append(Series(feature.name, "feature", columns, reach))
    for series in found:
        values = sample.read(series, model)
        if series.kind == "category":
            hashes, counts = np.unique(values[values != MISSING], return_counts=True)
            top = np.argsort(-counts, kind="stable")[: EMPTY - 1]
            series.values = hashes[top[counts[top] >= USUAL_SHARE * len(values)]].tolist()
        else:
            series.edges = _edges(values, SCORE_CUTS if series.kind == "score" else CUTS)
        if series.kind == "score":  # Among scores below the average, no decision changes.
            series.edges = [edge for edge in series.edges if edge > values.mean()]
        if series.name.endswith("_age_days"):
            series.edges = [edge for edge in series.edges if edge <= YOUNG_DAYS]
        if series.edges or series.values:
            yield series


def _is_steady(feature: Feature, plan: Plan) -> bool:
    """Whether it stays put while the business does. A group's features move with all traffic."""
    if feature.kind == "signal":
        own = unique_names(plan.spec.columns).values()  # Numbers are watched as columns.
        return feature.name not in {*CLOCKS, *own, *(f"{name}_day" for name in own)}
    keys = keys_of(plan.spec)
    is_actors = bool(feature.key) and keys[feature.key[0]].kind == "actor"
    return bool(plan.timing) and feature.kind in STEADY and is_actors


def _edges(values: NDArray[Any], cuts: tuple[float, ...]) -> list[float]:
    """Midway between neighbouring values, so that a list price can move a little unnoticed."""
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    if len(distinct) < 2:
        return [float(value) + side for value in distinct for side in (-0.5, 0.5)]
    below = counts.cumsum()[:-1] / counts.sum()
    at = np.unique(np.abs(below[:, None] - np.array(cuts)).argmin(axis=0))
    return (distinct[at].astype(np.float64) / 2 + distinct[at + 1] / 2).tolist()  # type: ignore[no-any-return]


def _largest_shift(bins: Marks, stretch: Ints) -> float:
    """Less what sampling alone would give."""
    shifts, freedom = [0.0], np.count_nonzero(shares(bins)) - 1
    for own in (stretch == number for number in np.unique(stretch)):
        if not own.all():
            noise = freedom * (1 / own.sum() + 1 / (~own).sum())
            shifts.append(stability_index(shares(bins[own]), shares(bins[~own])) - float(noise))
    return max(shifts)


def _filled(spec: Spec, table: pl.DataFrame, stretch: Ints) -> dict[str, float]:
    columns = [name for name, role in spec.columns.items() if role not in (*CHANGEABLE, "time")]
    sizes = np.bincount(stretch)
    return {
        name: float(
            np.min(np.bincount(stretch, is_filled(table[name]))[sizes > 0] / sizes[sizes > 0])
        )
        for name in columns
    }


def is_filled(cells: pl.Series) -> NDArray[np.bool_]:
    return cells.is_not_null().to_numpy()


def _bursts(examples: Examples) -> Iterator[tuple[str, tuple[int, float]]]:
    plan, keys = examples.plan, keys_of(examples.plan.spec)
    if not (plan.timing and examples.origin.recent):
        return
    counts = [
        (microseconds(feature.window), feature.key[0], row)
        for row, feature in enumerate(plan.features)
        if feature.kind == "count" and len(feature.key) == 1
    ]
    for window, name, row in sorted(counts):  # The longest that fits comes last, and stands.
        if window <= BURST and keys[name].kind == "actor":
            seen = np.r_[0, examples.matrix[row], examples.origin.recent[1][row]]
            yield name, (window, float(np.nanmax(seen)))
