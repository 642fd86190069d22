"""A new kind of fraud begins: an alert, a challenger, its promotion and a rollback."""

import json
import os
import shutil
import threading
import time
from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import tillwatch
from tillwatch import InputError
from tillwatch.api.metrics import Gauges
from tillwatch.ingest import Given
from tillwatch.live import Service
from tillwatch.live.service import event_request
from tillwatch.monitor import health
from tillwatch.retraining.challenger import retrain
from tillwatch.retraining.comparison import uncompared
from tillwatch.retraining.loop import Loop
from tillwatch.retraining.registry import Registry
from tillwatch.simulate import simulate
from tillwatch.store import audit
from tillwatch.store.database import Database, default_url
from tillwatch.studies.figures import economic_efficiency

LABELS = ["chargeback", "chargeback_at"]
# Few columns, so that training is quick.
COLUMNS = ["order_id", "created_at", "total", "account_created", "device_id", "shipping_address"]
COLUMNS += ["product", "quantity", "discount_code", "status", *LABELS]


@pytest.fixture(scope="module")
def story(tmp_path_factory, trade):
    """Trained on day 150. The new fraud begins on day 155, and retraining is on day 320."""
    shop = simulate("orders", 20_000, days=400, seed=0, drift=False, new_fraud=155)
    folder = tmp_path_factory.mktemp("story") / "model"
    past, served = (shop.as_of(shop.start + timedelta(days=day))[COLUMNS] for day in (150, 320))
    first = tillwatch.train(past)
    first.save(folder)
    with Service(folder) as service:
        service.import_events(past)
        trade(service, served[len(past) :])
        alerts = health.of_store(first, service.database).alerts
        version = retrain(folder, service.database)
    future = shop.events[COLUMNS][len(served) :]
    return SimpleNamespace(**locals())


@pytest.fixture
def folder(story, tmp_path):
    shutil.copytree(story.folder.parent, tmp_path, dirs_exist_ok=True)
    return tmp_path / "model"


@pytest.fixture
def registry(folder):
    with closing(Database(default_url(folder))) as store:
        yield Registry(folder, store)


def test_an_alert_fires(story):
    assert [alert.kind for alert in story.alerts] == ["fraud_rate"]


def test_without_the_new_fraud_no_alert_fires(story):
    is_old = story.shop.truth["scenario"] != "triangulation"
    shop = replace(story.shop, events=story.shop.events.filter(is_old)[COLUMNS])
    for day in range(160, 401, 40):
        events = shop.as_of(shop.start + timedelta(days=day))[len(story.past) :]
        assert not health.of_files(story.first, story.first.open(Given(events), [])).alerts, day


def test_the_challenger_wins_back_most_of_what_was_lost(story, registry):
    events, truth = story.shop.events[COLUMNS], story.shop.truth
    judged = (np.arange(len(events)) >= len(story.served)) & (events["status"] == "paid").to_numpy()
    is_new = (truth["scenario"] == "triangulation").to_numpy()

    def efficiency(model, rows):
        decisions = model.score(events, reasons=False)["decision"].to_numpy()
        fraud, amounts = truth["fraud"].to_numpy(), events["total"].to_numpy()
        stopped = np.where(decisions == "review", 0.1 + 0.8 * fraud, decisions == "decline")
        return economic_efficiency(stopped[rows], fraud[rows], amounts[rows], 0.25)

    unharmed, stale = efficiency(story.first, judged & ~is_new), efficiency(story.first, judged)
    fresh = efficiency(registry.load(story.version.version), judged)
    assert stale < unharmed - 0.1
    assert fresh - stale > 0.75 * (unharmed - stale)
    assert story.version.comparison["is_better"]
    assert tillwatch.load(registry.folder).version == story.first.version


def test_each_order_of_history_and_the_store_counts_once(story, registry):
    assert registry.load(story.version.version).report["events"] == len(story.served)


def test_promotion_and_rollback_take_one_step_each(story, folder, command, registry):
    old, new = story.first.version, story.version.version
    assert "replaced no model" in command("models", "rollback", folder)[2]
    assert command("models", "promote", folder)[1].startswith(f"{new} is live")
    assert tillwatch.load(folder).version == new
    states = json.loads(command("models", "list", folder, "--json")[1])
    assert {one["version"]: one["state"] for one in states} == {new: "live", old: "retired"}
    assert command("models", "rollback", folder)[1].startswith(f"{old} is live")
    assert tillwatch.load(folder).version == old
    with registry.database.transaction() as connection:
        done = [row.action for row in audit.listed(connection, 3)]
    assert done == ["rolled back to model", "promoted model", "trained model"]


