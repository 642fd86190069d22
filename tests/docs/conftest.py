import shutil

import polars as pl
import pytest
from manual import QUICKER, Reader, tillwatch


def write_exports(folder):
    """The demo's orders under Stripe's and Shopify's headers, to stand for the reader's own."""
    number, charge = pl.format("#{}", "order_id"), pl.format("ch_{}", "order_id")
    time = pl.col("created_at").str.slice(0, 19).str.replace("T", " ")
    for prefix in ("new-", ""):
        orders = pl.read_csv(folder / f"{prefix}orders.csv")
        payments = {
            "id": charge,
            "Description": "Order " + number,
            "Created date (UTC)": time,
            "Amount": "total",
            "Amount Refunded": 0,
            "Currency": pl.lit("usd"),
            "Status": pl.col("status").str.to_titlecase(),
            "Customer Email": "email",
            "Card Fingerprint": pl.format("fp{}", pl.col("card").hash()),
        }
        orders.select(**payments).write_csv(folder / f"{prefix}payments.csv")
        export = {
            "Name": number,
            "Email": "email",
            "Financial Status": "status",
            "Total": "total",
            "Created at": time + " +0000",
            "Lineitem quantity": "quantity",
            "Lineitem name": "product",
            "Lineitem price": pl.col("total") / pl.col("quantity"),
        }
        paid = orders.filter(status="paid")
        paid.select(**export).write_csv(folder / f"{prefix}orders_export.csv")
    frauds, day = orders.filter(chargeback=1), pl.col("chargeback_at").str.slice(0, 10)
    disputes = {
        "id": pl.format("dp_{}", "order_id"),
        "Dispute Created (UTC)": day,
        "Dispute Amount": "total",
        "Charge ID": charge,
        "Reason": pl.lit("fraudulent"),
    }
    frauds.select(**disputes).write_csv(folder / "disputes.csv")
    frauds.select(**{"Order": number, "Chargeback date": day}).write_csv(folder / "chargebacks.csv")


@pytest.fixture(scope="session")
def tutorial_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tutorial")
    tillwatch("demo", "--out", str(folder), *QUICKER["demo"])
    tillwatch("init", str(folder / "orders.csv"), "--out", str(folder / "spec.toml"))
    write_exports(folder)
    return folder


@pytest.fixture
def follow(tutorial_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(tutorial_folder, tmp_path / "reader"))
    return Reader(monkeypatch).follow
