"""Labels kept apart from the events: finding their columns, and the events that they name."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import polars as pl

from tillwatch.errors import InputError
from tillwatch.ingest import words as w
from tillwatch.ingest.columns import Typist
from tillwatch.ingest.labels import Marks
from tillwatch.ingest.log import Log, count, listing, quoted
from tillwatch.ingest.meanings import label_meaning, plain
from tillwatch.ingest.profiles import Profile, profiles
from tillwatch.ingest.recognition import STAFF_REASON
from tillwatch.ingest.roles import label_rank, names_an_event
from tillwatch.ingest.sheet import Sheet, header_key
from tillwatch.ingest.times import MOMENT, read_times
from tillwatch.spec import Spec

STOPPED = ["failed", "declined"]
REPORT_WORDS = w.FRAUD | {"label", "labeled", "labelled", "reported", "known", "filed", "received"}


@dataclass(frozen=True)
class Directory:
    """The ids and references by which labels may name events."""

    keys: pl.DataFrame
    failed: pl.Series | None
    aliases: Mapping[str, str]  # a further payment of an order: its main payment

    @classmethod
    def of(cls, table: pl.DataFrame, spec: Spec, aliases: Mapping[str, str]) -> "Directory":
        names = [name for name in spec.having("id") + spec.having("reference") if name in table]
        outcome = spec.column("outcome")
        failed = (
            table[outcome].is_in(STOPPED).fill_null(False) if outcome and outcome in table else None
        )
        return cls(table[names], failed, aliases)

    def rows(self, names: pl.Series) -> pl.Series:
        """The row of each name: by the column that knows most of them, then by the others."""
        found = [self._rows_by(column, names) for column in self.keys]
        found.sort(
            key=lambda rows: (
                -rows.count()
                - len(names) * (rows.name == header_key(names.name) and rows.count() > 0)
            )
        )
        rows = found[0] if found else pl.repeat(None, len(names), dtype=pl.Int64, eager=True)
        # Plain numbers of one kind meet those of another by chance.
        lettered = names.str.contains("[A-Za-z]").fill_null(False)
        for other in found[1:]:
            rows = rows.fill_null(other.set(~lettered, None))
        return rows

    def _rows_by(self, column: pl.Series, names: pl.Series) -> pl.Series:
        rows = pl.repeat(None, len(names), dtype=pl.Int64, eager=True)
        for spelling in (pl.col("key"), pl.col("key").str.to_lowercase().str.strip_prefix("#")):
            if not (rows.is_null() & names.is_not_null()).any():
                break
            wanted = names.to_frame("key").select(spelling).to_series()
            known = (
                pl.DataFrame({"key": column.cast(pl.String), "failed": self.failed})
                .with_columns(spelling, row=pl.int_range(pl.len()))
                .filter(pl.col("key").is_in(wanted.implode()))
                .sort("failed", maintain_order=True)  # Attempts share a reference with the payment.
                .unique("key", keep="first")
            )
            rows = rows.fill_null(
                wanted.replace_strict(
                    known["key"], known["row"], default=None, return_dtype=pl.Int64
                )
            )
        return rows.alias(header_key(column.name))


def file_marks(
    sheet: Sheet, directory: Directory, label: str | None, typist: Typist, training: bool
) -> Marks:
    """`sheet` is a label file, or what an export reports in the shape of one."""
    spec, log = typist.spec, typist.log
    if training and not directory.keys.width and len(sheet):
        raise InputError(
            f"the events have no id, so the labels in {sheet.name} cannot be matched to them. "
            'Export the id too, or give its column the role "id" in a spec.'
        )
    if not sheet.having("label"):
        sheet = _with_roles(_with_header(sheet), directory, label, spec, training)
    keys = sheet.having("id") + sheet.having("reference")
    header, time = (next(iter(sheet.having(role)), None) for role in ("label", "label_time"))
    roles = dict.fromkeys(keys, "reference") | {c: sheet.roles[c] for c in (header, time) if c}
    cells = typist.read([sheet], roles)[0].cells
    names = [cells[key].cast(pl.String).replace(directory.aliases) for key in keys]
    found = sorted(((directory.rows(n), n) for n in names), key=lambda pair: -pair[0].count())
    frame = cells.select(
        row=pl.coalesce(rows for rows, _ in found),
        reference=pl.coalesce(name for _, name in found),
        time=pl.col(time) if time else pl.lit(None, MOMENT),
        value=pl.col(header) if header else pl.lit(True),
    )
    if header and sheet.export and frame["value"].has_nulls() and header in ("reason",):
        frame = frame.with_columns(pl.col("value").fill_null("no reason given"))
    frame = frame.drop_nulls("value")
    if training:
        _report_unmatched(frame, sheet, log)
    return Marks(sheet.name, header, frame, by_staff=header == STAFF_REASON)


def _with_header(sheet: Sheet) -> Sheet:
    """A bare list of ids has no header, so its first id was taken for one."""
    first = sheet.cells.columns[0]
    if sheet.cells.width > 1 or not any(letter.isdigit() for letter in first) or " " in first:
        return sheet
    if sheet.cells[first].dtype != pl.String or not isinstance(sheet.rows, int):
        rows = pl.concat([pl.Series([1]), sheet.row_numbers()])
    else:
        rows = pl.int_range(sheet.rows - 1, sheet.rows + len(sheet), eager=True)
    ids = pl.concat([pl.Series([first]), sheet.cells[first].cast(pl.String)])
    return replace(sheet, cells=ids.to_frame("id"), rows=rows)


def _with_roles(
    sheet: Sheet, directory: Directory, label: str | None, spec: Spec, training: bool
) -> Sheet:
    columns = profiles(sheet)
    header = _label_column(sheet, columns, label or spec.column("label"))
    time = sheet.find(spec.column("label_time") or "") or _time_column(list(columns.values()), spec)
    rest = [column for name, column in columns.items() if name not in (header, time)]
    roles = dict.fromkeys(_key_columns(sheet, rest, directory, spec, training), "reference")
    roles |= {name: role for name, role in ((header, "label"), (time, "label_time")) if name}
    return replace(sheet, roles=roles)


def _label_column(sheet: Sheet, columns: dict[str, Profile], named: str | None) -> str | None:
    if named and (found := sheet.find(named)):
        return found
    ranks = {
        name: rank
        for name, c in columns.items()
        if (rank := label_rank(c)) is not None and c.kind != "empty"
    }
    if ranks:
        return min(ranks, key=ranks.__getitem__)
    for name, column in columns.items():
        if column.says({"reason"}) and column.kind != "empty":
            return name
    for name, column in columns.items():
        judged = column.says(w.LABEL | {"result", "decision", "flag", "value"})
        meanings = {label_meaning(plain(text)) for text in column.texts.unique()}
        if column.kind in ("flag", "text") and (
            judged or (None not in meanings and len(columns) <= 3 and not column.says(w.KEY))
        ):
            return name
    return None


def _time_column(columns: list[Profile], spec: Spec) -> str | None:
    """When the label was known, which is not when the event happened or an answer is due."""

    def is_time(column: Profile) -> bool:
        epochs = (
            column.kind == "whole" and column.says(w.TIME) and read_times(column.texts).form is None
        )
        return column.kind == "time" or epochs

    times = [
        column
        for column in columns
        if is_time(column)
        and not column.says(w.FUTURE_DATE | {"due", "deadline"})
        and (column.says(REPORT_WORDS) or not column.says(w.EVENT))
    ]
    times.sort(
        key=lambda c: (
            not c.says(REPORT_WORDS),
            header_key(c.name) == header_key(spec.column("time") or ""),
        )
    )
    return times[0].name if times else None


def _key_columns(
    sheet: Sheet, columns: list[Profile], directory: Directory, spec: Spec, training: bool
) -> list[str]:
    """Names come before values, because a file's own row numbers also match numbered events."""
    known = {header_key(name) for name in spec.having("id", "reference")} - {"id"}

    def rank(column: Profile) -> int:
        if header_key(column.name) in known:
            return 0
        if (column.says(w.EVENT) and column.says(w.KEY)) or (
            names_an_event(column) and column.says(w.EVENT)
        ):
            return 1
        return 2 if names_an_event(column) or len(columns) == 1 else 3

    columns = sorted((c for c in columns if c.kind in ("whole", "text", "flag", "empty")), key=rank)
    matches = {
        c.name: directory.rows(c.texts.str.replace(r"\.0+$", "").replace(directory.aliases)).count()
        for c in columns
    }
    for column in columns:
        lettered = column.share("[A-Za-z#]") > 0.5
        plausible = rank(column) == rank(columns[0]) and rank(column) < 3
        if matches[column.name] and (
            lettered
            or plausible
            or (
                training
                and matches[column.name] > 0.8 * len(column.texts)
                and not column.is_counter
                and not column.says(w.ACTOR | set(w.AMOUNT))
            )
        ):
            return [
                c.name
                for c in columns
                if c is column or (matches[c.name] and c.share("[A-Za-z]") > 0.5)
            ]
    if columns and rank(columns[0]) < 3:
        return [columns[0].name]
    raise InputError(
        f"no column of {sheet.name} holds the events' ids ({listing(directory.keys.columns)}). "
        "Export the labels with the id of each order or payment."
    )


def _report_unmatched(frame: pl.DataFrame, sheet: Sheet, log: Log) -> None:
    lost = frame.filter(pl.col("row").is_null())["reference"]
    if len(lost) == len(frame) > 0:
        raise InputError(
            f"none of the labels in {sheet.name} matches an event: {quoted(lost[0])} and the rest "
            "are not among the events' ids. Check that both files cover the same period. If the "
            "labels name payments and the events are orders, add the payments with --join."
        )
    if len(lost):
        log.note(
            f"Of {count(len(frame), 'label')} in {sheet.name}, {len(lost):,} matched no event: "
            f"{listing(lost.fill_null('').unique(maintain_order=True), 3)}."
        )
