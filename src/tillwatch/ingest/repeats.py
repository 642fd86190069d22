"""Stacking sheets into one table in which an event counts once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from tillwatch.errors import InputError
from tillwatch.ingest.log import Log, count, quoted
from tillwatch.ingest.sheet import Sheet, first_true

# These are filled in after the event, so a newer export may differ in them.
CHANGING = ("label", "label_time", "outcome", "reference")
LEAST_OVERLAP = 0.9


@dataclass(frozen=True)
class Stack:
    sheets: Sequence[Sheet]
    table: pl.DataFrame

    def where(self, index: int) -> str:
        for sheet in self.sheets:
            if index < len(sheet):
                break
            index -= len(sheet)
        return sheet.where(index)


def stacked(sheets: Sequence[Sheet], order: Sequence[str]) -> Stack:
    if len(sheets) == 1:
        return Stack(sheets, sheets[0].cells)
    table = pl.concat([sheet.cells for sheet in sheets], how="diagonal_relaxed")
    first = [name for name in order if name in table]
    return Stack(sheets, table.select(*first, pl.exclude(first)).rechunk())


def counted_once(
    stack: Stack, roles: dict[str, str], log: Log
) -> tuple[pl.DataFrame, pl.Series | None]:
    """The table without repeats and, if there were any, the new row of each old one."""
    table = stack.table
    present = {name: role for name, role in roles.items() if name in table}
    fields = [name for name, role in present.items() if role not in CHANGING]
    by_role = {role: name for name, role in present.items()}
    if "id" in by_role:
        first = _first_with_id(stack, by_role["id"], fields)
    elif "time" in by_role and len(stack.sheets) > 1:
        first = _first_in_overlap(stack, by_role["time"], fields)
    else:
        first = None
    if first is None:
        return table, None
    kept = first == pl.int_range(len(table), eager=True)
    log.note(f"Counted {count(int((~kept).sum()), 'repeated row')} once.")
    newest = pl.col(name for name, role in present.items() if role in ("outcome", "reference"))
    table = table.with_columns(newest.last(ignore_nulls=True).over(pl.lit(first)))
    return table.filter(kept), (kept.cum_sum().cast(pl.Int64) - 1).gather(first)


def _first_with_id(stack: Stack, name: str, fields: list[str]) -> pl.Series | None:
    table = stack.table
    hashes = np.sort(table[name].hash().to_numpy())
    if not (hashes[1:] == hashes[:-1]).any():
        return None
    first = (
        table.select(pl.int_range(pl.len()).alias("\trow"), name)
        .select(pl.col("\trow").first().over(name))
        .to_series()
    )
    again = (first != pl.int_range(len(table), eager=True)).arg_true()
    for column in table[fields]:
        differs = column.gather(again).ne_missing(column.gather(first.gather(again)))
        if differs.any():
            row = again[first_true(differs)]
            raise InputError(
                f"{stack.where(row)}: id {quoted(table[name][row])} is also on "
                f"{stack.where(first[row])}, with another {quoted(column.name)}. One id cannot be "
                "two events: correct one of the rows. If the rows are meant to share it, as the "
                f'lines of an order do, set {quoted(name)} = "entity" under [columns] in a spec.'
            )
    return first if len(again) else None


def _first_in_overlap(stack: Stack, time: str, fields: list[str]) -> pl.Series | None:
    """Without ids, files overlap where they hold the same rows over a stretch of time.

    Equal rows within a file are separate events, so the nth copy matches only the nth copy.
    """
    c = pl.col
    sizes = [len(sheet) for sheet in stack.sheets]
    rows = pl.DataFrame(
        {
            "sheet": np.repeat(np.arange(len(sizes)), sizes),
            "time": stack.table[time],
            "fields": stack.table[fields].hash_rows(),
        }
    ).with_columns(row=pl.int_range(pl.len()), copy=pl.int_range(pl.len()).over("sheet", "fields"))
    rows = rows.with_columns(first=c.row.first().over("fields", "copy"))
    again = c.first != c.row
    rows = rows.with_columns(source=c.sheet.gather(c.first))
    for sheet, source in rows.filter(again).select("sheet", "source").unique().sort("*").rows():
        own = rows.slice(sum(sizes[:sheet]), sizes[sheet])
        other = rows.slice(sum(sizes[:source]), sizes[source])["time"]
        inside = own.filter(c.time > other.min(), c.time < other.max())
        if len(inside) and inside.select(again.mean()).item() < LEAST_OVERLAP:
            # Shards of one log cover the same hours, and share a row only by chance.
            chance = (c.sheet == sheet) & (c.source == source)
            rows = rows.with_columns(first=pl.when(chance).then(c.row).otherwise(c.first))
    return rows["first"] if rows.select(again.any()).item() else None
