"""The steps that known exports need before each row is one event."""

from dataclasses import replace

import polars as pl

from tillwatch.ingest.log import Log, count
from tillwatch.ingest.numbers import read_numbers
from tillwatch.ingest.outcomes import happened
from tillwatch.ingest.sheet import Sheet
from tillwatch.ingest.text import read_text

SAYS_FRAUD = r"(?i)\b(fraud|fraude|fraudulent|betrug)\b"
DENIES_FRAUD = (
    r"(?i)\b(not?|non|isn't|kein)\W+(a\W+|for\W+)?(fraud|betrug)"
    r"|fraud\W+(\w+\W+)?(passed|cleared|ok|low|approved|protect)"
)
NOT_A_SALE = (
    r"(?i)conver|umrechnung|hold|release|retenci|liberac|einbehalt|freigabe|transfer|withdraw"
    r"|deposit|gutschrift|revers|refund|reembols|rückzahlung|rembours|chargeback|authori[sz]"
)
REFUND = r"(?i)refund|reembols|rückzahlung|rembours"


def texts(sheet: Sheet, header: str) -> pl.Series:
    """A column as text, or nothing but nulls where this version of the export lacks it."""
    if (column := sheet.find(header)) is None:
        return pl.repeat(None, len(sheet), dtype=pl.String, eager=True)
    return read_text(sheet.cells[column])


def fold_line_items(sheet: Sheet, log: Log) -> Sheet:
    """One row for each order, which its dearest line describes."""
    lines = [c for c in sheet.cells.columns if c.lower().startswith(("lineitem", "vendor"))]
    name, created = texts(sheet, "Name"), texts(sheet, "Created at")
    order = pl.DataFrame({"name": name.forward_fill(), "created": created}).select(
        "name", pl.col("created").forward_fill().backward_fill().over("name")
    )
    c = pl.col
    rows = sheet.cells.with_columns(
        *(read_text(column) for column in sheet.cells if column.dtype == pl.String),
        order.to_struct("\torder"),
        sheet.row_numbers().alias("\trow"),
        texts(sheet, "Total").is_not_null().alias("\thead"),
        read_numbers(texts(sheet, "Lineitem price")).values.alias("\tprice"),
        read_numbers(texts(sheet, "Lineitem quantity")).values.alias("\tunits"),
    )
    # An order listed twice, where exports overlap, has two rows with a total.
    copies = c("\thead").sum().clip(1)
    dearest = {"by": ["\tprice", *lines], "descending": True, "nulls_last": True}
    orders = rows.group_by("\torder", maintain_order=True).agg(
        *(c(column).sort_by(**dearest).first() for column in lines),  # type: ignore[arg-type]
        *(c(n).last(ignore_nulls=True) for n in sheet.cells.columns if n not in lines),
        c("\trow").first(),
        (c("\tunits").sum() / copies).alias("Items"),
        (pl.len() / copies).alias("Lines"),
    )
    if len(orders) < len(sheet):
        log.note(f"Folded {count(len(sheet), 'line item')} into {count(len(orders), 'order')}.")
    return replace(
        sheet, cells=orders[[*sheet.cells.columns, "Items", "Lines"]], rows=orders["\trow"]
    )


def keep_live_charges(sheet: Sheet, log: Log) -> Sheet:
    """Stripe may call a charge paid after all of it was refunded."""
    amount = texts(sheet, "Amount")
    refunded = (amount == texts(sheet, "Amount Refunded")) & amount.str.contains("[1-9]")
    if status := sheet.find("Status"):
        sheet = sheet.adding(texts(sheet, status).set(refunded.fill_null(False), "Refunded"))
    test = texts(sheet, "Mode").str.to_lowercase().eq_missing("test")
    if test.any() and not test.all():
        log.note(f"Passed over {count(int(test.sum()), 'charge')} made in test mode.")
        return sheet.keep(~test)
    return sheet


def forget_guests(sheet: Sheet, log: Log) -> Sheet:
    """WooCommerce numbers every guest 0, which does not make them one customer."""
    if sheet.find("customer_id") is None:
        return sheet
    return sheet.adding(texts(sheet, "customer_id").replace("0", None))


def keep_sales(sheet: Sheet, log: Log) -> Sheet:
    """PayPal lists refunds, transfers and the shop's own purchases among its sales."""
    kind, gross = texts(sheet, "Type"), texts(sheet, "Gross")
    outgoing = gross.str.contains("^[-−(]").fill_null(False)
    refunds = pl.DataFrame({"id": texts(sheet, "Reference Txn ID"), "sum": gross.str.slice(1)})
    sales = pl.DataFrame({"id": texts(sheet, "Transaction ID"), "sum": gross})
    refunds = refunds.filter(outgoing & kind.str.contains(REFUND))
    refunded = sales.to_struct().is_in(refunds.to_struct().implode())
    status = texts(sheet, "Status").set(refunded.fill_null(False), "Refunded")
    sheet = sheet.adding(status.alias(sheet.find("Status") or "Status"))
    preapproved = kind.str.contains("(?i)pre-?authori|payment$")
    other = outgoing | (kind.str.contains(NOT_A_SALE) & ~(preapproved & ~kind.str.contains(REFUND)))
    if other.any():
        log.note(
            f"Passed over {count(int(other.sum()), 'row')} that are not sales: refunds, "
            "transfers, conversions and money sent."
        )
    return sheet.keep(~other.fill_null(False))


def stopped_for_fraud(sheet: Sheet, status: str, *remarks: str) -> pl.Series:
    """What staff wrote about fraud. It is a verdict only where they also stopped the order."""
    c = pl.col
    written = pl.DataFrame({remark: texts(sheet, remark) for remark in remarks})
    says = pl.all().str.contains(SAYS_FRAUD) & ~pl.all().str.contains(DENIES_FRAUD)
    return (
        written.select(
            says=pl.any_horizontal(says),
            status=texts(sheet, status).str.to_lowercase(),
            cancelled=happened(texts(sheet, "Cancelled at")),
        )
        .select(
            pl.when(~c.says.fill_null(False))
            .then(None)
            .when(c.cancelled | c.status.str.contains("cancel|void"))
            .then(pl.lit("cancelled for fraud"))
            .when(c.status.str.contains("^(wc-)?refunded"))
            .then(pl.lit("refunded for fraud"))
            .otherwise(pl.lit("tagged as fraud"))
        )
        .to_series()
    )


def refunded_for_fraud(sheet: Sheet) -> pl.Series:
    fraud = texts(sheet, "Refund Reason").str.contains(SAYS_FRAUD)
    return pl.select(pl.when(fraud).then(pl.lit("refunded for fraud"))).to_series()


def warning_or_reason(sheet: Sheet, warning: str, pattern: str, reason: str) -> pl.Series:
    warned = texts(sheet, warning).str.contains(pattern).fill_null(False)
    return texts(sheet, reason).set(warned, "early fraud warning")
