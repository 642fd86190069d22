"""The index and the totals, and every page on top of them."""

import re
from contextlib import suppress
from dataclasses import replace

import polars as pl
import pytest
import sqlalchemy as sa

import tillwatch
from tillwatch.console import background, following, reviews
from tillwatch.console.routes import PAGES
from tillwatch.errors import InputError
from tillwatch.model import Model
from tillwatch.simulate import simulate
from tillwatch.store import cases, totals

ODD_TEXTS = ["a\0b", "<b>x", "{{ 1 }} %s", "\u202eé😀", "x" * 5000, "../?#", "'\"\\\n"]


def test_the_totals_agree_with_the_log_however_it_is_followed(either, orders):
    sent, told = orders[:60], {}
    answers = either.send(sent[:40])
    for start, label in ((0, "fraud"), (5, "good"), (30, "fraud")):
        for order in sent[start : start + 10]:
            either.service.label(order["order_id"], label)
            told[order["order_id"]] = "disputed" if label == "fraud" else label
        either.settle(at_once=7)
    answers += either.send(sent[40:])
    reviews.judge(either.service, "ann", "fraud", {50: 0})
    told[sent[50]["order_id"]] = "fraud"
    either.settle()

    with either.service.database.transaction() as connection:
        hours = pl.DataFrame([row._asdict() for row in totals.hours(connection, 0)]).sum()
        assert following.behind(connection) == 0
    assert hours["events"].item() == 60
    assert hours["declined"].item() == sum(answer.decision == "decline" for answer in answers)
    for label in ("disputed", "good", "fraud"):
        own = [order["total"] for order in sent if told.get(order["order_id"]) == label]
        assert (hours[label].item(), hours[f"{label}_amount"].item()) == (
            len(own),
            pytest.approx(sum(own)),
        )
    assert '<b class="">60</b>' in either.user().get("/overview?days=90").text


def test_in_a_rush_only_the_queue_is_followed_until_a_page_is_opened(own, monkeypatch):
    def after_a_round(id):
        own.order(id), follow()
        with own.service.database.transaction() as connection:
            return cases.waiting(connection)[0], following.behind(connection)

    monkeypatch.setattr(background, "BUSY", 0)
    own.settle()
    follow = background.Following(own.console)
    assert [after_a_round(id) for id in "abc"] == [(1, 0), (2, 1), (3, 2)]
    own.user()
    assert after_a_round("d") == (4, 0)


def test_a_model_with_another_secret_gets_a_new_index(either, shop_model):
    either.order("A1", device_id="d"), either.settle()
    Model.from_spec(shop_model.spec).save(either.service.folder)
    either.service.reload()
    either.order("A2", device_id="d"), either.settle(at_once=1)
    assert either.user().send_form("/search", q="d").text.count('class="row cut"') == 2


def every_page(browser):
    """Those that need no argument, and one of each kind that they link to."""
    paths = [p.path for p in PAGES if p.method == "GET" and "{" not in p.path]
    seen = set()
    while paths:
        if (kind := re.sub(r"(?<=[/=])-?\d+|(?<=name=).*", "N", path := paths.pop())) not in seen:
            seen.add(kind)
            page = browser.get(path.replace("&amp;", "&"))
            assert page.status_code == 200, path
            paths += re.findall(r'<a [^>]*href="/console(/[^"#]*)', page.text)
    return seen


def test_every_page_opens_on_an_empty_store_and_on_a_full_one(either, orders):
    every_page(ann := either.user())
    either.send(orders[:120])
    either.order(
        "bare", "A", **dict.fromkeys(orders[0].keys() - {"order_id", "created_at", "discount_code"})
    )
    either.settle()
    assert {"/events/N", "/keys/email/N", "/events?before=N"} <= every_page(ann)
    for path in (
        "/events/x",
        "/events/999",
        f"/events/{10**30}",
        "/keys/no/1",
        "/rule?name=%ff",
        "/x",
    ):
        assert ann.get(path).status_code == 404, path
    assert ann.get("/audit?who=%00").status_code == 422
    assert ann.post("/search", content=b"q=" + b"x" * 200_000).status_code == 200


def test_no_page_and_no_following_reads_a_whole_table_that_grows(own, orders):
    own.send(orders[:60]), own.order("A1"), own.settle()
    ann, queries = own.user(), {}

    def note(_connection, _cursor, statement, values, _context, is_many):
        if statement.startswith("SELECT"):
            queries[statement] = values

    with own.service.database.transaction() as connection:
        sa.event.listen(connection.engine, "before_cursor_execute", note)
        every_page(ann), ann.send_form("/search", q="A1"), ann.judge(0, "fraud")
        own.order("A2"), own.settle(), reviews.close_overdue(own.service)
        sa.event.remove(connection.engine, "before_cursor_execute", note)
        plans = {
            query: " ".join(
                row[3] for row in connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {query}", values)
            )
            for query, values in queries.items()
        }
    assert len(plans) > 30
    growing = "events|details|reports|refs|links|counted|totals|cases|notes|audit"
    for query, plan in plans.items():
        # A walk along an index, with nothing to pass over, stops at its limit.
        is_walk = "LIMIT" in query and "WHERE" not in query and "TEMP" not in plan
        assert is_walk or not re.search(rf"SCAN ({growing})\b", plan), (query, plan)
        assert not re.search(rf"({growing}) USING.* FOR ORDER BY", plan) or "LIMIT" not in query


def test_no_value_that_a_buyer_can_send_breaks_a_page(open_shop, db, shop_model, orders, tmp_path):
    Model.from_spec(replace(shop_model.spec, time_zone="America/St_Johns")).save(tmp_path / "new")
    shop, usual = (
        open_shop(db, tmp_path / "new"),
        orders[0] | {"discount_code": "R", "status": None},
    )
    texts = [
        name for name, value in usual.items() if isinstance(value, str) and "created" not in name
    ]
    odd = [dict.fromkeys(set(texts) - {"discount_code"}, text) for text in ODD_TEXTS]
    odd += [{"total": total} for total in (-5, 0, None, 1e14, 1e308, 1e308)]
    odd += [{"account_created": day} for day in ("0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z")]
    odd += [{"order_id": text} for text in ODD_TEXTS]
    for n, fields in enumerate(odd):
        with suppress(InputError):
            shop.service.decide(usual | {"order_id": n} | fields)
    shop.settle()
    waiting = (ann := shop.user()).queue()
    assert len(waiting) > 12
    for number in range(len(waiting)):
        assert "<b>x" not in ann.get(f"/events/{number}").raise_for_status().text
    for text in ODD_TEXTS[1:]:
        assert ann.send_form("/search", q=text).status_code == 200
    every_page(ann)


def test_a_click_log_with_no_amounts_has_every_page_too(open_shop, tmp_path):
    clicks = simulate("clicks", 400)
    spec = tillwatch.Spec(domain="clicks", columns=clicks.roles | {"discount_code": "category"})
    Model.from_spec(spec).save(tmp_path / "clicks")
    shop = open_shop(folder=tmp_path / "clicks")
    sent = clicks.events.drop("installed", "installed_at").with_columns(discount_code=pl.lit("R"))
    assert {answer.decision for answer in shop.send(sent[:60].to_dicts())} == {"review"}
    shop.settle()
    assert {"/keys/ip/N", "/queue?after=N"} <= every_page(shop.user())
