"""Features of a plain table, which has no time: each key's statistics in the training rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from tillwatch.featurize.plan import Feature, Plan
from tillwatch.hashing import MISSING
from tillwatch.windows import FRAUD, GOOD, UNKNOWN, Chunk
from tillwatch.windows.labels import PRIOR_EVENTS
from tillwatch.windows.terms import Arrays, Ints, Matrix

FOLDS = 10
# The median distance from the median, in standard deviations of a normal distribution.
NORMAL_MEDIAN_DISTANCE = 0.6745


@dataclass(frozen=True)
class Groups:
    """`tables` holds, for each key, its sorted hashes and beside them one array per statistic."""

    plan: Plan
    tables: Arrays

    @classmethod
    def learn(cls, plan: Plan, rows: Chunk) -> Self:
        """From all rows, labelled or not. `rows.verdicts` are the labels."""
        fraud, good = pl.col("verdict") == FRAUD, pl.col("verdict") == GOOD
        labelled = int(np.count_nonzero(rows.verdicts != UNKNOWN))
        prior = np.count_nonzero(rows.verdicts == FRAUD) / max(labelled, 1)
        tables: Arrays = {}
        for key, features in _by_key(plan).items():
            columns = {"hash": rows.hashes(key), "verdict": rows.verdicts}
            statistics = {}
            for feature in features:
                of = pl.col(f"{feature.kind == 'distinct'}.{feature.of}")
                if feature.kind == "distinct":
                    columns[of.meta.output_name()] = rows.keys[feature.of]
                    statistics[feature.name] = of.filter(of != MISSING).n_unique()
                elif feature.of:
                    columns[of.meta.output_name()] = rows.values[feature.of]
                    statistics[f"{feature.of}.median"] = of.median()
                    statistics[f"{feature.of}.spread"] = (of - of.median()).abs().median()
                else:
                    rate = (fraud.sum() + PRIOR_EVENTS * prior) / (
                        (fraud | good).sum() + PRIOR_EVENTS
                    )
                    statistics[feature.name] = {
                        "count": pl.len(),
                        "fraud_count": fraud.sum(),
                        "good_count": good.sum(),
                        "fraud_rate": pl.when((fraud | good).any()).then(rate),
                    }[feature.kind]
            frame = pl.DataFrame(columns, nan_to_null=True).filter(pl.col("hash") != MISSING)
            table = frame.group_by("hash").agg(**statistics).sort("hash")
            tables |= {_path(key, column.name): column.to_numpy() for column in table}
        return cls(plan, tables)

    def fill(self, rows: Chunk, out: Matrix) -> None:
        places = {name: row for row, name in enumerate(self.plan.names)}
        for key, features in _by_key(self.plan).items():
            hashes, known = rows.hashes(key), self.tables[_path(key, "hash")]
            found = np.searchsorted(known, hashes)
            found[np.append(known, MISSING)[found] != hashes] = len(known)

            def look_up(name: str, unseen: float = np.nan) -> np.ndarray:
                held = np.append(self.tables[_path(key, name)], unseen)[found]  # noqa: B023
                return np.where(hashes == MISSING, np.nan, held)  # noqa: B023

            for feature in features:
                if feature.kind in ("offset", "zscore"):
                    column = rows.values[feature.of] - look_up(f"{feature.of}.median")
                    if feature.kind == "zscore":
                        column /= look_up(f"{feature.of}.spread") / NORMAL_MEDIAN_DISTANCE + 0.05
                else:
                    column = look_up(feature.name, np.nan if feature.kind == "fraud_rate" else 0)
                out[places[feature.name]] = column


def fill_out_of_fold(plan: Plan, rows: Chunk, wanted: Ints, out: Matrix) -> None:
    """Give each wanted row the statistics of other rows, as a new row would get them."""
    if not _by_key(plan):
        return
    folds = np.random.default_rng(0).permutation(len(rows)) % FOLDS
    for fold in range(FOLDS):
        own = folds[wanted] == fold
        part = np.ascontiguousarray(out[:, own])
        Groups.learn(plan, rows[folds != fold]).fill(rows[wanted[own]], part)
        out[:, own] = part


def _by_key(plan: Plan) -> dict[tuple[str, ...], list[Feature]]:
    features: dict[tuple[str, ...], list[Feature]] = {}
    for feature in plan.features:
        if feature.kind != "signal":
            features.setdefault(feature.key, []).append(feature)
    return features


def _path(key: tuple[str, ...], statistic: str) -> str:
    return f"{'+'.join(key)}:{statistic}"
