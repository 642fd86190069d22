"""Made-up inputs in the shapes that are hard in different ways. Nothing was tuned to them."""

import numpy as np
import polars as pl
from polars_peer import SECONDS

CLICKS_A_SECOND = 500
SHAPES = ("integer keys", "string keys", "many keys", "one hot key", "unsorted")
SPEC = f"""
[columns]
time = "time"
cost = "amount"
ip = "entity"
app = "category"

[[windows]]
by = ["ip"]
over = {[f"{w}s" for w in SECONDS]}
sum = ["cost"]
distinct = ["app"]
"""


def clicks(rows, shape="integer keys", seed=1):
    random = np.random.default_rng(seed)
    ips = (200_000 * random.random(rows) ** 3).astype(np.int64)
    if shape == "many keys":
        ips = random.integers(0, rows // 2, rows)
    if shape == "one hot key":
        ips[random.random(rows) < 0.5] = 0
    seconds = np.sort(random.integers(0, rows // CLICKS_A_SECOND + 1, rows)) + 1_750_000_000
    keys = pl.Series(ips * 7919)
    events = pl.DataFrame(
        {
            "time": pl.Series(seconds * 1_000_000).cast(pl.Datetime("us", "UTC")),
            "ip": "device-" + keys.cast(pl.String) if shape == "string keys" else keys,
            "app": random.zipf(1.5, rows) % 400,
            "cost": random.gamma(2, 0.2, rows).round(2),
        }
    )
    return events.sample(fraction=1, shuffle=True, seed=0) if shape == "unsorted" else events


def labelled(events):
    """With ids, and fraud that is likelier from busy addresses."""
    busy = events.select(pl.len().over("ip", pl.col("time").dt.truncate("1m"))).to_series()
    chance = 0.004 * np.sqrt(busy.to_numpy())
    fraud = np.random.default_rng(2).random(len(events)) < chance
    return events.with_columns(id=pl.int_range(pl.len()), fraud=fraud.astype(np.int8))


def orders(rows):
    """Mostly text."""
    random = np.random.default_rng(0)
    seconds = pl.Series(np.sort(random.integers(0, 90 * 86_400, rows)) + 1_700_000_000)
    who = pl.lit(pl.Series(random.integers(0, rows // 5 + 1, rows)))
    return pl.select(
        order_id=pl.int_range(rows),
        created_at=pl.from_epoch(seconds).dt.strftime("%Y-%m-%d %H:%M:%S"),
        total=random.lognormal(3.5, 1, rows).round(2),
        customer_id=pl.format("cus_{}", who),
        email=pl.format("buyer{}@example.org", who),
        ip=pl.format("10.{}.{}.{}", who // 65_536 % 256, who // 256 % 256, who % 256),
        address=pl.format("{} High Street", who % 9_000),
        country=pl.Series(["US", "DE", "BR", "IN"]).gather(random.integers(0, 4, rows)),
        chargeback=(random.random(rows) < 0.01).astype(np.int8),
    )


def wide(rows, columns=300):
    numbers = np.random.default_rng(0).normal(size=(columns, rows)).round(3)
    return orders(rows).with_columns(pl.Series(f"v{n}", row) for n, row in enumerate(numbers))


def long_text(rows, words=200):
    vocabulary = pl.Series(["new", "boxed", "sealed", "genuine", "cheap", "phone", "pickup"])
    drawn = vocabulary.gather(np.random.default_rng(0).integers(0, len(vocabulary), rows * words))
    texts = drawn.reshape((rows, words)).arr.join(" ")
    return orders(rows).with_columns(description=texts)
