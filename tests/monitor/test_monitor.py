"""Monitoring on files and on the store: what raises an alert, and what must not."""

import json
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tillwatch
from tillwatch import Model, Spec
from tillwatch.ingest import Given
from tillwatch.live import Service
from tillwatch.live.service import event_request
from tillwatch.monitor import health, incidents
from tillwatch.monitor.fields import _counts
from tillwatch.monitor.findings import Finding, Health
from tillwatch.spec import Labels, Rule
from tillwatch.store import alerts
from tillwatch.store.database import Database

DAY, START, DAILY, TRAINED = 86_400, 1_600_041_600, 500, 70  # from a Monday
ROLES = {"id": "id", "at": "time", "total": "amount", "user": "entity", "shop": "category"}
SPEC = Spec(columns=ROLES | {"fraud": "label"}, labels=Labels(delay="7d"))


def payments(first, last, rate=0.002, seed=0):
    """Regulars keep coming back. Nights and weekends bring larger orders, and another shop."""
    random, size = np.random.default_rng([seed, first]), round((last - first) * DAILY)
    at = np.sort(random.integers(first * DAY, last * DAY, size))
    is_leisure = (at % DAY < DAY // 3) | (at // DAY % 7 >= 5)
    events = {
        "id": [f"{first}-{number}" for number in range(size)],
        "at": pl.Series((START + at) * 10**6).cast(pl.Datetime("us", "UTC")),
        "total": random.lognormal(3 + is_leisure, 0.6).round(2),
        "user": random.integers(20_000, size=size).astype(str),
        "shop": np.where(random.random(size) < 0.15 + 0.7 * is_leisure, "games", "office"),
        "fraud": (random.random(size) < rate).astype(int),
    }
    return pl.DataFrame(events)


@pytest.fixture(scope="module")
def model():
    return tillwatch.train(payments(0, TRAINED), SPEC)


@pytest.fixture
def folder(model, tmp_path):
    model.save(tmp_path / "model")
    return tmp_path / "model"


def check(model, events):
    return health.of_files(model, model.open(Given(events), []))


def kinds(model, events):
    return {alert.kind for alert in check(model, events).alerts}


def serve(service, events):
    sent = json.loads(events.drop("fraud").write_json())
    return service.handle([event_request(event) for event in sent])


@pytest.mark.parametrize("seed", range(3))
def test_no_change_raises_no_alert_at_any_hour_or_size(model, seed):
    later = payments(TRAINED, TRAINED + 150, seed=seed)
    # A handful, one night, a weekend's end, and long after keys' histories have grown.
    for days in (0.05, 0.3, 7, 40, 150):
        assert kinds(model, later[: round(days * DAILY)]) == set(), days


def test_a_weekend_alone_is_compared_with_weekends(model):
    weekend = payments(TRAINED + 5, TRAINED + 7)
    found = check(model, weekend)
    assert not found.alerts
    assert "total" in {shift.name for shift in found.shifts}
    as_weekdays = weekend.with_columns(pl.col("at") - pl.duration(days=4))
    assert "drift" in kinds(model, as_weekdays)


def test_drift_goes_by_its_size_not_by_the_sample(model):
    later = payments(TRAINED, TRAINED + 30)
    assert kinds(model, later.with_columns(pl.col("total") * 1.1)) == set()
    drift = check(model, later.with_columns(pl.col("total") * 2.5)).alerts[0]
    assert drift.kind == "drift"
    assert '"total" is above' in drift.text
    [drift] = check(model, later.with_columns(shop=pl.lit("new"))).alerts[:1]
    assert "shop" in drift.text


def test_a_passing_sale_is_not_drift(model):
    later = payments(TRAINED, TRAINED + 10)
    sale = pl.int_range(pl.len()) >= len(later) - DAILY
    assert "drift" not in kinds(model, later.with_columns(pl.col("total") / (1 + 4 * sale)))


def test_windows_that_refill_after_a_gap_are_left_out(model):
    found = check(model, payments(TRAINED + 60, TRAINED + 65))
    assert "drift" not in {alert.kind for alert in found.alerts}
    assert any("filling after a gap" in note for note in found.notes)


def test_a_field_that_goes_empty_is_found_within_a_hundred_events(model):
    later = payments(TRAINED, TRAINED + 10)
    broken = later.with_columns(pl.when(pl.int_range(pl.len()) < len(later) - 60).then("user"))
    [alert] = check(model, broken).alerts
    assert (alert.kind, alert.subject) == ("empty", "user")
    assert "drift" not in kinds(model, later.with_columns(user=pl.lit(None, pl.String)))


def test_a_burst_is_found_and_names_no_customer(model):
    later = payments(TRAINED, TRAINED + 5)
    burst = later[-40:].with_columns(pl.col("id") + "b", pl.col("at").max(), user=pl.lit("mallory"))
    [alert] = check(model, pl.concat([later, burst])).alerts
    assert alert.kind == "burst"
    assert "40 events" in alert.text
    assert "mallory" not in alert.text + alert.subject


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 30)), min_size=1), st.integers(1, 9))
def test_bursts_count_as_windows_do(events, window):
    keys, time = np.array(sorted(events, key=lambda event: event[1])).T
    expected = [
        np.sum((keys[: at + 1] == key) & (time[: at + 1] > time[at] - window)) * bool(key)
        for at, key in enumerate(keys)
    ]
    assert _counts(keys, time, window).tolist() == expected