def test_a_model_that_train_wrote_over_is_forgotten(story, folder, registry):
    registry.promote(None, "ann")
    versions = []
    for cost in (101, 102):
        model = replace(story.first, policy=replace(story.first.policy, review_cost=cost))
        model.save(folder)
        versions = [one.version for one in registry.listed()]
    assert set(versions) == {model.version, story.first.version, story.version.version}
    assert registry.roll_back("ann") == story.version.version


def test_only_a_better_challenger_is_promoted(story, folder, command, registry):
    version, found = story.version.version, story.version.comparison
    registry.note(version, found | {"is_better": False}, {})
    assert "was not promoted" in command("models", "promote", folder, version[:5])[2]
    registry.note(version, found | {"against": "another"}, {})
    assert "has not been compared" in command("models", "promote", folder)[2]
    assert "no version starts" in command("models", "promote", folder, "../model")[2]
    assert command("models", "promote", folder, "--force")[0] == 0


def test_a_challenger_in_shadow_is_judged_on_later_events(story, folder, command, registry, trade):
    version = story.version.version
    registry.note(version, uncompared("it is new") | {"against": story.first.version}, {})
    assert command("models", "shadow", folder)[1] == f"{version} is in shadow.\n"
    with Service(folder) as service:
        trade(service, story.future)
        assert service.event(story.future["order_id"][-1]).model == story.first.version
    found = json.loads(command("models", "compare", folder, "--json")[1])
    assert found["shadowing"]["events"] == len(story.future)
    assert found["shadowing"]["challenger"]["declined"] > found["shadowing"]["live"]["declined"]
    assert found["comparison"]["is_better"]
    assert found["comparison"]["period"][0] > story.version.comparison["period"][1]


def test_a_running_service_switches_without_losing_a_decision_or_its_windows(
    story, folder, registry
):
    orders, answers = json.loads(story.future[:300].drop(LABELS).write_json()), []
    with Service(folder, shadow=True) as service, closing(Loop(service, 0)) as loop:
        loop.tick()
        sending = threading.Thread(target=lambda: answers.extend(map(service.decide, orders[:200])))
        sending.start()
        registry.promote(None, "ann")  # as another process would
        loop.tick()
        sending.join()
        assert len(answers) == 200
        later = service.handle([event_request(order) for order in orders[200:]])
        expected = service.model.score(story.future[:300].drop(LABELS), reasons=False)["score"]
        assert service.model.version == story.version.version
        assert [answer.score for answer in later] == expected[200:].to_list()
        assert loop.roll_back("ann") == service.model.version == story.first.version


def test_checks_run_in_another_process_at_the_lowest_priority(folder):
    with Service(folder) as service, closing(Loop(service, 0)) as loop:
        loop.check_now()
        loop.tick()
        child = loop._checks.child
        assert os.getpriority(os.PRIO_PROCESS, child._process.pid) == 19
        while child.status().state == "running":
            time.sleep(0.05)
        loop.tick()
        gauges = Gauges(service).collect()
        samples = {(s.name, *s.labels.values()): s.value for m in gauges for s in m.samples}
    assert samples["tillwatch_alerts", "fraud_rate"] == 1
    assert samples["tillwatch_alerts", "drift"] == 0


def test_retraining_says_why_it_cannot_start(story, registry, command, monkeypatch, tmp_path):
    monkeypatch.setattr(os, "nice", lambda _: None)
    with registry.retraining(), pytest.raises(InputError, match="under way"):
        retrain(registry.folder, registry.database)
    story.first.save(tmp_path / "fresh")
    story.past.write_parquet("past.parquet")
    assert "there is no store" in command("retrain", "fresh")[2]
    assert "nothing new to learn" in command("retrain", "fresh", "past.parquet")[2]


def test_the_new_fraud_begins_on_its_day(story):
    times = story.shop.events.filter(story.shop.truth["scenario"] == "triangulation")["created_at"]
    assert 155 <= (times.min() - story.shop.start).days < 160
    assert len(story.shop.events.filter(pl.col("created_at") > story.shop.end)) == 0
