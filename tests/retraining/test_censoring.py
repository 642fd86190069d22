"""Orders that were turned away: in features, in training and in the comparison."""

import os
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

import tillwatch
from tillwatch import Model, Spec
from tillwatch.featurize.timeline import Timeline
from tillwatch.ingest import read_events
from tillwatch.live import Service
from tillwatch.live.let_through import LetThrough
from tillwatch.live.service import event_request
from tillwatch.monitor import health
from tillwatch.retraining.censoring import Censoring
from tillwatch.retraining.challenger import retrain
from tillwatch.retraining.comparison import Side, compare
from tillwatch.retraining.gathering import gather
from tillwatch.retraining.registry import Registry
from tillwatch.spec import Economics, Labels, Rule
from tillwatch.windows import FRAUD, GOOD, UNKNOWN

DAY, START = 86_400, 1_600_000_000
ROLES = {"order_id": "id", "created_at": "time", "total": "amount", "risk": "number"}
LABELLED = {"chargeback": "label", "chargeback_at": "label_time"}
SPEC = Spec(
    columns=ROLES | LABELLED,
    labels=Labels(delay="3d", unreported="good"),
    economics=Economics(review_share=0, chargeback_fee=0),
)


def orders(first, last, blocked=0.8):
    """Of the orders with a risk above 0.9, a share is fraud. Of the others, one in fifty."""
    random, size = np.random.default_rng(first), (last - first) * 60
    time = pl.Series((START + np.sort(random.integers(first * DAY, last * DAY, size))) * 10**6)
    risk = random.integers(1, 11, size) / 10
    events = {
        "order_id": [f"{first}-{number}" for number in range(size)],
        "created_at": time.cast(pl.Datetime("us", "UTC")),
        "total": random.integers(40, 60, size).astype(float),
        "risk": risk,
        "chargeback": (random.random(size) < np.where(risk > 0.9, blocked, 0.02)).astype(int),
    }
    disputed = pl.col("created_at") + pl.duration(days=2)
    return pl.DataFrame(events).with_columns(chargeback_at=pl.when(chargeback=1).then(disputed))


@pytest.fixture(scope="module")
def first():
    return tillwatch.train(orders(0, 30), SPEC)


@pytest.fixture
def folder(first, tmp_path):
    first.save(tmp_path / "model")
    return tmp_path / "model"


def gathered(service, files=None):
    model = service.model
    if files is not None:
        files = read_events(files, model.spec, secret=model.secret.key, purpose="score")
    with service.database.frozen() as connection:
        return gather(model, connection, files)


def test_five_rounds_on_its_own_decisions_do_not_forget_the_fraud_it_blocks(
    folder, trade, monkeypatch
):
    """The store alone is used, and it holds no label of that fraud."""
    monkeypatch.setattr("tillwatch.retraining.challenger.FEWEST_FRAUDS", 10**6)  # No trial: quicker
    with Service(folder) as service:
        for day in range(30, 130, 20):
            trade(service, orders(day, day + 20))
            found = retrain(folder, service.database)
            Registry(folder, service.database).promote(found.version, "ann", force=True)
            service.reload()
            assert service.model.version == found.version
            later = orders(day + 20, day + 25)
            decided = later.hstack(service.model.score(later, reasons=False)["score", "decision"])
            risky, others = decided.filter(risk=1), decided.filter(pl.col("risk") < 1)
            assert (risky["decision"] == "decline").mean() > 0.9, day
            assert risky["score"].mean() > 0.55, day
            assert (others["decision"] == "decline").mean() < 0.02, day


def sides(service):
    """The live model, and one that has forgotten what it blocks."""
    found, model = gathered(service), service.model
    censoring = Censoring.of(found, model.policy, 2**62)
    live = Side(found.scores(model), model.policy)
    forgetful = Side(np.where(found.events.table["risk"] > 0.9, 0.02, live.scores), model.policy)
    return found, censoring, np.ones(len(live.scores), bool), live, forgetful


def test_the_comparison_favours_neither_model_where_labels_are_missing(folder, trade):
    with Service(folder) as service:
        trade(service, orders(30, 60))
        *events, live, forgetful = sides(service)
    one, other = compare(*events, live, forgetful), compare(*events, forgetful, live)
    assert one["gain"]["value"] < 0
    assert one["gain"]["value"] == pytest.approx(-other["gain"]["value"])
    assert not one["is_better"]
    assert not other["is_better"], "its own scores must not prove a model right"
    assert compare(*events, live, live)["gain"] == {"value": 0, "low": 0, "high": 0}


def test_the_sample_shows_that_blocked_orders_have_turned_good(folder, trade):
    with Service(folder, let_through=LetThrough(0.4, 1e6)) as service:
        trade(service, orders(30, 90, blocked=0.02))
        assert compare(*sides(service))["is_better"]
        figures = {
            one.name: one for one in health.of_store(service.model, service.database).figures
        }
        assert figures["precision"].high < 0.15
        found = retrain(folder, service.database)
        challenger = Registry(folder, service.database).load(found.version)
    assert "learnt from only 0 of the 1,800 events" in found.comparison["notes"][-1]
    risky = orders(90, 100).filter(pl.col("risk") > 0.9)
    assert challenger.score(risky, reasons=False)["score"].mean() < 0.25


@pytest.fixture
def day_one(tmp_path):
    columns = ROLES | LABELLED | {"card": "entity", "status": "outcome", "charge": "reference"}
    rules = (Rule("dear", "total > 500", "decline"), Rule("watch", "card_good_count_90d < 0"))
    Model.from_spec(Spec(columns=columns, labels=SPEC.labels, rules=rules)).save(tmp_path / "new")
    with Service(tmp_path / "new") as service:
        yield service


