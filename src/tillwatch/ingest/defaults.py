"""The settings that training assumes where the spec is silent."""

import math
from dataclasses import replace
from typing import Literal

import numpy as np
import polars as pl

from tillwatch.ingest.assignment import Assignment, column_of
from tillwatch.ingest.currencies import UNITS_PER_DOLLAR
from tillwatch.ingest.labels import Stream
from tillwatch.ingest.leaks import leaking_columns
from tillwatch.ingest.log import Log, count, listing
from tillwatch.ingest.outcomes import STOPPED
from tillwatch.ingest.recognition import UNNEEDED
from tillwatch.ingest.words import words
from tillwatch.spec import Economics, Spec, duration, microseconds
from tillwatch.spec.settings import Domain

USUAL_DELAYS = {"orders": "30d", "listings": "14d", "clicks": "1d"}
DOMAIN_WORDS: dict[Domain, str] = {
    "orders": "order billing shipping card payment checkout chargeback cbk transaction",
    "clicks": "click clicks impression attributed install installed publisher placement creative",
    "listings": "listing listed seller auction bidder bid posted title",
}
FEWEST_WAITS = 5
BUSY_DELAY, CLICKS_IN_A_DELAY = "1h", 2_500_000
MARGIN, FEE, REVIEW_COST, REVIEW_SHARE, USUAL_ORDER = 0.25, 15, 3, 0.02, 60
# How often an analyst's verdict is right, on frauds and on good events alike.
REVIEW_ACCURACY = 0.9
EXACT_SPAN_ROWS = 2_000_000


def resolved(
    spec: Spec, table: pl.DataFrame, stream: Stream, assigned: Assignment, log: Log, events: int
) -> tuple[Spec, dict[str, str]]:
    """The spec with every setting filled, and why each of its ignored columns is ignored.

    `table` holds the events, or a sample if there are more `events` than that.
    """
    spec = replace(spec, domain=spec.domain or _domain_of(spec))
    times, amounts = (column_of(table, spec, role) for role in ("time", "amount"))
    if times is None:
        log.note("No column gives the time, so this is a plain table, with no windows.")
    elif spec.labels.delay is None:
        delay = _delay_of(spec, times, stream.waits, log, events)
        spec = replace(spec, labels=replace(spec.labels, delay=delay))
    truth = pl.Series(dtype=pl.Boolean)
    if len(stream.labels):
        truth, could = standing_labels(stream.labels, len(table)), _could_be_reported(table, spec)
        unreported = spec.labels.unreported or _unreported_of(stream.labels, truth, could)
        spec = replace(spec, labels=replace(spec.labels, unreported=unreported))
        if unreported == "good":
            truth = truth.set(truth.is_null() & could, False)
        if amounts is not None and (negative := int((amounts < 0).sum())):
            log.note(f"{count(negative, 'event')} with a negative amount: leave out any refunds.")
    guessed = {name: role for name, role in spec.columns.items() if name in assigned.guessed}
    leaks = leaking_columns(table, guessed, truth, times)
    left_out = assigned.left_out | leaks
    if spec.formats.clock in left_out:
        left_out[str(spec.formats.clock)] = "read as the time of day"
    for why in dict.fromkeys(left_out.values()):
        names = [name for name in left_out if left_out[name] == why]
        log.note(f"Left out ({why}): {listing(names, 5 if why == UNNEEDED else 30)}.")
    economics = _economics_of(spec, amounts, int(truth.sum()) / max(1, truth.count()))
    columns = spec.columns | dict.fromkeys(leaks, "ignore")
    return replace(spec, columns=columns, economics=economics), left_out


def without_events(spec: Spec) -> Spec:
    """The spec with every setting filled, for a business that has no events yet."""
    spec = replace(spec, domain=spec.domain or _domain_of(spec), time_zone=spec.time_zone or "UTC")
    delay = spec.labels.delay or USUAL_DELAYS[str(spec.domain)]
    labels = replace(spec.labels, delay=delay, unreported=spec.labels.unreported or "good")
    return replace(spec, labels=labels, economics=_economics_of(spec, None, 0))


def _domain_of(spec: Spec) -> Domain:
    said = {word for name in spec.columns for word in words(name)}
    votes = {domain: len(said & set(marks.split())) for domain, marks in DOMAIN_WORDS.items()}
    if spec.column("amount") is None and "ip" in said and said & {"app", "channel", "campaign"}:
        votes["clicks"] += 1
    return max(votes, key=votes.__getitem__)


