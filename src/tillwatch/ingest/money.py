"""Amounts in one currency."""

from collections.abc import Sequence

import polars as pl

from tillwatch.errors import InputError
from tillwatch.ingest.assignment import column_of
from tillwatch.ingest.columns import SIGN
from tillwatch.ingest.currencies import CODE_WORDS, currency_code
from tillwatch.ingest.log import Log, count, listing, quoted
from tillwatch.ingest.outcomes import never_paid
from tillwatch.ingest.profiles import profile, spread
from tillwatch.ingest.sheet import Sheet
from tillwatch.ingest.text import read_text
from tillwatch.ingest.words import words
from tillwatch.spec import Currency, Spec

CONVERTED, CONVERTED_TO = "Converted Amount", "Converted Currency"


def conversion_columns(sheets: Sequence[Sheet], roles: dict[str, str]) -> dict[str, str]:
    """A processor's own conversion, which is read for the money though it is no feature."""
    extra = {CONVERTED: "number", CONVERTED_TO: "category"}
    used = {sheet.find(name) for sheet in sheets for name in roles}
    found = any(all(sheet.find(name) not in {None, *used} for name in extra) for sheet in sheets)
    return extra if found and {"amount", "currency"} <= set(roles.values()) else {}


def check_no_currencies(sheets: Sequence[Sheet], spec: Spec, log: Log) -> None:
    """A model that met no currency column takes all amounts as one currency. Are they?"""
    if spec.column("currency") or not spec.column("amount"):
        return
    for sheet in sheets:
        known = {sheet.find(name) for name in spec.columns}
        for column in sheet.cells:
            if column.name in known or not profile(spread(column)).holds_currencies:
                continue
            codes = set(read_text(column).str.to_uppercase().drop_nulls())
            if len(codes | {spec.currency.base} - {None}) > 1:
                raise InputError(
                    f"{sheet.name} has amounts in {listing(sorted(codes), 6)}, but the model was "
                    f"trained on one currency, with no column {quoted(column.name)}. Convert the "
                    "amounts and remove that column, or train on an export that has it."
                )
            log.note(f"The amounts in {min(codes)} are taken to be in the currency of training.")


def in_one_currency(
    table: pl.DataFrame, spec: Spec, training: bool, log: Log
) -> tuple[pl.DataFrame, Currency]:
    """The table with its amounts converted, and the base and rates that did it."""
    amounts = column_of(table, spec, "amount")
    if amounts is None:
        return table, spec.currency
    base = spec.currency.base and currency_code(spec.currency.base, None)
    rates = {currency_code(code, base): rate for code, rate in spec.currency.rates.items()}
    written = [name for name in (*spec.having("currency")[:1], SIGN) if name in table]
    if not written:
        named = (word.upper() for word in words(amounts.name) if word in CODE_WORDS)
        return table, Currency(base or next(named, None), rates)
    codes = _codes(table.select(pl.coalesce(pl.col(written).cast(pl.String))).to_series(), base)
    converted = amounts.clear(len(amounts))
    if CONVERTED_TO in table and CONVERTED_TO not in spec.having("category", "currency"):
        targets = _codes(table[CONVERTED_TO].cast(pl.String), base)
        base = base or _commonest(targets)
        usable = targets.eq_missing(base) & (table[CONVERTED] != 0).fill_null(False)
        converted = table[CONVERTED].set(~usable, None)
        rates = _rates_paid(codes, converted / amounts, base) | rates
    base = base or _commonest(codes.filter(~codes.is_in(list(rates))))
    if base is None and rates:
        raise InputError('[currency] has rates, but no base: name theirs, such as base = "USD".')
    foreign = codes.ne_missing(base) & codes.is_not_null()
    if not foreign.any():
        return table, Currency(base, rates)
    rate = codes.replace_strict(rates | {str(base): 1.0}, default=None, return_dtype=pl.Float64)
    values = converted.fill_null(amounts * rate).zip_with(foreign, amounts)
    unpriced = values.is_null() & amounts.is_not_null()
    if (outcomes := column_of(table, spec, "outcome")) is not None:
        unpriced &= ~never_paid(outcomes)  # No money moved, and the attempt still counts.
    if unpriced.any():
        raise _no_rates(codes.filter(unpriced), str(base), spec.column("currency"), training)
    if done := values.filter(foreign).count():
        log.note(f"Converted {count(done, 'amount')} to {base}.")
    return table.with_columns(values.alias(amounts.name)), Currency(base, rates)


def _codes(written: pl.Series, base: str | None) -> pl.Series:
    names = written.drop_nulls().unique()
    codes = pl.Series([currency_code(name, base) for name in names], dtype=pl.String)
    return written.replace(names, codes)


def _commonest(codes: pl.Series) -> str | None:
    modes = codes.drop_nulls().mode().sort()
    return modes[0] if len(modes) else None


def _rates_paid(codes: pl.Series, rates: pl.Series, base: str | None) -> dict[str, float]:
    """Kept for events that have no converted amount yet, as at checkout."""
    code, rate = pl.col("code"), pl.col("rate")
    paid = pl.DataFrame({"code": codes, "rate": rates}).drop_nulls()
    paid = paid.filter(code.ne_missing(base), rate.is_between(1e-15, 1e15))
    return dict(paid.group_by(code).agg(rate.median().round_sig_figs(5)).sort(code).iter_rows())


def _no_rates(codes: pl.Series, base: str, column: str | None, training: bool) -> InputError:
    counts = codes.alias("code").value_counts().sort("count", "code", descending=[True, False])
    others = counts["code"].to_list()
    lines = [
        f"the amounts are in {quoted(base)} and also in {listing(others, 6)}, which cannot be "
        "added up as one. In a spec, a text file given with --spec, say what one unit of each "
        f"other currency is worth{'' if training else ', and train again'}:",
        "  [currency]",
        f"  base = {quoted(base)}",
        f"  rates = {{ {quoted(others[0])} = 1.0 }}   # put the real rate in place of 1.0",
    ]
    if column and training:
        lines += ["If the amounts were converted to one currency already, write instead:"]
        lines += ["  [columns]", f'  {quoted(column)} = "category"']
    return InputError("\n".join(lines))
