"""The sample of declines that is let through, and what a stopped order may never become."""

import json

import polars as pl
import pytest

from tillwatch import InputError
from tillwatch.live import Service
from tillwatch.live.export import exported
from tillwatch.live.let_through import MARK, LetThrough
from tillwatch.live.service import event_request
from tillwatch.spec import Rule
from tillwatch.store import frames


@pytest.fixture(scope="module")
def thefts(shop_model, new_orders):
    """Two hundred copies, within one day, of the paid order that the model likes least."""
    scores = shop_model.score(new_orders, reasons=False)["score"]
    worst = new_orders.with_columns(scores).filter(status="paid").sort("score")[-1].drop("score")
    [order] = json.loads(worst.with_columns(created_at=new_orders["created_at"][-1]).write_json())
    return [order | {"order_id": f"t{number}"} for number in range(200)]


def serve(folder, events, sample, db=None, rules=()):
    with Service(folder, db, let_through=sample) as service:
        for rule in service.model.book.in_force:
            service.save_rule(Rule(rule.name, action="off"))
        for rule in rules:
            service.save_rule(rule)
        service.handle([event_request(event) for event in events])
        with service.database.frozen() as connection:
            return frames.events(connection).with_columns(
                exported(connection, service.reader)["status"]
            )


def test_a_share_of_declines_is_let_through_with_its_chance(folder, orders, thefts, db):
    logged = serve(folder, orders + thefts, LetThrough(0.3, 1e9), db).drop_nulls("chance")
    passed = logged.drop_nulls("risked")
    assert len(logged) > 20
    assert (1 / passed["chance"]).sum() == pytest.approx(len(logged), rel=0.5)
    assert set(passed.select("decision", "status").rows()) == {("approve", "paid")}
    held = logged.filter(pl.col("risked").is_null())
    assert set(held.select("decision", "status").rows()) == {("decline", "declined")}
    with Service(folder, db) as service:
        assert MARK in service.event(passed["id"][0]).rules


def test_a_days_budget_holds_across_a_restart(folder, orders, thefts, shop_model):
    loss = shop_model.policy.stakes(pl.Series([thefts[0]["total"]]).to_numpy())[0][0]
    sample = LetThrough(0.5, 3.5 * loss)
    serve(folder, orders, None)
    serve(folder, thefts[:100], sample)
    logged = serve(folder, thefts[100:], sample)
    assert logged["risked"].count() == 3
    assert logged.tail(100)["chance"].count() == 0


def test_nothing_is_let_through_unasked_or_against_a_rule(folder, orders, thefts):
    assert serve(folder, orders + thefts[:50], None)["chance"].count() == 0
    rule = Rule("never", "total > 0", "decline")
    assert serve(folder, thefts[50:], LetThrough(0.5, 1e9), rules=[rule])["chance"].count() == 0


@pytest.mark.parametrize("given", [(0.1, None), (None, 5), (5, 5), (0.1, 0), (0.1, float("nan"))])
def test_a_sample_needs_a_sound_share_and_a_budget(given):
    with pytest.raises(InputError):
        LetThrough.given(*given)


def test_grouping_changes_no_answer_and_no_feature(folder, orders, thefts, stored_features):
    def served(size):
        store, sent = f"sqlite:///{folder}{size}.db", orders[-40:] + thefts[:40]
        with Service(folder, store, let_through=LetThrough(0.5, 1e9)) as service:
            service.save_rule(Rule("again", "ip_stopped_count_1h >= 9", "decline"))
            answers = []
            for start in range(0, len(sent), size):
                answers += service.handle(list(map(event_request, sent[start : start + size])))
            return answers, [row.tobytes() for row in stored_features(service).values()]

    answers, features = served(1)
    assert {MARK, "again"} <= {rule for answer in answers for rule in answer.rules}
    assert served(80) == (answers, features)
