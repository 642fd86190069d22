"""Backtests of rules, and changing rules from the console."""

import re
from datetime import datetime, timedelta

import polars as pl
import pytest

from tillwatch.console.backtest import backtest
from tillwatch.live import Service
from tillwatch.live.service import event_request
from tillwatch.model import Model
from tillwatch.spec import Rule


def tried(service, when, action="decline", most=10_000):
    with service.database.transaction() as connection:
        return backtest(connection, service.model, Rule("new", when, action), most)


@pytest.mark.parametrize(
    "when",
    [
        "score > 0.05 AND LOWER(email) LIKE '%gmail%'",
        "ip_count_1h > 1",
        "card_bin_count_50h >= 3",
        "all_failed_count_3d >= 2 AND total > 20",
    ],
)
def test_a_backtest_matches_what_the_rule_matches_live(shop_model, orders, tmp_path, when):
    """The last two name features that the log lacks. Both models start with empty windows."""
    model = shop_model if "score" in when else Model.from_spec(shop_model.spec)
    model.save(folder := tmp_path / "model")
    requests = [event_request(order) for order in orders[:300]]
    with Service(folder, f"sqlite:///{tmp_path}/live.db") as live, Service(folder) as plain:
        live.save_rule(Rule("new", when, "decline", shadow=True))
        matched = [answer.id for answer in live.handle(requests) if "new (shadow)" in answer.rules]
        plain.handle(requests)
        assert 0 < len(matched) < 300
        for service in (live, plain):
            result = tried(service, when)
            assert result.total("matched") == len(matched)
            assert [event.id for event in result.examples] == matched[::-1][:20]
        newest = {str(order["order_id"]) for order in orders[150:300]}
        assert tried(plain, when, most=150).total("matched") == len(newest & set(matched))


def test_money_counts_only_what_is_known_and_gives_a_range_for_the_rest(either, orders):
    later = (datetime.fromisoformat(orders[0]["created_at"]) + timedelta(days=200)).isoformat()
    for id, total in (("fraud", 100), ("quiet", 40)):
        either.order(id, "A", total=total)
    either.order("declined", "D", total=1000), either.order("failed", "A", status="failed")
    either.order("recent", "A", total=8, created_at=later)
    either.service.label("fraud", "fraud")
    policy = either.service.model.policy
    margin, fee = policy.margin, policy.chargeback_fee

    result = tried(either.service, "total > 0")
    assert {name: group.matched for name, group in result.groups.items()} == dict.fromkeys(
        result.groups, 1
    )
    known = 100 * (1 - margin) + fee - 40 * margin
    assert result.total("changed") == 4
    assert result.total("least") == pytest.approx(known - 8 * margin)
    assert result.total("most") == pytest.approx(known + 8 * (1 - margin) + fee)
    assert tried(either.service, "total > 0", "approve").total("changed") == 0


def test_imported_events_are_tried_too_but_have_no_score(own, new_orders):
    own.service.import_events(new_orders[:50])
    dear = new_orders[:50].filter(pl.col("total") > 50)
    assert tried(own.service, "total > 50 AND ip_count_1h > 0").total("matched") == len(dear)
    assert tried(own.service, "score > 0").total("matched") == 0


def test_a_mistake_keeps_the_form_and_says_what_is_wrong(own):
    reply = own.user().send_form("/rule", name="x", when="totl > 5", action="review", do="backtest")
    assert reply.status_code == 422
    assert "Did you mean &#34;total&#34;" in reply.text
    assert "totl &gt; 5</textarea>" in reply.text


def test_a_rule_that_would_turn_the_shop_away_needs_a_second_word(own, orders):
    own.send(orders[:30])
    ann, form = own.user(), {"name": "all", "when": "total > 0", "action": "decline", "do": "on"}
    assert "not on yet" in ann.send_form("/rule", **form).text
    assert own.service.decide(orders[30]).decision != "decline"
    ann.send_form("/rule", **form, sure="yes")
    assert own.service.decide(orders[31]).rules == ["all"]


def test_two_analysts_cannot_overwrite_each_others_rule(own):
    ann, bob = own.user("ann"), own.user("bob")
    form = {"name": "dear", "action": "review", "do": "shadow"}
    page = ann.send_form("/rule", **form, when="total > 1")
    assert bob.send_form("/rule", **form, when="total > 2").status_code == 409
    was = re.search(r'name="was" value="(\w+)"', page.text)[1]
    ann.send_form("/rule", **form, when="total > 3", was=was)
    refused = bob.send_form("/rule", **form, when="total > 4", was=was)
    assert "changed it to: review when total &gt; 3" in refused.text
    assert own.service.model.book.rules[-1].when == "total > 3"


def test_changes_by_the_api_name_their_key_in_the_audit_trail(own):
    own.api.put("/v1/rules/dear", json={"when": "total > 900", "action": "review"})
    own.api.post("/v1/lists/block", json={"key": "ip", "values": ["203.0.113.7"]})
    trail = pl.read_csv(own.user().get("/audit.csv?who=key (analyst)").content)
    assert trail["action"].to_list() == ["blocked", "saved rule, on"]
    assert "203.0.113.7" not in trail.write_csv()