def _delay_of(spec: Spec, times: pl.Series, waits: pl.Series, log: Log, events: int) -> str:
    if len(waits) >= FEWEST_WAITS:
        delay = duration(int(np.quantile(waits.to_numpy(), 0.9)))
        log.note(
            f"Of {len(waits):,} frauds with a label time, nine in ten were known within {delay}."
        )
        return delay
    usual = USUAL_DELAYS[str(spec.domain)]
    micro = times.gather_every(len(times) // 10_000) if len(times) > EXACT_SPAN_ROWS else times
    fifth = int(np.ptp(micro.dt.epoch("us").to_numpy())) // 5
    held = events * min(fifth, microseconds(usual)) / max(5 * fifth, 1)
    if spec.domain == "clicks" and held > CLICKS_IN_A_DELAY and fifth > microseconds(BUSY_DELAY):
        log.note(
            f"The clicks come so fast that the delay is {BUSY_DELAY}, since windows hold every "
            "click until it is mature. If installs take longer, set [labels] delay in a spec."
        )
        return BUSY_DELAY
    if fifth >= microseconds(usual) or not fifth:
        return usual
    delay = min(duration(fifth), usual, key=microseconds)
    if delay != usual:
        log.note(
            f"The events span too short a time for the usual delay of {usual}, so {delay} is "
            "assumed. If labels take longer, the figures flatter: set [labels] delay in a spec."
        )
    return delay


def standing_labels(labels: pl.DataFrame, rows: int) -> pl.Series:
    """Each event's last label, or null."""
    known = labels.select("row", "fraud").drop_nulls("row")
    standing = np.full(rows, -1, np.int8)
    standing[known["row"].to_numpy()] = known["fraud"].to_numpy()
    return (pl.Series(standing) == 1).set(pl.Series(standing < 0), None)


def _could_be_reported(table: pl.DataFrame, spec: Spec) -> pl.Series:
    """The events that are mature, and that the shop did not stop."""
    could = pl.repeat(True, pl.len())
    if (time := spec.column("time")) and spec.labels.delay:
        could &= pl.col(time) <= pl.col(time).max() - pl.duration(
            microseconds=microseconds(spec.labels.delay)
        )
    if (outcome := spec.column("outcome")) and outcome in table:
        could &= ~pl.col(outcome).is_in(STOPPED).fill_null(False)
    return table.select(could).to_series()


def _unreported_of(
    labels: pl.DataFrame, standing: pl.Series, could: pl.Series
) -> Literal["good", "unknown"]:
    if not (standing.is_null() & could).any():
        return "good"
    # A good label that corrects a fraud is still part of a list of frauds.
    good = labels.filter(~pl.col("fraud"))["row"].drop_nulls()
    return "good" if good.is_in(labels.filter("fraud")["row"].implode()).all() else "unknown"


def _economics_of(spec: Spec, amounts: pl.Series | None, fraud_share: float) -> Economics:
    given = spec.economics
    value = given.value or 1
    if spec.column("amount") is None:
        fee, review_cost = 0.0, value * REVIEW_COST / USUAL_ORDER
    else:
        in_cents = {"cents", "minor"} & set(words(str(spec.column("amount"))))
        scale = 100 if in_cents else _units_per_dollar(spec, amounts)
        fee, review_cost = 0 if spec.domain == "clicks" else FEE * scale, REVIEW_COST * scale
    usual = Economics(
        # Where most traffic is waste, a quarter's margin would say to decline all of it.
        margin=min(round(fraud_share, 6), 0.999999) if fraud_share > 0.5 else MARGIN,
        chargeback_fee=fee,
        review_cost=review_cost,
        review_share=0 if spec.domain == "clicks" else REVIEW_SHARE,
        review_accuracy=REVIEW_ACCURACY,
        value=value,
    )
    return replace(usual, **{name: v for name, v in vars(given).items() if v is not None})


def _units_per_dollar(spec: Spec, amounts: pl.Series | None) -> int:
    """By the currency; where none is named, amounts in the thousands suggest a small unit."""
    if spec.currency.base in UNITS_PER_DOLLAR:
        return UNITS_PER_DOLLAR[spec.currency.base]
    usual = None if amounts is None else amounts.gather_every(len(amounts) // 2_000 + 1).median()
    if not isinstance(usual, float) or not 2_000 < usual < 1e12:
        return 1
    return int(10 ** round(math.log10(usual / USUAL_ORDER)))
