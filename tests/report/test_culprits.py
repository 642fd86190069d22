import json

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tillwatch.spec import Spec
from tillwatch.studies.culprits import ranked, usual_key


def ranking(scores):
    keys = [key for key, own in scores.items() for _ in own]
    events = {"key": keys, "name": keys, "score": [s for own in scores.values() for s in own]}
    return ranked(pl.DataFrame(events).with_columns(weight=1.0, loss=10.0, fraud=False))


def test_neither_size_nor_one_unlucky_event_puts_a_key_first():
    crowd = {f"private {n}": [0.01] for n in range(50)}
    suspects = {
        "large and honest": [0.02] * 1000 + [0.99],
        "unlucky once": [0.8],
        "small crook": [0.7] * 4,
        "large crook": [0.7] * 200,
        None: [1.0] * 9,
    }
    worst = ranking(crowd | suspects)["name"].head(3).to_list()
    assert worst == ["large crook", "small crook", "unlucky once"]


def test_risk_on_a_worked_example():
    # The usual key has a mean of (0.8 + 0.2) / 2.
    first = ranking({"a": [0.7, 0.8, 0.9], "b": [0.2]}).row(0, named=True)
    assert first["risk"] == pytest.approx((2.4 + 0.5) / 4)
    assert first["money_at_risk"] == pytest.approx(24)


@pytest.mark.parametrize(
    ("domain", "expected"), [("orders", "pan"), ("listings", "Seller ID"), ("clicks", "Seller ID")]
)
def test_whom_to_blame_follows_the_business(domain, expected):
    columns = {"device": "entity", "channel": "category", "Seller ID": "entity", "pan": "card"}
    assert usual_key(Spec(domain, columns=columns)).column == expected


@pytest.fixture
def newer(market, market_model, command):
    """Unsorted events after the model's own, some with no card."""
    market_model.save("model")
    events = market.tail(600).with_columns(
        pl.col("order") + 10_000,
        pl.col("at", "known_at").dt.offset_by("15d"),
        card=pl.when(pl.col("order") % 10 > 0).then(pl.col("card").str.to_uppercase()),
    )
    events = events.sample(fraction=1, shuffle=True, seed=0)
    events.write_csv("new.csv")
    return events


def test_the_list_agrees_with_the_scores_and_keeps_the_spelling(command, newer, market_model):
    code, out, _ = command("culprits", "model", "new.csv", "--out", "cards.parquet", "--top", 3)
    assert code == 0
    assert "Left out: 60 events with no card." in out
    cards = pl.read_parquet("cards.parquet")
    assert cards["risk"].is_sorted(descending=True)
    assert cards["key"][2] in out
    assert cards["key"][3] + " " not in out
    expected = (
        newer.hstack(market_model.score("new.csv"))
        .drop_nulls("card")
        .group_by(key="card")
        .agg(
            events=pl.len(),
            expected_frauds=pl.sum("score"),
            known_frauds=pl.sum("fraud"),
            riskiest_event=pl.col("id").get(pl.col("score").arg_max()),
        )
        .sort("key")
    )
    assert_frame_equal(cards.select(expected.columns).sort("key"), expected, check_dtypes=False)


def test_any_key_can_be_ranked(command, newer, hostile):
    _, out, _ = command("culprits", "model", "new.csv", "--by", "seller", "--json")
    assert [row["key"] for row in json.loads(out)["culprits"]] == [hostile, "shop"]
    code, _, errors = command("culprits", "model", "new.csv", "--by", "seler")
    assert code == 2
    assert "seller" in errors
    assert command("culprits", "model", "new.csv", "--out", "new.csv")[0] == 2
