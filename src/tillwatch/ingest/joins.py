"""Adding another file's columns to the events, through references found by their values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from tillwatch.errors import InputError
from tillwatch.ingest import words as w
from tillwatch.ingest.assignment import assign_roles
from tillwatch.ingest.columns import Typist
from tillwatch.ingest.log import Log, count, quoted
from tillwatch.ingest.profiles import Profile, spread
from tillwatch.ingest.sheet import Sheet, header_key
from tillwatch.ingest.text import read_keys
from tillwatch.spec import Spec

LEAST_MATCHED = 0.5
SAMPLE = 20_000
ONCE = ("time", "amount", "currency", "quantity", "outcome", "label", "label_time")
NEVER_KEYS = (
    "time",
    "amount",
    "currency",
    "quantity",
    "outcome",
    "label",
    "label_time",
    "date",
    "country",
    "name",
)


@dataclass(frozen=True)
class Joined:
    sheets: list[Sheet]
    aliases: dict[str, str]  # a further payment of an order: its main payment


def join(sheets: list[Sheet], others: Sequence[Sheet], spec: Spec, typist: Typist) -> Joined:
    """Files with the same headers, such as one a month, are joined as one."""
    groups: dict[object, list[Sheet]] = {}
    for other in others:
        groups.setdefault(
            other.export or frozenset(map(header_key, other.cells.columns)), []
        ).append(other)
    aliases: dict[str, str] = {}
    for group in groups.values():
        events = [sheet for sheet in sheets if not sheet.partial]
        joined = _join(events, _as_one(group), spec, typist)
        sheets = joined.sheets + [sheet for sheet in sheets if sheet.partial]
        aliases |= joined.aliases
    return Joined(sheets, aliases)


def _as_one(group: list[Sheet]) -> Sheet:
    """The files as one sheet that knows its roles, with the newest row for each id."""
    first = group[0]
    assigned = assign_roles(group, Spec(), Log())
    parts = [
        pl.DataFrame(
            {name: sheet.cells[column] for name in assigned.roles if (column := sheet.find(name))}
        )
        for sheet in group
    ]
    whole = replace(
        first,
        name=first.name if len(group) == 1 else " + ".join(sheet.name for sheet in group[:3]),
        cells=pl.concat(parts, how="diagonal_relaxed"),
        rows=pl.concat([sheet.row_numbers() for sheet in group]),
        roles=assigned.roles,
        left_out=assigned.left_out,
        reports=tuple(report for sheet in group for report in sheet.reports),
    )
    if whole.having("label"):
        keys = dict.fromkeys(whole.having("id", "reference"), "reference")
        roles = keys | {name: whole.roles[name] for name in whole.having("label", "label_time")}
        whole = replace(
            whole,
            reports=(*whole.reports, replace(whole, roles=roles, reports=()))
            if keys
            else whole.reports,
        )
    return (
        whole.keep(
            whole.cells[[c for c in whole.having("id")] or whole.cells.columns]
            .hash_rows()
            .is_last_distinct()
        )
        if len(group) > 1 or not whole.having("id")
        else whole
    )


def _join(sheets: list[Sheet], other: Sheet, spec: Spec, typist: Typist) -> Joined:
    roles = assign_roles(sheets, spec, Log()).roles
    own, theirs = _link(sheets, roles, other)
    outcomes = _outcomes(other, typist)
    failed = outcomes.is_in(["failed", "declined"]).fill_null(False)
    names = _new_names(other, theirs, sheets, spec)
    keys = _keys(other.cells[theirs]).rename({"row": "match"})
    keys = keys.with_columns(failed=failed.gather(keys["match"]))
    ids = next((_texts(other.cells[name]) for name in other.having("id")), None)
    result, aliases, matched = [], dict[str, str](), 0
    for sheet in sheets:
        pairs = _pairs(sheet, own, keys, other, theirs, several=bool(other.having("amount")))
        main = pairs.unique("row", keep="first")
        matched += len(main)
        rows = pl.int_range(len(sheet), eager=True)
        at = rows.replace_strict(main["row"], main["match"], default=None, return_dtype=pl.Int64)
        if ids is not None:
            further = pairs.filter(~pl.col("failed"), ~pl.col("row").is_first_distinct())
            aliases |= zip(
                ids.gather(further["match"]), ids.gather(at.gather(further["row"])), strict=True
            )
        result.append(_attached(sheet, other, names, at, outcomes, roles))
    total = sum(map(len, sheets))
    summary = (
        f"{quoted(own)} matches {quoted(theirs)} of {other.name} for {matched:,} of "
        f"{count(total, 'event')} ({matched / total:.0%})"
    )
    if matched < LEAST_MATCHED * total:
        raise InputError(
            f"only a few events can be joined: {summary}. Export both files for the same period, "
            "and leave out orders that were paid another way."
        )
    typist.log.note(f"Joined: {summary}.")
    result[0] = replace(result[0], reports=result[0].reports + other.reports)
    if failed.any() and other.having("time") and other.having("id"):
        typist.log.note(f"Kept {count(int(failed.sum()), 'failed payment')} as history.")
        result.append(
            _attempts(other.keep(failed), outcomes.filter(failed), names, roles, result[0])
        )
    return Joined(result, {name: main for name, main in aliases.items() if name and main})


def _texts(column: pl.Series) -> pl.Series:
    return read_keys(column).values.cast(pl.String)


def _keys(column: pl.Series) -> pl.DataFrame:
    """Each row's key, or the several in a cell such as "Order #1001" or "ch_1 + ch_2"."""
    key = pl.col("key")
    rows = (
        _texts(column)
        .str.to_lowercase()
        .to_frame("key")
        .with_columns(row=pl.int_range(pl.len()))
        .drop_nulls()
    )
    several = rows.filter(key.str.contains("[ ,;]")).with_columns(
        key.str.extract_all(r"[\w.@-]*\d[\w.@-]*|[\w.@-]{16,}")
    )
    return (
        pl.concat([rows.with_columns(key.str.strip_prefix("#")), several.explode("key")])
        .drop_nulls()
        .unique(maintain_order=True)
    )


