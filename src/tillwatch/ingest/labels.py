"""From the values that mark events to a stream of labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from tillwatch.errors import InputError
from tillwatch.ingest.log import Log, count, listing, quoted
from tillwatch.ingest.meanings import (
    Meaning,
    counts_good_news,
    label_meaning,
    plain,
    reason_meaning,
)
from tillwatch.ingest.times import DAY, MOMENT
from tillwatch.ingest.words import FRAUD, words
from tillwatch.spec import Labels, Spec
from tillwatch.spec.settings import LabelValue

SCHEMA = pl.Schema({"row": pl.Int64, "reference": pl.String, "time": MOMENT, "fraud": pl.Boolean})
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
        return bool({"reason", "type"} & set(words(self.header or "")))


@dataclass(frozen=True)
class Stream:
    labels: pl.DataFrame
    settings: Labels  # with `fraud` and `good` filled
    waits: pl.Series  # microseconds from each fraud to its report, where that is known


def column_marks(
    table: pl.DataFrame, rows: pl.Series | None, spec: Spec, source: str
) -> list[Marks]:
    """`rows` gives each row's event, where repeats were merged."""
    label, time = spec.column("label"), spec.column("label_time")
    times = pl.col(time) if time and time in table else pl.lit(None, MOMENT)
    if label and label in table:
        value = pl.col(label)
    elif label is None and time and time in table and FRAUD & set(words(time)):
        value = pl.when(times.is_not_null()).then(True)
    else:
        return []
    frame = table.select(
        row=pl.int_range(pl.len()) if rows is None else rows,
        reference=pl.lit(None, pl.String),
        time=times,
        value=value,
    )
    return [Marks(source, label, frame.drop_nulls("value"))]


def label_stream(sources: Sequence[Marks], times: pl.Series | None, spec: Spec, log: Log) -> Stream:
    parts, waits = [pl.DataFrame(schema=SCHEMA)], [pl.Series(dtype=pl.Int64)]
    seen: dict[Meaning, list[LabelValue]] = {"fraud": [], "good": [], "unknown": []}
    for marks in sources:
        meanings = _meanings(marks, spec)
        for value, meaning in meanings.items():
            if marks.header is not None and not _is_foreign(marks, spec):
                seen[meaning].append(_as_written(value))
        _tell(marks, meanings, log)
        values = pl.Series(list(meanings), dtype=marks.frame["value"].dtype)
        fraud, good = (
            values.filter(pl.Series([m == kind for m in meanings.values()], dtype=pl.Boolean))
            for kind in ("fraud", "good")
        )
        frame = marks.frame.with_columns(fraud=pl.col("value").is_in(fraud.implode()))
        if len(fraud) + len(good) < len(values):
            frame = frame.filter(pl.col("fraud") | pl.col("value").is_in(good.implode()))
        frame = _timed(frame.select(SCHEMA.names()), times, marks.source, spec, log)
        if times is not None and not marks.by_staff and frame["time"].count():
            known = frame.filter("fraud").group_by("row").agg(pl.min("time")).drop_nulls()
            waits.append((known["time"] - times.gather(known["row"])).dt.total_microseconds())
        parts.append(frame)
    settings = spec.labels
    if sources and settings.fraud is None:
        inverted = counts_good_news(spec.column("label") or "")
        frauds = _distinct(seen["fraud"]) or (int(not inverted),)
        settings = replace(settings, fraud=frauds, good=settings.good or _distinct(seen["good"]))
    return Stream(pl.concat(parts), settings, pl.concat(waits))


def _is_foreign(marks: Marks, spec: Spec) -> bool:
    """A file's `is_fraud` keeps its meaning beside a label column in which 1 is good news."""
    own, header = spec.column("label") or "", marks.header or ""
    return (
        counts_good_news(own) and not counts_good_news(header) and bool(FRAUD & set(words(header)))
    )


