"""An analyst's day in Chromium, against a real server."""

import csv
import re
import signal
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace

import httpx
import pytest
from playwright.sync_api import expect

from tests.browser import browser, page  # noqa: F401
from tillwatch.retraining.registry import Registry
from tillwatch.store import users
from tillwatch.store.database import Database, default_url

PASSWORD = "a long enough password"
SCRIPT, FORMULA = "<script>alert(1)</script>", "=cmd()"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def store(server):
    with closing(Database(default_url(server.folder))) as store:
        with store.transaction() as connection:
            users.add(connection, "ann", "analyst", users.hashed(PASSWORD))
        yield store


@pytest.fixture
def ann(page, server, store):  # noqa: F811
    page.goto(str(server.base_url))
    page.get_by_label("Name").fill("ann")
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("Queue")
    return page


def press(page, key, heading):  # noqa: F811
    with page.expect_navigation():
        page.keyboard.press(key)
    expect(page.get_by_role("heading", level=1)).to_contain_text(heading)


def once(page, locator):  # noqa: F811
    """Reload until the server's background work has shown."""
    deadline = time.monotonic() + 60
    while not locator.count():
        assert time.monotonic() < deadline
        time.sleep(0.3)
        page.reload()


def test_the_queue_is_worked_from_the_keyboard_and_names_stay_text(ann, server, orders):
    server.put("/v1/rules/watch", json={"when": "device_id = 'watched'", "action": "review"})
    for n, name in enumerate((SCRIPT, FORMULA, '"><img src=x onerror=alert(2)>')):
        sent = {
            "order_id": f"{name}{n}",
            "billing_name": name,
            "customer_id": SCRIPT,
            "total": 20 + n,
        }
        answer = server.post(
            "/v1/events", json=orders[0] | sent | {"device_id": "watched", "status": None}
        )
        assert answer.json()["decision"] == "review"
    once(ann, ann.locator("#queue tbody tr").nth(2))
    assert {SCRIPT, FORMULA} < set(ann.locator("#queue td:nth-child(2)").all_inner_texts())
    first, second, third = ann.locator("#queue a").all_inner_texts()
    with ann.expect_download() as download:
        ann.get_by_role("link", name="Export").click()
    with download.value.path().open(newline="") as file:
        assert {SCRIPT, f"'{FORMULA}"} < {row["billing_name"] for row in csv.DictReader(file)}

    for key in "jjk":
        ann.keyboard.press(key)
    press(ann, "Enter", first)
    expect(ann.locator(".graph circle.hollow")).to_have_count(3)
    ann.keyboard.type(f"n{SCRIPT} is bad")
    ann.keyboard.press("Escape")
    press(ann, "d", second)
    press(ann, "s", third)
    press(ann, "a", "Queue")
    assert ann.locator("#queue a").all_inner_texts() == [second]
    ann.keyboard.type(f"/{first}")
    press(ann, "Enter", first)
    expect(ann.locator(".note")).to_have_text(f"{SCRIPT} is bad")
    reviews = [server.get(f"/v1/reviews/{id}").json() for id in (first, second, third)]
    assert [review["verdict"] for review in reviews] == ["fraud", None, "good"]

    ann.set_viewport_size({"width": 360, "height": 700})
    for key, heading in enumerate(
        ["Queue", "Overview", "orders", "Rules", "list", "Models", "Audit"]
    ):
        assert ann.evaluate("document.documentElement.scrollWidth") <= 360
        press(ann, str(key + 1), heading)