def _link(sheets: list[Sheet], roles: dict[str, str], other: Sheet) -> tuple[str, str]:
    """The two columns whose values meet for the most events."""
    sheet = max(sheets, key=len)
    payments = bool(other.having("amount"))
    left = {
        name: values
        for name, role in roles.items()
        if (column := sheet.find(name))
        and _may_link(
            values := sheet.cells[column].gather_every(len(sheet) // SAMPLE + 1), role, payments
        )
        and (not payments or values.drop_nulls().n_unique() > 0.8 * values.count())
    }
    right = {
        name: values
        for name, role in other.roles.items()
        if _may_link(values := other.cells[name], role, payments)
        and values.drop_nulls().n_unique() > (0.2 if payments else 0.9) * values.count()
    }
    own_keys = {name: _keys(values) for name, values in left.items()}
    best, link = (0, False), None
    for theirs, values in right.items():
        known = _keys(values)["key"].implode()
        for own, keys in own_keys.items():
            met = keys.filter(pl.col("key").is_in(known))
            same = header_key(own) == header_key(theirs) != "id"
            # Small whole numbers meet by chance, so they need a name that makes them a reference.
            named = same or bool((w.EVENT | {"description", "reference"}) & set(w.words(theirs)))
            if (
                not named
                and met["key"].str.contains(r"^\d{1,7}$").all()
                and header_key(own) != header_key(theirs)
            ):
                continue
            if len(met) and (fit := (met["row"].n_unique(), named)) > best:
                best, link = fit, (own, theirs)
    if link is None:
        raise InputError(
            f"nothing links {other.name} to {sheet.name}: no column of one holds the references of "
            "the other. Export both for the same period, with the order number or payment id in each."
        )
    return link


def _may_link(values: pl.Series, role: str, payments: bool) -> bool:
    """Two orders of one buyer are not one payment, so payments link only by references."""
    personal = ("email", "phone", "address", "ip", "card")
    if role in NEVER_KEYS or (payments and role in personal):
        return False
    profile = Profile(values.name, values, spread(values.drop_nulls()))
    if profile.says(set(w.AMOUNT) | {"fee", "tax"}) or (
        payments and profile.says(w.ACTOR - {"merchant", "shop"})
    ):
        return False
    return profile.kind in ("whole", "text", "email", "ip") and (
        profile.kind == "whole" or not payments or profile.share(r"\d|\S{16}") > 0.5
    )


def _outcomes(other: Sheet, typist: Typist) -> pl.Series:
    for name in other.having("outcome"):
        return typist.read([other], {name: "outcome"})[0].cells[name]
    return pl.repeat(None, len(other), dtype=pl.String, eager=True)


def _new_names(other: Sheet, link: str, sheets: list[Sheet], spec: Spec) -> dict[str, str]:
    """The columns to add, renamed where the events have one so named."""
    saved = {header_key(name) for name in spec.columns}
    names = {}
    for name, role in other.roles.items():
        longer = f"{name} (joined)"
        taken = header_key(longer) in saved or any(sheet.find(name) for sheet in sheets)
        labels_here = role in ("label", "label_time") and not other.having("id", "reference")
        if (role not in ONCE or labels_here) and not (name == link and taken and role != "id"):
            names[name] = longer if taken else name
    return names


def _pairs(
    sheet: Sheet, own: str, keys: pl.DataFrame, other: Sheet, theirs: str, several: bool
) -> pl.DataFrame:
    """Each event's matches, the one that paid first."""
    if (column := sheet.find(own)) is None:
        raise InputError(f"{sheet.name} has no column {quoted(own)} to join {other.name} by.")
    keys = keys.filter(pl.len().over("key") <= 1_000)  # Commoner values are words, not references.
    pairs = (
        _keys(sheet.cells[column]).join(keys, on="key").select("row", "match", "failed").unique()
    )
    if not several and pairs["row"].is_duplicated().any():
        twice = pairs.filter(pl.col("row").is_duplicated()).sort("row", "match")["match"]
        raise InputError(
            f"{other.where(twice[1])}: its {quoted(theirs)} is also on {other.where(twice[0])}, so "
            "an event would match both. Keep one of them."
        )
    return pairs.sort("row", "failed", "match")


def _attached(
    sheet: Sheet,
    other: Sheet,
    names: dict[str, str],
    at: pl.Series,
    outcomes: pl.Series,
    roles: dict[str, str],
) -> Sheet:
    """A failed payment stays an event of its own, so it lends the order nothing but its outcome."""
    outcome = outcomes.gather(at)
    paid = at.set(outcome.is_in(["failed", "declined"]).fill_null(False), None)
    columns = [other.cells[name].gather(paid).alias(new) for name, new in names.items()]
    fixed = {
        new: "reference" if other.roles[name] == "id" else other.roles[name]
        for name, new in names.items()
    }
    left_out = {new: other.left_out[name] for name, new in names.items() if name in other.left_out}
    if other.having("outcome"):
        own = next((sheet.find(name) for name, role in roles.items() if role == "outcome"), None)
        if own is None or own in sheet.left_out:
            columns.append(outcome.alias("Payment outcome"))
            fixed["Payment outcome"] = "outcome"
        elif not w.stop_named(own):
            stopped = outcome.is_in(["refunded", "cancelled"]).fill_null(False)
            columns.append(outcome.zip_with(stopped, _texts(sheet.cells[own])).alias(own))
    guessed = other.export is None
    return replace(
        sheet.adding(*columns),
        roles=sheet.roles
        | {
            name: role
            for name, role in fixed.items()
            if not guessed or role in ("reference", "outcome", "ignore")
        },
        left_out=sheet.left_out | left_out,
        in_utc=sheet.in_utc | {new for name, new in names.items() if name in other.in_utc},
    )


def _attempts(
    failed: Sheet, outcomes: pl.Series, names: dict[str, str], roles: dict[str, str], events: Sheet
) -> Sheet:
    """Failed payments as events, under the orders' column names."""
    renamed = {new: name for name, new in names.items()}
    for role in ("id", "time", "amount", "currency", "email"):
        own = next((name for name in roles if roles[name] == role), None)
        if own and failed.having(role):
            renamed[own] = failed.having(role)[0]
    outcome = next((name for name in roles if roles[name] == "outcome"), "Payment outcome")
    clocks = [
        name
        for name in failed.cells.columns
        if name not in renamed.values()
        and name not in renamed
        and name in (*failed.zones.values(),)
    ]
    cells = failed.cells.select(
        *(pl.col(name).alias(new) for new, name in renamed.items()), *clocks
    )
    return Sheet(
        failed.name,
        cells.with_columns(outcomes.alias(outcome)),
        failed.rows,
        roles={new: events.roles[new] for new in renamed if new in events.roles},
        left_out=events.left_out,
        zones={new: failed.zones[name] for new, name in renamed.items() if name in failed.zones},
        in_utc=frozenset(new for new, name in renamed.items() if name in failed.in_utc),
        partial=True,
    )
