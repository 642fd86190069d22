"""From the values that mark events to a stream of labels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from tillwatch.errors import InputError
from tillwatch.ingest.assignment import column_of, dates_are_labels
from tillwatch.ingest.cards import without_cards
from tillwatch.ingest.log import Log, count, listing, quoted
from tillwatch.ingest.meanings import (
    Meaning,
    counts_good_news,
    label_meaning,
    plain,
    reason_meaning,
)
from tillwatch.ingest.times import DAY, MOMENT
from tillwatch.ingest.words import FRAUD, REASON, words
from tillwatch.spec import Labels, Spec
from tillwatch.spec.settings import LabelValue

SCHEMA = pl.Schema(
    {"row": pl.Int64(), "reference": pl.String(), "time": MOMENT, "fraud": pl.Boolean()}
)
MOST_VALUES = 500
COPIED = 0.95


@dataclass(frozen=True)
class Marks:
    """One source of labels. `header` is None where being listed at all means fraud."""

    source: str
    header: str | None
    frame: pl.DataFrame  # row, reference, time, value
    by_staff: bool = False

    @property
    def gives_reasons(self) -> bool:
        return bool((REASON | {"type"}) & set(words(self.header or "")))


@dataclass(frozen=True)
class Stream:
    labels: pl.DataFrame
    settings: Labels  # with `fraud` and `good` filled
    waits: pl.Series  # microseconds from each fraud to its report, where that is known


def column_marks(
    table: pl.DataFrame, rows: pl.Series | None, spec: Spec, source: str
) -> list[Marks]:
    """`rows` gives each row's event, where repeats were merged."""
    values, times = (column_of(table, spec, role) for role in ("label", "label_time"))
    if times is not None and dates_are_labels(spec):
        source, values = (
            f"column {quoted(times.name)}",
            times.is_not_null().set(times.is_null(), None),
        )
    if values is None:
        return []
    frame = table.select(
        row=pl.int_range(pl.len()) if rows is None else rows,
        reference=pl.lit(None, pl.String),
        time=pl.lit(None, MOMENT) if times is None else times,
        value=values,
    )
    return [Marks(source, spec.column("label"), frame.drop_nulls("value"))]


def label_stream(sources: Sequence[Marks], times: pl.Series | None, spec: Spec, log: Log) -> Stream:
    parts, reported = [pl.DataFrame(schema=SCHEMA)], [pl.DataFrame(schema=SCHEMA)]
    seen: dict[LabelValue, Meaning] = {}
    for marks in sources:
        meanings = _meanings(marks, spec)
        _tell(marks, meanings, log)
        if marks.header is not None and not _is_foreign(marks, spec):
            seen |= {_as_written(value): meaning for value, meaning in meanings.items()}
        frame = _timed(_judged(marks.frame, meanings), times, marks.source, spec, log)
        if not marks.by_staff and frame["time"].count():
            reported.append(frame.filter("fraud"))
        parts.append(frame)
    settings = spec.labels
    if sources and settings.fraud is None:
        usual = int(not counts_good_news(spec.column("label") or ""))
        good = settings.good or _values(seen, "good")
        settings = replace(settings, fraud=_values(seen, "fraud") or (usual,), good=good)
    first = pl.concat(reported).group_by("row").agg(pl.min("time")).drop_nulls()
    happened = first["time"] if times is None else times.gather(first["row"])
    return Stream(pl.concat(parts), settings, (first["time"] - happened).dt.total_microseconds())


def _judged(frame: pl.DataFrame, meanings: dict[LabelValue, Meaning]) -> pl.DataFrame:
    def means(*wanted: Meaning) -> pl.Expr:
        values = [value for value, meaning in meanings.items() if meaning in wanted]
        return pl.col("value").is_in(pl.Series(values, dtype=frame["value"].dtype).implode())

    if "unknown" in meanings.values():
        frame = frame.filter(means("fraud", "good"))
    return frame.with_columns(fraud=means("fraud")).select(SCHEMA.names())


def _is_foreign(marks: Marks, spec: Spec) -> bool:
    """A file's `is_fraud` keeps its meaning beside a label column in which 1 is good news."""
    own, header = spec.column("label") or "", marks.header or ""
    return (
        counts_good_news(own) and not counts_good_news(header) and bool(FRAUD & set(words(header)))
    )


