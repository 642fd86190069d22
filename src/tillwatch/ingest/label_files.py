"""Labels kept apart from the events: which columns name the event, the verdict and its time."""

from dataclasses import replace

import polars as pl

from tillwatch.errors import InputError
from tillwatch.ingest import words as w
from tillwatch.ingest.columns import Typist
from tillwatch.ingest.directory import Directory
from tillwatch.ingest.labels import Marks
from tillwatch.ingest.links import key_texts
from tillwatch.ingest.log import listing, quoted
from tillwatch.ingest.meanings import label_meaning, plain
from tillwatch.ingest.profiles import Profile, profiles
from tillwatch.ingest.ranks import label_rank, names_an_event
from tillwatch.ingest.recognition import STAFF_REASON
from tillwatch.ingest.sheet import Sheet, header_key
from tillwatch.ingest.times import MOMENT
from tillwatch.spec import Spec

VERDICT_WORDS = w.LABEL | {"result", "decision", "flag", "value"}


def file_marks(
    sheet: Sheet, directory: Directory, label: str | None, typist: Typist, training: bool
) -> Marks:
    """`sheet` is a label file, or what an export reports in the shape of one."""
    if training and not directory.keys.width:
        raise InputError(
            f"the events have no id, so the labels in {sheet.name} cannot be matched to them. "
            'Export the id too, or give its column the role "id" in a spec.'
        )
    if not sheet.having("label"):
        sheet = _with_roles(_with_header(sheet), directory, label, typist.spec, training)
    keys = sheet.having("id") + sheet.having("reference")
    header, time = (next(iter(sheet.having(role)), None) for role in ("label", "label_time"))
    roles = dict.fromkeys(keys, "reference") | {c: sheet.roles[c] for c in (header, time) if c}
    cells = typist.read([sheet], roles)[0].cells
    names = [cells[key].cast(pl.String) for key in keys]
    found = sorted(((directory.rows(n), n) for n in names), key=lambda pair: -pair[0].count())
    frame = cells.select(
        row=pl.coalesce(rows for rows, _ in found),
        reference=pl.coalesce(name for _, name in found).replace(directory.same_order),
        time=pl.col(time) if time else pl.lit(None, MOMENT),
        value=pl.col(header) if header else pl.lit(True),
    )
    marks = Marks(sheet.name, header, frame, by_staff=header == STAFF_REASON)
    if marks.gives_reasons and not sheet.having("amount"):
        frame = frame.with_columns(pl.col("value").cast(pl.String).fill_null("no reason given"))
    return replace(marks, frame=frame.drop_nulls("value"))


def is_bare_list(sheet: Sheet) -> bool:
    """A list of ids may have no header, and then its first id was taken for one."""
    first = sheet.cells.columns[0]
    return sheet.cells.width == 1 and " " not in first and any(map(str.isdigit, first))


def _with_header(sheet: Sheet) -> Sheet:
    if not is_bare_list(sheet):
        return sheet
    ids = pl.concat([pl.Series(sheet.cells.columns), key_texts(sheet.cells.to_series())])
    rows = pl.concat([pl.Series([1]), sheet.row_numbers()])
    return replace(sheet, cells=ids.to_frame("id"), rows=rows)


def _with_roles(
    sheet: Sheet, directory: Directory, label: str | None, spec: Spec, training: bool
) -> Sheet:
    columns = list(profiles(sheet).values())
    header = sheet.find(label or spec.column("label") or "") or _verdict_column(sheet, columns)
    time = sheet.find(spec.column("label_time") or "") or _time_column(columns, spec)
    rest = [column for column in columns if column.name not in (header, time)]
    if not (keys := _key_columns(rest, directory, spec, training)):
        raise InputError(
            f"no column of {sheet.name} holds the events' ids ({listing(directory.keys.columns)}). "
            "Export the labels with the id of each order or payment."
        )
    roles = {name: role for name, role in ((header, "label"), (time, "label_time")) if name}
    return replace(sheet, roles=dict.fromkeys(keys, "reference") | roles)


def _verdict_column(sheet: Sheet, columns: list[Profile]) -> str | None:
    """None means that the file simply lists frauds."""

    def holds_verdicts(column: Profile) -> bool:
        meanings = {label_meaning(plain(text)) for text in column.texts.unique()}
        plainly = None not in meanings and meanings != {"unknown"} and len(columns) <= 3
        if column.says(VERDICT_WORDS) or not plainly or column.says(w.KEY):
            return column.says(VERDICT_WORDS)
        if {plain(text) for text in column.texts.unique()} == {"0", "1"} and len(columns) > 2:
            raise InputError(
                f"{sheet.name}: cannot tell whether the yes and no in {quoted(column.name)} say "
                "which events were fraud. If they do, name it with --label. If every row is a "
                "fraud, remove that column."
            )
        return True

    used = [column for column in columns if column.kind != "empty"]
    ranks = {column.name: rank for column in used if (rank := label_rank(column)) is not None}
    named = sorted(ranks, key=ranks.__getitem__)
    named += [column.name for column in used if column.says(w.REASON)]
    others = (c.name for c in used if c.kind in ("flag", "text") and holds_verdicts(c))
    return named[0] if named else next(others, None)


def _time_column(columns: list[Profile], spec: Spec) -> str | None:
    """When the label was known, which is not when the event happened or an answer is due."""
    events_time = header_key(spec.column("time") or "")
    ranks = {
        column.name: (not column.says(w.REPORTED), header_key(column.name) == events_time)
        for column in columns
        if (column.kind == "time" or column.holds_epochs)
        and not column.says(w.FUTURE_DATE | {"due", "deadline"})
        and (column.says(w.REPORTED) or not column.says(w.EVENT))
    }
    return min(ranks, key=ranks.__getitem__, default=None)


def _key_columns(
    columns: list[Profile], directory: Directory, spec: Spec, training: bool
) -> list[str]:
    """Names count before values, because a file's own row numbers also match numbered events."""
    known = {header_key(name) for name in spec.having("id", "reference")} - {"id"}

    def rank(column: Profile) -> int:
        if header_key(column.name) in known:
            return 0
        if column.says(w.EVENT) and (column.says(w.KEY) or names_an_event(column)):
            return 1
        return 2 if names_an_event(column) or len(columns) == 1 else 3

    ranked = sorted((c for c in columns if c.kind in ("whole", "text", "flag", "empty")), key=rank)
    best = min([*map(rank, ranked), 3])
    matches = {c.name: directory.rows(key_texts(c.texts)).count() for c in ranked}
    lettered = [c.name for c in ranked if matches[c.name] and c.share("[A-Za-z#]") > 0.5]
    named = [c.name for c in ranked if rank(c) == best < 3]
    named.sort(key=lambda name: -matches[name])
    # In training nearly every label should find its event, which chance does not explain.
    numbered = [
        column.name
        for column in ranked
        if (training or not named)
        and matches[column.name] > 0.8 * len(column.texts)
        and not (column.is_counter or column.says({*w.ACTOR, *w.AMOUNT}))
    ]
    if named and matches[named[0]]:
        return list(dict.fromkeys([named[0], *lettered]))
    return lettered or numbered[:1] or named[:1]
