"""All traffic here is simulated."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
import pytest

import tillwatch
from tillwatch.featurize.source import Source
from tillwatch.ingest import read_events
from tillwatch.model import Model
from tillwatch.policy.costs import DECLINE
from tillwatch.simulate import DOMAINS, simulate
from tillwatch.spec import Economics, Rule, Spec
from tillwatch.windows import FAILED, VOIDED, Reports

ROLES = DOMAINS["orders"].roles
SPEC = Spec(
    columns={n: ROLES[n] for n in ("order_id", "created_at", "total", "card", "ip", "status")}
)


def crowd(after, size, minutes, failing, amounts, bins):
    """Strangers, none of whom shares a card or an IP with another."""
    rng, numbers = np.random.default_rng(0), range(size)
    seconds = np.sort(rng.uniform(1, 60 * minutes, size))
    return pl.DataFrame(
        {
            "order_id": [f"crowd{n}" for n in numbers],
            "created_at": [after + timedelta(seconds=s) for s in seconds],
            "total": rng.uniform(*amounts, size).round(2),
            "card": [f"{610000 + n % bins}******{n:04}" for n in numbers],
            "ip": [f"10.{n // 250}.{n % 250}.1" for n in numbers],
            "status": np.where(rng.random(size) < failing, "failed", "paid"),
        }
    )


def attack(after, bins, size=600):
    return crowd(after, size, 30, failing=0.8, amounts=(1, 5), bins=bins)


def beside(orders, strangers):
    as_text = orders.with_columns(pl.col("order_id").cast(pl.String))
    return pl.concat([as_text, strangers], how="diagonal_relaxed")


def declined_by_a_starter(scored):
    return scored["reasons"].str.starts_with('rule "card testing: failures').fill_null(False)


@pytest.mark.parametrize("bins", [1, 600])
def test_an_attack_that_repeats_no_card_or_ip_is_stopped(shop_model, new_orders, bins):
    events = beside(new_orders, attack(new_orders["created_at"][100], bins))
    stopped = declined_by_a_starter(shop_model.score(events))
    assert stopped[len(new_orders) :].mean() > 0.95
    assert stopped[: len(new_orders)].mean() < 0.02


@pytest.mark.parametrize("bins", [1, 600])
def test_it_stays_stopped_when_declined_attempts_no_longer_fail(shop, bins):
    model = Model.from_spec(SPEC)
    events = attack(shop.events["created_at"][0], bins)
    found = read_events(events, model.spec, secret=model.secret.key, purpose="score")
    chunk, engine = Source(found, model.secret.key).chunk(model.plan), model.engine(None)
    stopped = 0
    for n, status in enumerate(events["status"]):
        decided = engine.step(chunk[n : n + 1], found.table[n : n + 1])
        stopped += (declined := decided.actions[0] == DECLINE)
        if declined or status == "failed":
            kind = np.array([VOIDED if declined else FAILED], np.uint8)
            engine.builder.windows.report(Reports(chunk.time[n : n + 1], np.array([n]), kind))
    assert stopped / len(events) > 0.9


def test_a_flash_sale_is_spared(shop_model, new_orders):
    sale = crowd(new_orders["created_at"][100], 3000, 10, failing=0.1, amounts=(2, 2), bins=40)
    events = beside(new_orders, sale)
    for model in (shop_model, Model.from_spec(SPEC)):
        assert model.score(events)["rules"][len(new_orders) :].count() == 0


def test_honest_traffic_almost_never_matches_even_on_day_one():
    shop = simulate("orders", 20_000, days=30, seed=2)
    model = Model.from_spec(Spec(columns=ROLES))
    honest = model.score(shop.events.filter(~shop.truth["fraud"]))
    assert honest["rules"].count() / len(honest) < 0.002
    scenarios = shop.truth.filter(~pl.col("fraud"))["scenario"]
    bystanders = scenarios.filter(honest["rules"].is_not_null()) != "payment_retry"
    assert bystanders.sum() / len(honest) < 0.0005
    testing = model.score(shop.events).filter(shop.truth["scenario"] == "card_testing")
    assert (testing["decision"] == "decline").mean() > 0.5


def test_a_shop_whose_buyers_share_one_ip_gets_a_higher_floor():
    shop = simulate("orders", 3000, days=1, seed=3)
    busy = shop.events.select(*SPEC.columns, chargeback=shop.truth["fraud"])
    busy = busy.with_columns(ip=pl.lit("192.0.2.1"))
    day_one = Model.from_spec(SPEC).score(busy)
    trained = tillwatch.train(busy, SPEC).score(busy)
    assert day_one["rules"].str.contains("cards per ip").sum() > 1000
    assert trained["rules"].str.contains("cards per ip").sum() < 30


def test_starters_are_turned_off_or_replaced_by_name(shop):
    rules = (
        Rule("card testing: failures across the shop", action="off"),
        Rule("card testing: failures per BIN", action="decline", shadow=True),
        Rule("card testing: cards per BIN", "total > 1000"),
    )
    events = attack(shop.events["created_at"][0], bins=1, size=100)
    scored = Model.from_spec(replace(SPEC, rules=rules)).score(events)
    assert set(scored["decision"]) == {"approve"}
    assert set(scored["rules"]) == {None, "card testing: failures per BIN (shadow)"}


def test_a_column_named_like_a_feature_drops_only_its_starter():
    spec = replace(SPEC, columns=SPEC.columns | {"ip_failed_count_1h": "ignore"})
    usual, left = ({rule.name for rule in Model.from_spec(s).book.rules} for s in (SPEC, spec))
    assert usual - left == {"card testing: failures per ip"}


def test_a_shop_with_no_reviewers_gets_no_reviews():
    book = Model.from_spec(replace(SPEC, economics=Economics(review_share=0))).book
    assert {rule.shadow for rule in book.rules if rule.action == "review"} == {True}


@pytest.mark.parametrize("domain", ["clicks", "listings"])
def test_there_are_none_without_payments(domain):
    assert not Model.from_spec(Spec(columns=DOMAINS[domain].roles)).book.rules