def order(id, day, total=10.0, **fields):
    when = datetime.fromtimestamp(START + day * DAY, UTC)
    return {"order_id": id, "created_at": when, "total": total, "risk": 0, "card": "c"} | fields


def test_a_declined_order_is_never_good_whatever_is_said_of_it_later(day_one):
    for sent in (order("a", 0), order("b", 1, 900), order("c", 2, 900, status="paid")):
        day_one.decide(sent)
    day_one.outcome("b", "paid")
    day_one.decide(order("d", 10))
    assert day_one.event("d").features["card_good_count_90d"] == 1
    export = pl.DataFrame([order("c", 2, 900.0, status="paid", chargeback=0)])
    found = gathered(day_one, export)
    assert found.timeline.whole.knowledge.truth()[:3].tolist() == [GOOD, UNKNOWN, UNKNOWN]
    # Only a rule stopped them, so their low scores must not stand in for labels.
    assert not Censoring.of(found, day_one.model.policy, 2**62).believed.any()


@pytest.mark.parametrize("status", ["declined", "Blocked", "failed", "cancelled"])
def test_stopped_rows_of_a_file_do_not_lower_a_keys_fraud_rate(status):
    rows = [order("a", 0, status="paid", chargeback=1), order("z", 30, status="paid", chargeback=0)]
    stopped = [order(f"s{day}", day, status=status, chargeback=0) for day in range(1, 9)]
    spec = Spec(columns=ROLES | {"card": "entity", "status": "outcome"}, labels=SPEC.labels)
    names = ["card_fraud_rate_90d", "card_good_count_90d"]
    alone, both = (tillwatch.features(pl.DataFrame(e), spec, names) for e in (rows, rows + stopped))
    assert both[names].row(1) == alone[names].row(1)


def test_an_order_counts_once_by_its_id_or_a_reference_and_stays_erased(day_one, command):
    for id in "abc":
        day_one.decide(order(id, 5, card=id))
    day_one.outcome("b", references=["ch_b"])
    command("erase", day_one.folder, "card", "c")
    rows = [order(id, 5, chargeback=int(id == "ch_b")) for id in ("a", "ch_b", "c")]
    found = gathered(day_one, pl.DataFrame([order("early", 1, chargeback=0), *rows]))
    assert found.served["id"].to_list() == ["early", "a", "b"]
    assert found.timeline.whole.knowledge.truth().tolist() == [GOOD, GOOD, FRAUD]


def test_a_newer_export_brings_disputes_to_orders_that_were_imported_as_good(day_one):
    day_one.import_events(pl.DataFrame([order("a", 0, chargeback=0), order("b", 9, chargeback=0)]))
    disputed = order("a", 0, chargeback=1, chargeback_at=order("a", 20)["created_at"])
    found = gathered(day_one, pl.DataFrame([disputed]))
    assert found.timeline.whole.knowledge.truth().tolist() == [FRAUD, GOOD]


def test_an_imported_order_that_no_dispute_can_name_never_turns_good(day_one, command):
    day_one.decide(order("served", 1))
    rows = [order(id, day) for day, id in enumerate(["paid", "served", "disputed", "alone"])]
    pl.DataFrame(rows).write_csv("orders.csv")
    payments = pl.DataFrame({"order_id": ["paid", "disputed"], "charge": ["ch_1", "ch_2"]})
    payments.write_csv("payments.csv")
    payments[1].select("charge").write_csv("disputes.csv")
    for _ in range(2):
        day_one.import_events("orders.csv", "disputes.csv", "payments.csv")
    assert [one.outcome for one in day_one.event("alone").outcomes] == ["unreachable"]
    day_one.decide(order("later", 30))
    assert day_one.event("later").features["card_good_count_90d"] == 2
    command("export", day_one.folder, "--out", "all.csv")
    exported = read_events("all.csv", day_one.model.spec, secret=bytes(16), purpose="score")
    for timeline in (gathered(day_one, None).timeline, Timeline(exported, bytes(16))):
        assert timeline.whole.knowledge.truth()[:4].tolist() == [GOOD, GOOD, FRAUD, UNKNOWN]


def test_a_first_model_is_trained_from_a_store_without_ids(tmp_path, command, monkeypatch):
    monkeypatch.setattr(os, "nice", lambda _: None)
    columns = {name: role for name, role in ROLES.items() if role != "id"}
    Model.from_spec(Spec(columns=columns, labels=SPEC.labels)).save("model")
    events = orders(0, 30).rename({"order_id": "id"})
    with Service("model") as service:
        service.handle([event_request(row) for row in events.drop(LABELLED).to_dicts()])
        for id in events.filter(chargeback=1)["id"]:
            service.label(id, "fraud")
        code, said, _ = command("retrain", "model", "--promote")
        assert (code, "is live" in said, "optimistic" in said) == (0, True, True)
        assert service.reload().is_trained
        assert service.reload().past.ids.all()


def test_history_that_lacks_its_labels_is_refused(folder, command, monkeypatch):
    monkeypatch.setattr("os.nice", lambda _: 0)
    orders(0, 20).write_csv("labelled.csv")
    orders(20, 45).drop(LABELLED).write_csv("unlabelled.csv")
    code, _, error = command("retrain", folder, "labelled.csv", "unlabelled.csv")
    assert code == 2
    assert "their labels seem to be missing" in error
