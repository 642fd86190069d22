"""The events that a model was trained on, found by id or by reference."""

import hashlib
from collections.abc import Sequence

import numpy as np
import polars as pl

from tillwatch.hashing import MISSING, hash_keys
from tillwatch.model import Model
from tillwatch.model.history import History
from tillwatch.windows.log import BEFORE_TIME
from tillwatch.windows.terms import Ints


class Past:
    """A model of a plain table has no history, and then nothing is ever found."""

    def __init__(self, model: Model) -> None:
        self._secret = model.secret.key
        self.history = history = model.past if isinstance(model.past, History) else None
        self.clock = history.clock if history else BEFORE_TIME
        ids = history.ids if history else np.empty(0, np.int64)
        references = history.references if history else np.empty((0, 2), np.int64)
        self.has_ids = bool(ids.any())
        self._ids = _sorted(ids, np.arange(len(ids)))
        self._references = _sorted(references[:, 0], references[:, 1])

    def rows(self, ids: Sequence[str]) -> Ints:
        """The ledger row with each id, or -1."""
        if not self.has_ids:
            return np.full(len(ids), -1)
        return _find(self._hashed(ids), *self._ids)

    def named(self, names: Sequence[str]) -> Ints:
        """The same for names that may also be references."""
        hashes = self._hashed(names)
        rows = _find(hashes, *self._ids)
        return np.where(rows >= 0, rows, _find(hashes, *self._references))

    def _hashed(self, names: Sequence[str]) -> Ints:
        return hash_keys(pl.Series(values=names, dtype=pl.String), self._secret)


def identity(model: Model) -> str:
    """The same for two models whose windows hold the same after the same log."""
    plan = model.plan
    digest = hashlib.sha256(repr((plan.features, plan.timing, model.spec.labels)).encode())
    digest.update(repr((list(plan.keys), model.spec.columns, model.secret.check)).encode())
    if isinstance(past := model.past, History):
        for array in (past.events.time, past.fingerprints, *vars(past.statements).values()):
            digest.update(array.tobytes())
    return digest.hexdigest()[:16]


def _sorted(hashes: Ints, rows: Ints) -> tuple[Ints, Ints]:
    """With a last entry that names no row, where a search for a larger hash ends."""
    order = np.argsort(hashes, kind="stable")
    order = order[hashes[order] != MISSING]
    return np.append(hashes[order], np.iinfo(np.int64).max), np.append(rows[order], -1)


def _find(wanted: Ints, hashes: Ints, rows: Ints) -> Ints:
    at = hashes.searchsorted(wanted)
    return np.where(hashes[at] == wanted, rows[at], -1)
