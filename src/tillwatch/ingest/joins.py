"""Adding another file's columns to the events: payments, or a list of customers or products."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from tillwatch.errors import InputError
from tillwatch.ingest.assignment import assign_roles
from tillwatch.ingest.clocks import whole_times
from tillwatch.ingest.links import find_link, key_texts, keys_by_row
from tillwatch.ingest.log import Log, count, quoted
from tillwatch.ingest.outcomes import never_paid, read_outcomes
from tillwatch.ingest.sheet import Sheet, header_key
from tillwatch.ingest.words import stop_named
from tillwatch.spec import Spec

LEAST_MATCHED = 0.5
MOST_ATTEMPTS = 1_000
OUTCOME = "Payment outcome"
# What a joined column becomes. None drops it: the order has its own, and its money counts once.
FROM_PAYMENTS = dict.fromkeys(["time", "amount", "currency", "quantity"]) | {"id": "reference"}
FROM_LISTS = {"id": None, "time": "date", "amount": "number", "quantity": "number"}


def join(sheets: list[Sheet], others: Sequence[Sheet], spec: Spec, log: Log) -> list[Sheet]:
    """Files with the same headers, such as one for each month, are joined as one."""
    groups: dict[object, list[Sheet]] = {}
    for other in others:
        kind = other.export or frozenset(map(header_key, other.cells.columns))
        groups.setdefault(kind, []).append(other)
    attempts: list[Sheet] = []
    for group in groups.values():
        sheets, failed = _join(sheets, _as_one(group), spec, log)
        attempts += failed
    return sheets + attempts


def _as_one(group: list[Sheet]) -> Sheet:
    """The files as one sheet that knows its roles, with the newest row for each id."""
    assigned = assign_roles(group, Spec(), Log())
    parts = [
        sheet.cells.select(pl.col(c).alias(n) for n in assigned.roles if (c := sheet.find(n)))
        for sheet in group
    ]
    whole = replace(
        group[0],
        name=" + ".join(sheet.name for sheet in group[:3]),
        cells=pl.concat(parts, how="diagonal_relaxed"),
        rows=pl.concat([sheet.row_numbers() for sheet in group]),
        roles=assigned.roles,
        left_out=assigned.left_out,
        reports=tuple(report for sheet in group for report in sheet.reports),
    )
    identity = whole.cells.select(whole.having("id") or ~pl.selectors.nested())
    return whole.keep(identity.hash_rows().is_last_distinct())


def _join(
    sheets: list[Sheet], other: Sheet, spec: Spec, log: Log
) -> tuple[list[Sheet], list[Sheet]]:
    """The events with their new columns, and the failed payments as events of their own."""
    payments = bool(other.having("time") and other.having("amount", "outcome", "card"))
    roles = assign_roles(sheets, spec, Log()).roles
    own, theirs = find_link(max(sheets, key=len), roles, other, payments)
    outcomes = pl.repeat(None, len(other), dtype=pl.String, eager=True)
    for name in other.having("outcome") if payments else ():
        outcomes = read_outcomes(other, name, spec, log)
    keys = keys_by_row(other.cells[theirs]).rename({"row": "match"})
    keys = keys.filter(pl.len().over("key") <= MOST_ATTEMPTS)  # Commoner ones are mere words.
    keys = keys.with_columns(failed=never_paid(outcomes).gather(keys["match"]))
    pairs = [_pairs(sheet, own, keys, other, payments) for sheet in sheets]
    _report(sum(p["row"].n_unique() for p in pairs), sum(map(len, sheets)), own, theirs, other, log)

    has_own = {role for name, role in roles.items() if sheets[0].find(name)}
    lent = _lent(other, payments, has_own)
    names = _new_names([n for n in lent if n != theirs or lent[n] == "reference"], sheets, spec)
    outcome = next((n for n, role in roles.items() if role == "outcome"), OUTCOME)
    joined = [
        _attached(sheet, other, {name: (new, lent[name]) for name, new in names.items()}, found)
        for sheet, found in zip(sheets, pairs, strict=True)
    ]
    if outcomes.count():
        joined = [
            _with_outcome(s, outcome, outcomes, p) for s, p in zip(joined, pairs, strict=True)
        ]
    joined[0] = replace(joined[0], reports=joined[0].reports + _reports(other, payments))
    failed = never_paid(outcomes)
    if not failed.any() or ("id" in has_own and not other.having("id")):
        return joined, []
    log.note(f"Kept {count(int(failed.sum()), 'failed payment')} as history.")
    attempts = _as_events(other.keep(failed), names, roles, joined[0])
    return joined, [attempts.adding(outcomes.filter(failed).alias(outcome))]


def _pairs(
    sheet: Sheet, own: str, keys: pl.DataFrame, other: Sheet, payments: bool
) -> pl.DataFrame:
    """Each event's matches, the one that paid first."""
    if (column := sheet.find(own)) is None:
        raise InputError(f"{sheet.name} has no column {quoted(own)} to join {other.name} by.")
    pairs = keys_by_row(sheet.cells[column]).join(keys, on="key").drop("key").unique()
    pairs = pairs.sort("row", "failed", "match")
    twice = pairs.filter(pl.col("row").is_duplicated())["match"]
    if len(twice) and not payments:
        raise InputError(
            f"{other.where(twice[0])} and {other.where(twice[1])} match the same event by "
            f"{quoted(own)}. Keep one of them."
        )
    return pairs


