from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from tillwatch.ingest import read_events
from tillwatch.learn.methods import Method
from tillwatch.model.secret import Secret
from tillwatch.spec import Spec
from tillwatch.studies.backtest import Choices, backtest
from tillwatch.studies.train import train

SPEC = """
incumbent = "risk_score"
[columns]
order = "id"
at = "time"
total = "amount"
card = "card"
seller = "category"
"<b id='column'>" = "country"
early = "number"
late = "number"
status = "outcome"
fraud = "label"
known_at = "label_time"
risk_score = "ignore"
[labels]
delay = "5d"
[[rules]]
name = '''dear <script>alert(2)</script>'''
when = "total > 400"
action = "decline"
"""
QUICK = Method("logistic")


@pytest.fixture(scope="session")
def hostile():
    return "</svg><img src=x onerror=alert(1)>&lt;"


@pytest.fixture(scope="session")
def market(hostile):
    """100 days of orders. Fraud shows in `early` for the first third, and then in `late`."""
    random, size = np.random.default_rng(0), 4000
    at = [datetime(2025, 1, 1) + timedelta(days=n / 40) for n in range(size)]
    fraud, is_late = random.random(size) < 0.1, np.arange(size) >= size / 3
    waits = random.integers(1, 9, size).tolist()
    return pl.DataFrame(
        {
            "order": np.arange(size),
            "at": at,
            "total": random.lognormal(4.5, 0.9, size).round(2),
            "card": [f"tok_{n}" for n in random.integers(0, 1500, size)],
            "seller": np.where(fraud & (random.random(size) < 0.3), hostile, "shop"),
            "<b id='column'>": random.choice(["DE", "FR", hostile], size),
            "early": random.normal(size=size) + 2.5 * (fraud & ~is_late),
            "late": random.normal(size=size) + 2.5 * (fraud & is_late),
            "status": np.where(random.random(size) < 0.05, "declined", "paid"),
            "fraud": fraud,
            "known_at": [
                t + timedelta(days=w) if f else None
                for t, w, f in zip(at, waits, fraud, strict=True)
            ],
            "risk_score": (random.normal(size=size) + fraud).round(1),
        }
    )


@pytest.fixture(scope="session")
def market_spec():
    return SPEC


@pytest.fixture(scope="session")
def reading():
    secret = Secret.new()

    def reading(events):
        return read_events(events, Spec.from_toml(SPEC), secret=secret.key, purpose="train"), secret

    return reading


@pytest.fixture(scope="session")
def market_model(market, reading):
    return train(*reading(market), method=QUICK)


@pytest.fixture(scope="session")
def replay(reading):
    def replay(events, **choices):
        found, secret = reading(events)
        return backtest(found, secret.key, Choices(method=QUICK, **{"every": "18d"} | choices))

    return replay


@pytest.fixture(scope="session")
def replayed(market, replay, tmp_path_factory):
    rules = tmp_path_factory.mktemp("rules") / "rules.toml"
    rules.write_text(
        '[[rules]]\nname = "trial"\nwhen = "seller_count_2h > 0"\naction = "decline"\n'
        'shadow = true\n[[lists]]\nlist = "block"\nkey = "card"\nvalues = ["tok_7", "tok_8"]\n'
    )
    return replay(market, rules=rules, by="seller")