def test_a_rule_is_built_backtested_run_in_shadow_and_turned_on(ann, server, orders):
    def attack(id):
        return server.post(
            "/v1/events", json=orders[99] | {"order_id": id, "email": "x@o'bad.test"}
        ).json()

    server.post("/v1/bulk/events", json=orders[1:100]), attack("before")
    press(ann, "4", "Rules"), press(ann, "n", "New rule")
    ann.get_by_label("Name", exact=True).fill("bad domain")
    ann.get_by_label("Field or feature").fill("email_domain")
    ann.get_by_label("Comparison").select_option("is")
    ann.get_by_label("Value").fill("o'bad.test")
    ann.get_by_role("button", name="Add condition").click()
    ann.get_by_label("Then").select_option("decline")
    ann.get_by_role("button", name="Backtest").click()
    expect(ann.locator("#backtest .tile b").first).to_have_text("1")

    ann.get_by_role("button", name="Run in shadow").click()
    expect(ann.get_by_role("status")).to_have_text("The rule is in shadow.")
    assert (answer := attack("watched"))["rules"] == ["bad domain (shadow)"]
    assert 'rule "bad domain"' not in answer["reasons"]
    once(ann, ann.get_by_role("link", name="watched"))
    ann.get_by_role("button", name="Turn on").click()
    expect(ann.get_by_role("status")).to_have_text("The rule is on.")
    assert (answer := attack("stopped"))["decision"] == "decline"
    assert answer["reasons"][0] == 'rule "bad domain"'


def test_only_a_better_model_is_promoted_and_it_can_be_rolled_back(
    ann, server, store, shop_model, orders
):
    server.post("/v1/events", json=orders[100])
    worse, better = (
        replace(shop_model, policy=replace(shop_model.policy, review_price=price))
        for price in (8, 9)
    )
    for model in (worse, better):
        verdict = {"is_better": model is better, "verdict": "So says the test."}
        figures = {"money_saved": 1, "economic_efficiency": 0.5, "reviewed": 1, "declined": 1}
        more = {"events": 9, "live": figures, "challenger": figures, "notes": []}
        comparison = verdict | more | {"against": shop_model.version}
        Registry(server.folder, store).add(model, comparison, "test")
    # This gives the served model a version of its own, which must not bar a promotion.
    server.put("/v1/rules/new window", json={"when": "ip_count_7m > 99", "action": "review"})
    press(ann, "6", "Models")
    expect(ann.locator(f"[id='{worse.version}']").get_by_text("Promote")).to_be_disabled()
    ann.locator(f"[id='{better.version}']").get_by_text("Promote").click()
    expect(ann.get_by_role("status")).to_have_text(f"Model {better.version} is live.")
    server.delete("/v1/rules/new window")
    assert server.get("/v1/model").json()["model"] == better.version
    ann.goto(f"{server.base_url}/console/events/0")
    expect(ann.locator(".bars")).to_be_visible()
    expect(ann.get_by_text("today's model")).to_have_count(0)
    press(ann, "6", "Models")
    ann.get_by_role("button", name="Roll back").click()
    expect(ann.get_by_role("status")).to_contain_text("is live again")
    assert server.get("/v1/model").json()["model"] == shop_model.version
    ann.locator(f"[id='{worse.version}']").get_by_text("Run in shadow").click()
    ann.get_by_role("button", name="Stop shadow").click()
    expect(ann.get_by_role("status")).to_have_text("No model runs in shadow.")
    press(ann, "7", "Audit")
    expect(ann.get_by_role("row", name="Promoted model")).to_contain_text("ann")


def test_the_demo_prints_a_login_and_its_traffic_goes_on_but_reaches_no_shop(tmp_path, receiver):
    command = [
        sys.executable,
        "-m",
        "tillwatch",
        "demo",
        "--serve",
        "--rows",
        "2500",
        "--port",
        "0",
    ]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as demo:
        try:
            said = ""
            while not (address := re.search(r"console is at (\S+)", said)):
                said += (line := demo.stdout.readline())
                assert line, said
            with httpx.Client(
                base_url=address[1], follow_redirects=True, trust_env=False, timeout=60
            ) as web:
                csrf = re.search(r'csrf" value="(\w+)', web.get("/login").text)[1]
                name, password = re.search(r"as (\w+), with the password (\S+)", said).groups()
                queue = web.post("/login", data={"csrf": csrf, "name": name, "password": password})
                assert "Start reviewing" in queue.text
                before = re.search(r"events/\d+", web.get("/events").text)[0]
                deadline = time.monotonic() + 60
                while re.search(r"events/\d+", web.get("/events").text)[0] == before:
                    assert time.monotonic() < deadline
                    time.sleep(0.3)
        finally:
            demo.send_signal(signal.SIGTERM)
    assert (demo.returncode, receiver.calls) == (0, [])