def _report(matched: int, total: int, own: str, theirs: str, other: Sheet, log: Log) -> None:
    summary = (
        f"{quoted(own)} matches {quoted(theirs)} of {other.name} for {matched:,} of "
        f"{count(total, 'event')} ({matched / total:.0%})"
    )
    if matched < LEAST_MATCHED * total:
        raise InputError(
            f"too few events can be joined: {summary}. Export both files for the same period, "
            "and leave out orders that were paid another way."
        )
    log.note(f"Joined: {summary}.")


def _lent(other: Sheet, payments: bool, has_own: set[str]) -> dict[str, str]:
    """The columns that the events take from the other file, with their new roles."""
    changes: dict[str, str | None] = {"outcome": None}
    changes |= FROM_PAYMENTS if payments else FROM_LISTS
    if payments:
        changes |= {role: role for role in ("time", "amount") if role not in has_own}
        changes |= {"currency": "currency"} if "amount" not in has_own else {}
    if "label" in has_own or (payments and other.having("id")):
        changes |= {"label": None, "label_time": None}
    roles = {name: changes.get(role, role) for name, role in other.roles.items()}
    return {name: role for name, role in roles.items() if role is not None}


def _reports(other: Sheet, payments: bool) -> tuple[Sheet, ...]:
    """Labels among payments arrive as a label file, since an order may have several payments."""
    if not (payments and other.having("label") and other.having("id")):
        return other.reports
    roles = {name: other.roles[name] for name in other.having("id", "label", "label_time")}
    return (*other.reports, replace(other, roles=roles))


def _new_names(columns: list[str], sheets: list[Sheet], spec: Spec) -> dict[str, str]:
    """A column is renamed where the events have one so named, or had in training."""
    saved = {header_key(name) for name in spec.columns}
    longer = {name: f"{name} (joined)" for name in columns}
    return {
        name: new if header_key(new) in saved or any(s.find(name) for s in sheets) else name
        for name, new in longer.items()
    }


def _first_matches(pairs: pl.DataFrame, rows: int) -> pl.Series:
    first = pairs.unique("row", keep="first")
    every = pl.int_range(rows, eager=True)
    return every.replace_strict(first["row"], first["match"], default=None, return_dtype=pl.Int64)


def _attached(
    sheet: Sheet, other: Sheet, lent: dict[str, tuple[str, str]], pairs: pl.DataFrame
) -> Sheet:
    """`lent` gives each column its new name and role. Failed payments lend nothing."""
    paid = pairs.filter(~pl.col("failed"))
    at = _first_matches(paid, len(sheet))
    same_order = {}
    for name in other.having("id"):
        further, ids = paid.filter(~pl.col("row").is_first_distinct()), key_texts(other.cells[name])
        main = ids.gather(at.gather(further["row"]))
        same_order = {
            a: b for a, b in zip(ids.gather(further["match"]), main, strict=True) if a and b
        }
    # Mere guesses are made again with the events, so that they are screened for leaks.
    settled = {
        new: role
        for name, (new, role) in lent.items()
        if other.export
        or role in ("reference", "ignore", "time", "amount")
        or name in other.having("time")
    }
    return replace(
        sheet.adding(*(other.cells[name].gather(at).alias(new) for name, (new, _) in lent.items())),
        roles=sheet.roles | settled,
        left_out=sheet.left_out
        | {lent[n][0]: why for n, why in other.left_out.items() if n in lent},
        in_utc=sheet.in_utc | {lent[name][0] for name in other.in_utc if name in lent},
        same_order=sheet.same_order | same_order,
    )


def _with_outcome(sheet: Sheet, name: str, outcomes: pl.Series, pairs: pl.DataFrame) -> Sheet:
    """An order is stopped if either file says so."""
    outcome, own = outcomes.gather(_first_matches(pairs, len(sheet))), sheet.find(name)
    if own is None:
        return replace(sheet.adding(outcome.alias(name)), roles=sheet.roles | {name: "outcome"})
    undone = outcome.is_in(["refunded", "cancelled"]).fill_null(False)
    if stop_named(own):
        outcome = outcome.replace(["refunded", "cancelled"], "yes")
    return sheet.adding(outcome.zip_with(undone, key_texts(sheet.cells[own])).alias(own))


def _as_events(failed: Sheet, names: dict[str, str], roles: dict[str, str], orders: Sheet) -> Sheet:
    """Failed payments under the orders' column names."""
    time = failed.having("time")[0]
    failed = failed.adding(whole_times(failed, time)[0])
    sources = {new: name for name, new in names.items()}
    for role in ("id", "time", "amount", "currency", "email"):
        if (own := next((name for name in roles if roles[name] == role), None)) and failed.having(
            role
        ):
            sources[own] = failed.having(role)[0]
    return Sheet(
        failed.name,
        failed.cells.select(pl.col(name).alias(new) for new, name in sources.items()),
        failed.rows,
        roles=orders.roles,
        left_out=orders.left_out,
        in_utc=frozenset(new for new, name in sources.items() if name in failed.in_utc),
        partial=True,
    )
