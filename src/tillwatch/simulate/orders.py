"""A web shop's orders, with chargebacks that arrive weeks later."""

import polars as pl
from numpy.random import Generator

from tillwatch.simulate.draws import around, chance, swap
from tillwatch.simulate.fraud_orders import FRAUD, new_fraud
from tillwatch.simulate.honest_orders import HONEST
from tillwatch.simulate.internet import dotted
from tillwatch.simulate.period import DAY, Period
from tillwatch.simulate.shop import CATALOGUE, DISCOUNTS, Shop
from tillwatch.simulate.simulation import Domain, apportion, mingle

_FRIENDLY_FRAUD = 0.0025
# The share of each scenario's paid orders that is ever charged back.
_DISPUTED = {
    "card_testing": 0.5,
    "stolen_card": 0.88,
    "account_takeover": 0.85,
    "discount_abuse": 0.6,
    "triangulation": 0.88,
    "friendly_fraud": 1.0,
}


def _generate(rng: Generator, period: Period, rows: int) -> pl.DataFrame:
    shop = Shop(rng, period, rows)
    plan = apportion(rows, HONEST + FRAUD + new_fraud(period))
    honest = mingle((part.rows(shop, n) for part, n in plan if not part.fraud), "created_at")
    shop.accounts = honest.filter(pl.col("customer_id").is_not_null())
    # Friendly fraud is an honest order picked at random, so nothing can predict it.
    disowned = chance(rng, honest.height, _FRIENDLY_FRAUD) & honest["paid"].to_numpy()
    honest = swap(honest, disowned, fraud=True, scenario="friendly_fraud")
    fraud = [part.rows(shop, n) for part, n in plan if part.fraud]
    return _write_up(rng, mingle([honest, *fraud], "created_at"))


def _write_up(rng: Generator, orders: pl.DataFrame) -> pl.DataFrame:
    prices = {name: float(price) for name, (price, _) in CATALOGUE.items()}
    price = pl.col("product").replace_strict(prices)
    discount = pl.col("discount_code").replace_strict(DISCOUNTS, default=0.0)
    disputed = pl.col("scenario").replace_strict(_DISPUTED, default=0.0) > rng.random(orders.height)
    wait = around(rng, orders.height, 16 * DAY, 0.6).clip(DAY, 120 * DAY)
    return orders.with_columns(
        total=(price * pl.col("quantity") * (1 - discount)).round(2),
        email=pl.concat_str("handle", "domain", separator="@"),
        ip=dotted(orders["ip"]),
        status=pl.when("paid").then(pl.lit("paid")).otherwise(pl.lit("failed")),
        chargeback_at=pl.when(disputed & pl.col("paid")).then(pl.col("created_at") + wait),
    )


ORDERS = Domain(
    _generate,
    roles={
        "order_id": "id",
        "created_at": "time",
        "total": "amount",
        "customer_id": "entity",
        "account_created": "date",
        "email": "email",
        "card": "card",
        "billing_name": "name",
        "billing_country": "country",
        "shipping_name": "name",
        "shipping_address": "address",
        "shipping_country": "country",
        "ip": "ip",
        "device_id": "entity",
        "product": "category",
        "quantity": "quantity",
        "discount_code": "category",
        "status": "outcome",
        "chargeback": "label",
        "chargeback_at": "label_time",
    },
    rows=60_000,
    days=lambda rows: 180,
)