def _meanings(marks: Marks, spec: Spec) -> dict[LabelValue, Meaning]:
    values = marks.frame["value"].unique().sort()
    if marks.header is None:
        return dict.fromkeys(values, "fraud")
    where = f"{marks.source}, column {quoted(marks.header)}"
    if len(values) > MOST_VALUES and not marks.gives_reasons:
        raise InputError(
            f"{where} has {len(values):,} different values, so it cannot be the label. "
            "Name the right column with --label."
        )
    settings = Labels() if _is_foreign(marks, spec) else spec.labels
    listed: dict[str, Meaning] = {plain(value): "unknown" for value in settings.unknown}
    listed |= {plain(value): "good" for value in settings.good or ()}
    listed |= {plain(value): "fraud" for value in settings.fraud or ()}
    # `fraud = [1]` says nothing about words, nor `fraud = ["scam"]` about yes and no.
    sorts = {_is_answer(plain(value), marks) for value in settings.fraud or ()}

    def meaning(value: str) -> Meaning | None:
        usual = label_meaning(value, counts_good_news(marks.header or ""))
        is_answer = _is_answer(value, marks)
        is_reason = marks.gives_reasons and not is_answer and usual != "good"
        if (
            usual != "unknown"
            and is_answer in sorts
            and (settings.good is None or value in ("0", "1"))
        ):
            return "unknown" if is_reason else "good"
        return usual or (reason_meaning(value) if is_reason else None)

    found = {value: listed.get(plain(value)) or meaning(plain(value)) for value in values}
    if strange := [value for value, known in found.items() if known is None]:
        raise InputError(
            f"{where}: cannot tell whether {listing(strange, 6)} means fraud. If that is a slip, "
            "correct it. Otherwise sort the values in a spec, a text file given with --spec:\n"
            f"  [labels]\n  fraud = [{quoted(strange[0])}]   # every other value is then good\n"
            "  unknown = []   # values that mean no label"
        )
    return {value: known for value, known in found.items() if known}


def _is_answer(value: str, marks: Marks) -> bool:
    """Yes, no, or a number in their place. Among reasons, other numbers are the schemes' codes."""
    return value in ("0", "1") or (value.lstrip("-").isdigit() and not marks.gives_reasons)


def _tell(marks: Marks, meanings: dict[LabelValue, Meaning], log: Log) -> None:
    """Print how reasons were sorted, and which values gave no label."""
    if marks.header is None:
        log.note(f"Every event listed in {marks.source} counts as fraud.")
        return
    titles = {"fraud": "Fraud", "good": "Good", "unknown": "Not fraud"}
    for kind, title in (titles if marks.gives_reasons else {"unknown": "No label"}).items():
        if values := [v for v, meaning in meanings.items() if meaning == kind and plain(v)]:
            found = marks.frame["value"].filter(marks.frame["value"].is_in(values))
            counts = found.value_counts().sort("count", "value", descending=[True, False])
            shown = ", ".join(f"{quoted(value)} ({n:,})" for value, n in counts.head(15).rows())
            log.note(f"{title} in {marks.source}: {shown}{' and others' * (len(values) > 15)}.")


def _timed(
    frame: pl.DataFrame, times: pl.Series | None, source: str, spec: Spec, log: Log
) -> pl.DataFrame:
    """Label times that can be believed, in order; a label cannot be known before its event."""
    known, untimed = frame["time"], pl.lit(None, MOMENT).alias("time")
    if not known.count():
        return frame
    if times is None:
        return frame.sort("time", maintain_order=True).with_columns(untimed)
    early = known <= times.gather(frame["row"])
    telling = early.filter(frame["fraud"]) if early.filter(frame["fraud"]).count() else early
    if telling.count() and int(telling.sum()) >= COPIED * telling.count():
        log.note(f"The label times in {source} only copy the event times, so the delay applies.")
        return frame.with_columns(untimed)
    if early.any():
        log.note(
            f"In {source}, {count(int(early.sum()), 'label time')} did not follow the event, "
            "so the delay applies there."
        )
    if _are_bare_dates(known, spec) and not _are_bare_dates(times.head(1_000), spec):
        known = known.dt.offset_by("1d")  # A bare date is surely known only once that day is over.
    frame = frame.with_columns(time=known.set(early.fill_null(False), None))
    return frame.sort("time", maintain_order=True)


def _are_bare_dates(times: pl.Series, spec: Spec) -> bool:
    local = times.dt.convert_time_zone(spec.time_zone or "UTC").dt.replace_time_zone(None)
    return any((clock.dt.epoch("us") % DAY == 0).all() for clock in (local, times))


def _as_written(value: LabelValue) -> LabelValue:
    text = str(value).strip()
    if text in ("true", "false"):
        return text == "true"
    return int(text) if re.fullmatch("0|[1-9][0-9]{0,8}", text) else without_cards(text)


def _values(seen: dict[LabelValue, Meaning], wanted: Meaning) -> tuple[LabelValue, ...]:
    """One spelling of each value that has this meaning."""
    return tuple({plain(v): v for v, meaning in seen.items() if meaning == wanted}.values())
