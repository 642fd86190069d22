"""How the log packs an event's hashed keys and values, and how any model reads them back."""

import hashlib
import json
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from tillwatch.featurize.source import encode
from tillwatch.live.reader import Reader
from tillwatch.model import Model
from tillwatch.store import log, settings
from tillwatch.windows import GOOD, UNKNOWN, Chunk
from tillwatch.windows.terms import Ints, Marks, Matrix


class Layout:
    def __init__(self, model: Model, reader: Reader) -> None:
        self._plan, self._secret, self._reader = model.plan, model.secret.key, reader
        plan, roles = model.plan, model.spec.columns
        self._silence = GOOD if model.spec.labels.unreported == "good" else UNKNOWN
        # Two layouts that describe a column alike hold the same numbers in it.
        self._columns = [
            *(f"key {n} {roles[key.column]} {model.secret.check}" for n, key in plan.keys.items()),
            *(f"value {name}" for name in plan.values),
        ]
        self._listing = {"encoded": self._columns, "features": plan.names}
        self.name = hashlib.sha256(json.dumps(self._listing).encode()).hexdigest()[:8]

    def save(self, connection: Connection) -> None:
        settings.write(connection, f"layout {self.name}", self._listing)

    def verdicts(self, events: int) -> Marks:
        return np.full(events, self._silence, np.uint8)

    def pack(self, chunk: Chunk) -> list[bytes]:
        return rows_of(self._stacked(chunk))

    def unpack(self, connection: Connection, rows: Sequence[Any]) -> Chunk:
        """Events of the log, whichever model wrote them."""
        runs = groupby(rows, lambda row: row[3])
        columns = np.hstack([self._read(connection, name, list(run)) for name, run in runs])
        keys, values = columns[: len(self._plan.keys)], columns[len(self._plan.keys) :]
        return Chunk(
            np.array([row[2] for row in rows], np.int64),
            dict(zip(self._plan.keys, np.ascontiguousarray(keys), strict=True)),
            dict(zip(self._plan.values, np.ascontiguousarray(values).view("f8"), strict=True)),
            self.verdicts(len(rows)),
        )

    def _read(self, connection: Connection, layout: str, rows: list[Any]) -> Ints:
        """What was not packed comes from the fields, and is missing once they are erased."""
        held = settings.read(connection, f"layout {layout}")["encoded"]
        packed = np.frombuffer(b"".join([row[4] for row in rows]), np.int64)
        packed = packed.reshape(len(rows), len(held)).T
        if set(self._columns) <= set(held):
            return packed[[held.index(column) for column in self._columns]]
        found = log.events_by_number(connection, [row[0] for row in rows])
        table = self._reader.stored_table(found[row[0]] for row in rows)
        time = np.zeros(len(rows), np.int64)
        chunk = encode(self._plan, table, time, self.verdicts(len(rows)), self._secret)
        columns = self._stacked(chunk)
        for place, column in enumerate(self._columns):
            if column in held:
                columns[place] = packed[held.index(column)]
        return columns

    def _stacked(self, chunk: Chunk) -> Ints:
        values = [np.asarray(column, np.float64).view(np.int64) for column in chunk.values.values()]
        return np.array([*chunk.keys.values(), *values], np.int64).reshape(-1, len(chunk))


def rows_of(matrix: NDArray[Any]) -> list[bytes]:
    """The bytes of each event, from a matrix with a column for each."""
    content, size = matrix.tobytes("F"), len(matrix) * matrix.itemsize
    return [content[event * size : (event + 1) * size] for event in range(matrix.shape[1])]


def features_of(connection: Connection, event: Any) -> dict[str, float | None]:
    """What the model saw when it decided a row of the log."""
    if event.features is None:
        return {}
    names = settings.read(connection, f"layout {event.layout}")["features"]
    values = np.frombuffer(event.features, np.float32).tolist()
    return {
        n: value if np.isfinite(value) else None for n, value in zip(names, values, strict=True)
    }


def matrix_of(connection: Connection, events: Sequence[Any], names: Sequence[str]) -> Matrix:
    """These features of decided rows of the log, a column for each. NaN where none was kept."""
    matrix, at = np.full((len(names), len(events)), np.nan, np.float32), 0
    for layout, run in groupby(events, lambda row: row.layout):
        held = settings.read(connection, f"layout {layout}")["features"]
        blobs = [row.features for row in run]
        kept = np.frombuffer(b"".join(blobs), np.float32).reshape(len(blobs), len(held)).T
        for row, name in enumerate(names):
            if name in held:
                matrix[row, at : at + len(blobs)] = kept[held.index(name)]
        at += len(blobs)
    return matrix