@pytest.mark.parametrize("seed", range(3))
def test_a_fraud_rate_that_doubles_is_found_as_labels_mature(model, seed):
    later = payments(TRAINED, TRAINED + 120, rate=0.004, seed=seed)

    def exported(day):
        part = later[: day * DAILY]
        is_known = pl.col("at") <= pl.col("at").max() - pl.duration(days=7)
        return part.with_columns(pl.col("fraud") * is_known)

    assert kinds(model, exported(6)) == set()
    assert kinds(model, exported(120)) == {"fraud_rate"}


def test_labels_that_stop_coming_are_not_good_news(model):
    assert kinds(model, payments(TRAINED, TRAINED + 60, rate=0)) == {"labels"}
    unlabelled = check(model, payments(TRAINED, TRAINED + 60).drop("fraud"))
    assert not unlabelled.alerts
    assert "no labels" in unlabelled.notes[-1]


def test_a_plain_table_is_watched_too():
    table = payments(0, 6, rate=0.05).drop("at", "id")
    model = tillwatch.train(table, Spec(columns={"total": "amount", "user": "entity"}))
    fresh = payments(0, 6, rate=0.05, seed=1).drop("at", "id")
    assert kinds(model, fresh) == set()
    assert "drift" in kinds(model, fresh.with_columns(pl.col("total") * 5))


def test_the_command_exits_with_one_on_an_alert(command, folder):
    later = payments(TRAINED, TRAINED + 5)
    later.write_csv("same.csv")
    later.with_columns(pl.col("total") * 3).write_csv("dearer.csv")
    code, said, _ = command("monitor", folder, "same.csv")
    assert (code, said.splitlines()[-1]) == (0, "No alerts.")
    code, said, _ = command("monitor", folder, "dearer.csv", "--json")
    assert (code, json.loads(said)["alerts"][0]["kind"]) == (1, "drift")
    code, _, error = command("monitor", folder)
    assert code == 2
    assert "there is no store" in error


def test_the_store_shows_what_files_do(model, folder):
    later = payments(TRAINED, TRAINED + 5).with_columns(pl.col("total") * 3)
    with Service(folder, shadow=True) as service:
        assert "no decision yet" in health.of_store(model, service.database).notes[0]
        service.save_rule(Rule("with a new window", "user_count_5m > 99"))
        serve(service, later)
        stored = health.of_store(model, service.database)
    assert stored.shifts == check(model, later).shifts
    assert stored.alerts[0].kind == "drift"


def test_no_precision_or_recall_is_claimed_for_orders_that_were_declined(model, folder):
    with Service(folder) as service:
        service.save_rule(Rule("stop all", "total > 0", "decline"))
        serve(service, payments(TRAINED, TRAINED + 12))
        found = health.of_store(model, service.database)
    assert "recall" not in {figure.name for figure in found.figures}
    assert "precision" not in {figure.name for figure in found.figures}


def test_a_queue_past_its_capacity_is_found_on_day_one(tmp_path):
    spec = Spec(columns=ROLES, rules=(Rule("dear", "total > 60", "review"),))
    Model.from_spec(spec).save(tmp_path / "model")
    with Service(tmp_path / "model") as service:
        serve(service, payments(0, 2))
        [alert] = health.of_store(service.model, service.database).alerts
    assert alert.kind == "queue"
    assert "room for 2.0%" in alert.text


@pytest.fixture
def slack(monkeypatch):
    """A receiver on loopback. Gives the messages that it got."""
    got = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            got.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        monkeypatch.setenv("TILLWATCH_ALERT_URL", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield got
        server.shutdown()
        thread.join()


def test_an_incident_is_pushed_once_and_as_text(command, folder, slack):
    later = payments(TRAINED, TRAINED + 2)
    burst = later[-40:].with_columns(
        pl.col("id") + "<!channel>", pl.col("at").max(), user=pl.lit("mallory")
    )
    pl.concat([later, burst]).write_csv("new.csv")
    assert [command("monitor", folder, "new.csv")[0] for _ in range(2)] == [1, 1]
    [message] = slack
    assert message["text"].startswith("tillwatch: A burst from one user")
    assert "&lt;!channel&gt;" in message["text"]


def test_an_incident_that_flickers_is_one_and_a_later_one_is_new(tmp_path):
    with closing(Database(f"sqlite:///{tmp_path}/store.db")) as store:

        def opened(hour, *found):
            checked = Health(hour * 3600 * 10**6, "m", alerts=[Finding(k, "", k) for k in found])
            return [finding.kind for finding in incidents.record(store, checked)]

        assert [opened(0, "drift"), opened(1), opened(2, "drift", "queue")] == [
            ["drift"],
            [],
            ["queue"],
        ]
        assert [opened(30, "queue"), opened(31, "drift", "queue")] == [[], ["drift"]]
        with store.transaction() as connection:
            states = [(one.kind, one.resolved is None) for one in alerts.latest(connection, 9)]
            assert health.saved(connection).checked == 31 * 3600 * 10**6
    assert states == [("drift", True), ("queue", True), ("drift", False)]
