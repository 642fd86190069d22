"""Amounts in one currency."""

from collections.abc import Sequence

import polars as pl

from tillwatch.errors import InputError
from tillwatch.ingest.columns import SIGN
from tillwatch.ingest.currencies import currency_code
from tillwatch.ingest.log import Log, count, listing
from tillwatch.ingest.roles import CURRENCY_CODES
from tillwatch.ingest.sheet import Sheet
from tillwatch.ingest.words import words
from tillwatch.spec import Currency, Spec

CONVERTED, CONVERTED_TO = "Converted Amount", "Converted Currency"


def conversion_columns(sheets: Sequence[Sheet], roles: dict[str, str]) -> dict[str, str]:
    """A processor's own conversion, which is read for the money though it is no feature."""
    extra = {CONVERTED: "number", CONVERTED_TO: "category"}
    used = {sheet.find(name) for sheet in sheets for name in roles}
    found = any(all(sheet.find(name) not in {None, *used} for name in extra) for sheet in sheets)
    return extra if found and {"amount", "currency"} <= set(roles.values()) else {}


def in_one_currency(
    table: pl.DataFrame, spec: Spec, training: bool, log: Log
) -> tuple[pl.DataFrame, Currency]:
    amount, given = spec.column("amount"), spec.currency
    if amount is None or amount not in table:
        return table, given
    base = given.base and currency_code(given.base, None)
    rates = {currency_code(code, base): rate for code, rate in given.rates.items()}
    written = [name for name in (spec.column("currency"), SIGN) if name in table]
    if not written:
        named = [word.upper() for word in words(amount) if word in CURRENCY_CODES]
        return table, Currency(base or next(iter(named), None), rates)
    codes = _codes(table.select(pl.coalesce(written).cast(pl.String)).to_series(), base)
    money = pl.DataFrame({"amount": table[amount], "code": codes, "converted": None})
    if CONVERTED_TO in table and CONVERTED_TO not in spec.having("category", "currency"):
        targets = _codes(table[CONVERTED_TO].cast(pl.String), base)
        base = base or _commonest(targets)
        usable = targets.eq_missing(base) & (table[CONVERTED] != 0).fill_null(False)
        money = money.with_columns(converted=table[CONVERTED].set(~usable, None))
        rates = _rates_paid(money, base) | rates
    base = base or _commonest(codes.filter(~codes.is_in(list(rates))))
    if base is None and rates:
        raise InputError('[currency] has rates, but no base: name theirs, such as base = "USD".')
    foreign = codes.ne_missing(base) & codes.is_not_null()
    if not foreign.any():
        return table, Currency(base, rates)
    rate = codes.replace_strict(rates | {str(base): 1.0}, default=None, return_dtype=pl.Float64)
    values = money["converted"].cast(pl.Float64).fill_null(money["amount"] * rate)
    values = values.zip_with(foreign, money["amount"])
    unpriced = values.is_null() & money["amount"].is_not_null()
    if (outcome := spec.column("outcome")) in table:
        unpriced &= ~table[str(outcome)].is_in(["failed", "declined"]).fill_null(False)
    if unpriced.any():
        raise _no_rates(codes.filter(unpriced), str(base), spec.column("currency"), training)
    log.note(f"Converted {count(int(foreign.sum()), 'amount')} to {base}.")
    return table.with_columns(values.alias(amount)), Currency(base, rates)


def _codes(written: pl.Series, base: str | None) -> pl.Series:
    names = written.drop_nulls().unique()
    codes = pl.Series([currency_code(name, base) for name in names], dtype=pl.String)
    return written.replace(names, codes)


def _commonest(codes: pl.Series) -> str | None:
    modes = codes.drop_nulls().mode().sort()
    return modes[0] if len(modes) else None


def _rates_paid(money: pl.DataFrame, base: str | None) -> dict[str, float]:
    """Kept for events that have no converted amount yet, as at checkout."""
    rate = pl.col("converted") / pl.col("amount")
    paid = money.filter(pl.col("code").ne_missing(base), rate.is_between(1e-15, 1e15)).drop_nulls(
        "code"
    )
    medians = paid.group_by("code").agg(rate.median().round_sig_figs(5)).sort("code")
    return dict(medians.iter_rows())


def _no_rates(codes: pl.Series, base: str, column: str | None, training: bool) -> InputError:
    others = (
        codes.value_counts().sort("count", codes.name, descending=[True, False])[:, 0].to_list()
    )
    lines = [
        f"The amounts are in {base} and also in {listing(others, 6)}, and cannot be added up as "
        f"one. In a spec, a text file given with --spec, say what one unit of each is worth"
        + (":" if training else ", and train again:"),
        f'  [currency]\n  base = "{base}"\n  rates = {{ {others[0]} = 1.08 }}   # with the real rate',
    ]
    if column:
        lines.append(
            f'If the amounts are all in one currency already, write instead:\n  [columns]\n  "{column}" = "category"'
        )
    return InputError("\n".join(lines))
