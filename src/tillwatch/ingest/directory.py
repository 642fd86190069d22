"""Finding events by the ids and references that labels name."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from tillwatch.ingest.sheet import header_key

KEY = pl.col("key")
SPELLINGS = (KEY, KEY.str.to_lowercase().str.strip_prefix("#"))


@dataclass(frozen=True)
class Directory:
    keys: pl.DataFrame  # the events' id and references
    failed: pl.Series | None
    same_order: Mapping[str, str]  # a further payment of an order: its main payment

    def rows(self, names: pl.Series) -> pl.Series:
        """The row of each name: by the column that fits best, then by the others."""
        names = names.replace(self.same_order)

        def fit(rows: pl.Series) -> tuple[bool, int]:
            return rows.count() > 0 and header_key(rows.name) == header_key(
                names.name
            ), rows.count()

        found = sorted(
            (self._rows_by(column, names) for column in self.keys.iter_columns()),
            key=fit,
            reverse=True,
        )
        rows = found[0] if found else pl.repeat(None, len(names), dtype=pl.Int64, eager=True)
        # Plain numbers of one kind meet those of another by chance.
        lettered = names.str.contains("[A-Za-z]").fill_null(False)
        for other in found[1:]:
            rows = rows.fill_null(other.set(~lettered, None))
        return rows

    def _rows_by(self, column: pl.Series, names: pl.Series) -> pl.Series:
        rows = pl.repeat(None, len(names), dtype=pl.Int64, eager=True)
        events = pl.DataFrame({"key": column.cast(pl.String), "failed": self.failed})
        for spelling in SPELLINGS:
            if rows.count() == names.count():
                break
            wanted = names.to_frame("key").select(spelling).to_series()
            known = (
                events.with_columns(spelling, row=pl.int_range(pl.len()))
                .filter(KEY.is_in(wanted.implode()))
                .sort("failed", maintain_order=True)  # Attempts share their payment's reference.
                .unique("key", keep="first")
            )
            found = wanted.replace_strict(known["key"], known["row"], default=None)
            rows = rows.fill_null(found.cast(pl.Int64))
        return rows.alias(column.name)