def _meanings(marks: Marks, spec: Spec) -> dict[LabelValue, Meaning]:
    values = marks.frame["value"].unique().sort().to_list()
    if marks.header is None:
        return dict.fromkeys(values, "fraud")
    where = f"{marks.source}, column {quoted(marks.header)}"
    if len(values) > MOST_VALUES:
        raise InputError(
            f"{where} has {len(values):,} different values, so it cannot be the label. "
            "Name the right column with --label."
        )
    settings = Labels() if _is_foreign(marks, spec) else spec.labels
    listed: dict[str, Meaning] = {plain(value): "unknown" for value in settings.unknown}
    listed |= {plain(value): "good" for value in settings.good or ()}
    frauds = {plain(value) for value in settings.fraud or ()}
    listed |= dict.fromkeys(frauds, "fraud")
    inverted = counts_good_news(marks.header)

    def meaning(value: str) -> Meaning | None:
        if value in listed:
            return listed[value]
        answer = value in ("0", "1")
        usual = label_meaning(value, inverted)
        if marks.gives_reasons and not answer and usual != "good":
            usual = reason_meaning(value)
        # `fraud = [1]` says nothing about words, nor `fraud = ["scam"]` about yes and no.
        speaks = any((fraud in ("0", "1")) == answer or fraud.isdigit() for fraud in frauds)
        speaks &= answer or not all(fraud.lstrip("-").isdigit() for fraud in frauds)
        if usual == "unknown" or not frauds:
            return usual
        if answer and frauds & {"0", "1"}:
            return "good"
        if settings.good is None and (speaks or (usual is None and value.lstrip("-").isdigit())):
            return "unknown" if marks.gives_reasons else "good"
        return usual

    found = {value: meaning(plain(value)) for value in values}
    if strange := [value for value, known in found.items() if known is None]:
        raise InputError(
            f"{where}: cannot tell whether {listing(strange, 6)} means fraud. If that is a slip, "
            "correct it. Otherwise sort the values in a spec, a text file given with --spec:\n"
            f"  [labels]\n  fraud = [{quoted(strange[0])}]   # every other value is then good\n"
            "  unknown = []   # values that mean no label"
        )
    return {value: known for value, known in found.items() if known}


def _tell(marks: Marks, meanings: dict[LabelValue, Meaning], log: Log) -> None:
    if marks.header is None:
        log.note(f"Every event listed in {marks.source} counts as fraud.")
        return
    spoken = {value: meaning for value, meaning in meanings.items() if plain(value)}
    if not marks.gives_reasons and "unknown" not in spoken.values():
        return
    counts = dict(marks.frame["value"].value_counts().iter_rows())
    titles = {
        "fraud": "Fraud",
        "good": "Good",
        "unknown": "Not fraud" if marks.gives_reasons else "No label",
    }
    for kind, title in titles.items():
        values = sorted(
            (v for v, meaning in spoken.items() if meaning == kind),
            key=counts.__getitem__,
            reverse=True,
        )
        if values and (marks.gives_reasons or kind == "unknown"):
            shown = ", ".join(f"{quoted(value)} ({counts[value]:,})" for value in values[:15])
            log.note(f"{title} in {marks.source}: {shown}{' and others' * (len(values) > 15)}.")


def _timed(
    frame: pl.DataFrame, times: pl.Series | None, source: str, spec: Spec, log: Log
) -> pl.DataFrame:
    """Label times that can be believed, in order; a label cannot be known before its event."""
    if not frame["time"].count():
        return frame
    if times is None:
        return frame.sort("time", maintain_order=True).with_columns(time=pl.lit(None, MOMENT))
    known, happened = frame["time"], times.gather(frame["row"])
    early = known <= happened
    if early.count() and int(early.sum()) >= COPIED * early.count():
        log.note(f"The label times in {source} only copy the event times, so the delay applies.")
        return frame.with_columns(time=pl.lit(None, MOMENT))
    local = known.dt.convert_time_zone(spec.time_zone or "UTC").dt.replace_time_zone(None)
    if (
        any((clock.dt.epoch("us") % DAY == 0).all() for clock in (local, known))
        and not (times.dt.epoch("us").head(1_000) % (DAY // 96) == 0).all()
    ):
        known = known.dt.offset_by("1d")  # A bare date is surely known only once that day is over.
        early = known <= happened
    if early.any():
        log.note(
            f"In {source}, {count(int(early.sum()), 'label time')} did not follow the event, "
            "so the delay applies there."
        )
    frame = frame.with_columns(time=known.set(early.fill_null(False), None))
    return frame.sort("time", maintain_order=True)


def _as_written(value: LabelValue) -> LabelValue:
    text = str(value).strip()
    return (
        int(text)
        if text.isascii() and text.isdigit()
        else text
        if isinstance(value, str)
        else value
    )


def _distinct(values: list[LabelValue]) -> tuple[LabelValue, ...]:
    return tuple({plain(value): value for value in reversed(values)}.values())[::-1]
