"""What was read and assumed, in words and as a commented spec."""

from dataclasses import replace

from tillwatch.ingest.events import Events
from tillwatch.ingest.log import count, listing
from tillwatch.ingest.recognition import AFTER_PAYMENT
from tillwatch.ingest.spool import Spool
from tillwatch.spec import ROLES, Spec

SILENCE = {"good": "counts as good once it is mature", "unknown": "stays unknown"}


def describe(events: Events | Spool) -> list[str]:
    """Plain lines to print. They hold users' text, so print them without markup."""
    spec, tally = events.spec, events.tally
    period = f", from {tally.first_day} to {tally.last_day}" if tally.first_day else ""
    lines = [f"Read {count(tally.events, 'event')} ({spec.domain}){period}."]
    for role in ROLES:
        if role != "ignore" and (names := spec.having(role)):
            lines.append(f"  {role + ':':<12}{listing(names, 8)}")
    if _has_labels(events):
        values = (
            f" Fraud is {listing(spec.labels.fraud)}."
            if spec.labels.fraud and not _only_listed(spec)
            else ""
        )
        lines.append(
            f"Labels: {count(tally.frauds, 'fraud')}, {tally.goods:,} good, "
            f"{tally.events - tally.frauds - tally.goods:,} with none.{values}"
        )
    if spec.labels.delay and spec.column("time"):
        lines.append(f"Delay: an event is mature after {spec.labels.delay}.")
    if spec.labels.unreported:
        lines.append(f"Unreported: an event with no label {SILENCE[spec.labels.unreported]}.")
    lines.append(_money(spec))
    if spec.column("time"):
        lines.append(f"Time zone: {spec.time_zone}, for times that name none and for time of day.")
    return lines + events.notes


def spec_text(events: Events | Spool, given: Spec) -> str:
    """The resolved spec, commented. What depends on labels or on `decides` stays open to them."""
    from tillwatch.spec.commented import commented

    spec = replace(events.spec, labels=replace(events.spec.labels, good=given.labels.good))
    if spec.domain != "orders":
        spec = replace(spec, decides=given.decides)
    remarks = {f"columns.{name}": why for name, why in events.left_out.items()}
    suggested = {path for path, why in remarks.items() if why == AFTER_PAYMENT}
    if given.labels.fraud is None and spec.column("label") is None:
        # Later disputes bring other reasons, which a fixed list would pass over.
        suggested.add("labels.fraud")
        remarks["labels.fraud"] = "remove the first # to choose which reasons count"
    if not _has_labels(events):
        unlabelled = {
            "labels.delay": given.labels.delay,
            "economics.margin": given.economics.margin,
        }
        suggested |= {path for path, value in unlabelled.items() if value is None}
    return commented(spec, remarks, suggested)


def _has_labels(events: Events | Spool) -> bool:
    return len(events.labels) > 0 or events.tally.frauds + events.tally.goods > 0


def _only_listed(spec: Spec) -> bool:
    return spec.column("label") is None and spec.labels.fraud == (1,) and not spec.labels.good


def _money(spec: Spec) -> str:
    money, unit = spec.economics, f" {spec.currency.base}" if spec.currency.base else ""
    parts = [f"margin {100 * (money.margin or 0):.4g}%"]
    if spec.column("amount") is None:
        parts.append(f"each event worth {money.value:,.10g}")
    parts.append(f"chargeback fee {money.chargeback_fee:,.10g}{unit}")
    if money.review_share:
        parts.append(
            f"review cost {money.review_cost:,.10g}{unit}, "
            f"for at most {100 * money.review_share:.4g}% of events"
        )
    else:
        parts.append("no review")
    return f"Money: {', '.join(parts)}."
