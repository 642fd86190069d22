"""The service in-process: one answer everywhere, retries, clocks, labels and model swaps."""

import json
import random
import threading
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import tillwatch
from tillwatch import InputError, Model, Spec
from tillwatch.live import Answer, ConflictError, NotFoundError, Service, StoreError, deciding
from tillwatch.live.export import exported
from tillwatch.live.messages import VERDICT, Later, News
from tillwatch.live.service import event_request
from tillwatch.spec import Labels, Rule
from tillwatch.store import snapshots

COLUMNS = {"id": "id", "at": "time", "total": "amount", "ip": "ip", "charge": "reference"}
SMALL = Spec(columns=COLUMNS, labels=Labels(delay="1h", unreported="good"))
WATCHED = ("ip_count_1h", "ip_failed_count_1h", "ip_seconds_since_fraud", "ip_seconds_since_good")
START = 1_700_000_000


@pytest.fixture
def small(tmp_path):
    """A model with no history, whose features a test can work out by hand."""
    watcher = Rule("watch", " + ".join(WATCHED) + " < 0", "review")
    spec = Spec(**vars(SMALL) | {"rules": (watcher,)})
    Model.from_spec(spec).save(tmp_path / "small")
    return tmp_path / "small"


def seen(service, id, at, **fields):
    """Decide an event, and give the features that it was decided on."""
    service.decide({"id": id, "at": START + at, "ip": "10.0.0.1"} | fields)
    return service.event(id).features


def test_answers_are_those_of_score_however_requests_are_grouped(folder, db, orders, new_orders):
    sizes, answers, rest = random.Random(0), [], orders
    with Service(folder, db, shadow=True) as service:
        while rest:
            size = sizes.choice([1, 1, 2, 30, 100])
            answers += service.handle([event_request(order) for order in rest[:size]])
            rest = rest[size:]
        batch = service.model.score(new_orders)
    assert [answer.score for answer in answers] == batch["score"].to_list()
    assert [answer.shadow_decision for answer in answers] == batch["decision"].to_list()
    assert ["; ".join(answer.reasons) or None for answer in answers] == batch["reasons"].to_list()
    assert {answer.decision for answer in answers} == {"approve"} < set(batch["decision"])


def test_its_own_declines_count_as_outcomes(service, orders, stored_features, batch_features):
    service.save_rule(Rule("dear", "total > 150", "decline"))
    for order in orders[:200]:
        service.decide(order)
    for order in orders[200:300]:
        service.decide(order | {"created_at": "2026-03-01 00:00:00"})
    with service.database.frozen() as connection:
        table = exported(connection, service.reader).with_columns(
            pl.col("order_id", "chargeback").cast(pl.Int64)
        )
    assert (table["status"] == "declined").sum() > 10
    served = np.array(list(stored_features(service).values()))
    np.testing.assert_array_equal(served, batch_features(service.model, table))


def test_only_flagged_events_are_explained_unless_asked(service, orders):
    plain, asked = service.handle([event_request(orders[0]), event_request(orders[1], True)])
    assert (plain.decision, plain.reasons) == ("approve", [])
    assert asked.reasons


def test_a_retry_gets_the_stored_answer_and_counts_once(small, db):
    event = {"id": "a", "ip": "10.0.0.1", "total": 5}
    with Service(small, db) as service:
        first, twin = service.handle([event_request(event), event_request(event)])
    with Service(small, db) as service:
        assert service.decide(event | {"total": "5.00"}) == first == twin
        with pytest.raises(ConflictError, match='"total" differs'):
            service.decide(event | {"total": 6})
        service.decide(event | {"id": "b"})
        assert service.event("b").features["ip_count_1h"] == 2


def test_an_event_that_was_trained_on_is_answered_but_not_counted(
    service, past_orders, stored_features
):
    row = past_orders[-1].drop("chargeback", "chargeback_at")
    assert service.decide(row.row(0, named=True)).score == service.model.score(row)["score"].item()
    with pytest.raises(ConflictError, match="trained on"):
        service.decide(row.row(0, named=True) | {"total": 1})
    assert not stored_features(service)


def test_a_bad_request_does_not_fail_its_neighbours(service, orders, monkeypatch):
    def faulty(state, event, row):
        raise ValueError(event.fields["email"])

    service.decide(orders[0])
    monkeypatch.setattr(deciding, "conflict", faulty)
    sent = [orders[1], orders[2] | {"total": "much"}, orders[0], orders[3]]
    results = service.handle([event_request(order) for order in sent])
    assert [type(result) for result in results] == [Answer, InputError, ValueError, Answer]


def test_a_late_event_takes_effect_at_the_clock(small):
    with Service(small) as service:
        seen(service, "a", 0)
        seen(service, "b", 7200)
        assert seen(service, "late", 10)["ip_count_1h"] == 2
        assert service.event("late").took_effect == service.event("b").took_effect
        assert service.event("late").event["at"] == datetime.fromtimestamp(START + 10, UTC)


def test_a_time_in_the_future_cannot_empty_the_windows(small):
    with Service(small) as service:
        seen(service, "a", 0)
        with pytest.raises(InputError, match="future"):
            service.decide({"id": "x", "at": datetime.now(UTC) + timedelta(days=1)})
        assert seen(service, "b", 1)["ip_count_1h"] == 2


def test_an_outcome_and_a_reference_come_after_the_decision(small, db):
    with Service(small, db) as service:
        seen(service, "a", 0)
        assert service.outcome("a", "failed", ["ch_1"]).status == "recorded"
        assert service.outcome("ch_1", "failed", ["ch_1"]).status == "unchanged"
        assert seen(service, "b", 0)["ip_failed_count_1h"] == 1
        assert service.label("ch_1", "fraud").id == "a"
        with pytest.raises(NotFoundError):
            service.outcome("nobody", "paid")


def test_labels_may_repeat_be_corrected_and_come_out_of_order(small, db):
    with Service(small, db) as service:
        seen(service, "a", 0)
        statuses = [service.label("a", "fraud", START + 20).status for _ in range(2)]
        assert statuses == ["recorded", "unchanged"]
        assert seen(service, "before", 19)["ip_seconds_since_fraud"] is None
        assert seen(service, "after", 20)["ip_seconds_since_fraud"] == 20
        service.label("a", "good", START + 40)
        assert service.label("a", "fraud", START + 30).status == "unchanged"
        corrected = seen(service, "later", 50)
        assert (corrected["ip_seconds_since_fraud"], corrected["ip_seconds_since_good"]) == (
            None,
            50,
        )
        assert [one.label for one in service.event("a").labels] == ["fraud", "good"]
        with pytest.raises(InputError, match="not a label"):
            service.label("a", "fruad")


def test_a_label_waits_for_its_event_or_its_reference(small, db):
    with Service(small, db) as service:
        assert {service.label(name, 1).status for name in ("ch_1", "ch_2")} == {"waiting"}
    with Service(small, db) as service:
        assert seen(service, "a", 0, charge="ch_1")["ip_seconds_since_fraud"] is None
        assert seen(service, "b", 5)["ip_seconds_since_fraud"] == 5
        service.outcome("b", references=["ch_2"])
        assert seen(service, "c", 7)["ip_seconds_since_fraud"] == 2


def test_of_attempts_that_share_a_reference_the_label_goes_to_the_paid_one(small):
    with Service(small) as service:
        for id, outcome in (("a", "paid"), ("b", "failed")):
            seen(service, id, 0, charge="pi_1")
            service.outcome(id, outcome)
        assert service.label("pi_1", "fraud").id == "a"


def test_a_label_for_an_event_of_the_history_counts_as_in_a_file(
    folder, orders, past_orders, new_orders
):
    known = new_orders["created_at"][0]
    labels = past_orders[-300:].select("order_id", chargeback=1, chargeback_at=known)
    with Service(folder, shadow=True) as service:
        assert {service.label(id, 1, known).status for id in labels["order_id"]} == {"recorded"}
    with Service(folder, shadow=True) as service:
        scores = [answer.score for answer in service.handle(list(map(event_request, orders)))]
        assert scores == service.model.score(new_orders, labels=labels)["score"].to_list()
        assert scores != service.model.score(new_orders)["score"].to_list()


@pytest.mark.parametrize(("seed", "snapshot_every"), [(0, 10**6), (1, 10**6), (2, 25)])
def test_the_log_replays_to_exactly_what_was_served(
    small, tmp_path, stored_features, seed, snapshot_every
):
    """Ties, late events, labels and outcomes in any order, with and without restarts."""
    chance, clock, batches = random.Random(seed), START, []
    for number in range(400):
        clock += chance.choice([0, 0, 0, 1, 600])
        event = {"id": number, "at": clock - chance.choice([0, 0, 900])}
        event |= {"ip": f"10.0.0.{chance.randrange(3)}", "total": chance.choice([1, 1, 1, 500])}
        other, when = number + chance.randrange(-12, 3), chance.choice([None, clock + 1, clock - 9])
        kind = chance.choice(["fraud", "good", "failed", "refunded", "paid"])

        def news(reader, other=other, kind=kind, when=when):
            is_label = kind in ("fraud", "good")
            return reader.label(other, kind, when) if is_label else reader.outcome(other, kind, [])

        if not batches or chance.random() < 0.5:
            batches.append([])
        batches[-1] += [event_request(event), news]

    def served(store, each_run):
        for start in range(0, len(batches), each_run):
            with Service(small, f"sqlite:///{store}", snapshot_every=snapshot_every) as service:
                service.save_rule(Rule("dear", "total > 100", "decline"))
                for batch in batches[start : start + each_run]:
                    service.handle(batch)
                features = stored_features(service)
        return np.array(list(features.values()))

    unbroken = served(tmp_path / "one.db", len(batches))
    assert len(unbroken) == 400
    np.testing.assert_array_equal(served(tmp_path / "two.db", 9), unbroken)


def test_a_restart_goes_on_from_the_snapshot(small, db):
    with Service(small, db, snapshot_every=3) as service:
        for number in range(3):
            seen(service, number, number)
    with Service(small, db) as service, service.database.transaction() as connection:
        connection.exec_driver_sql("UPDATE events SET layout = 'cannot be replayed'")
    with Service(small, db) as service:
        assert seen(service, "next", 5)["ip_count_1h"] == 4


def test_a_damaged_snapshot_is_passed_over(small, db):
    with Service(small, db, snapshot_every=1) as service:
        seen(service, "a", 0)
    with Service(small, db) as service, service.database.transaction() as connection:
        assert connection.execute(snapshots.SNAPSHOTS.update().values(content=b"PK")).rowcount
    with Service(small, db) as service:
        assert seen(service, "b", 1)["ip_count_1h"] == 2


def test_a_second_writer_is_refused_until_the_first_has_gone(small, db):
    with Service(small, db), pytest.raises(StoreError, match="in use"), Service(small, db):
        pass
    with Service(small, db) as service:
        assert service.is_ready


def test_a_lost_connection_counts_nothing(small, postgres):
    with Service(small, postgres.new_database()) as service:
        seen(service, "a", 0)
        postgres.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity"
            " WHERE application_name = 'tillwatch'"
        )
        with pytest.raises(StoreError):
            seen(service, "lost", 1)
        assert seen(service, "b", 2)["ip_count_1h"] == 2


@pytest.fixture(scope="module")
def newer_model(shop):
    """Trained on 200 more orders, and under another secret."""
    return tillwatch.train(shop.as_of(shop.events["created_at"][5600]))


def test_a_new_model_is_warmed_from_the_log_and_no_request_is_dropped(
    folder, db, orders, new_orders, newer_model
):
    with Service(folder, db, shadow=True) as service:
        service.add_to_list("block", "email", ["thief@example.com"])
        answers = service.handle(list(map(event_request, orders[:300])))
        newer_model.save(folder)
        swap = threading.Thread(target=service.reload)
        swap.start()
        answers += [service.decide(order) for order in orders[300:400]]
        swap.join()
        answers += [service.decide(order) for order in orders[400:450]]
    with Service(folder, db, shadow=True) as service:
        answers += service.handle(list(map(event_request, orders[450:])))
        thief = service.decide({"order_id": 1, "email": "Thief@example.com"})
    assert answers[0].model != answers[400].model == newer_model.version
    assert [a.score for a in answers[400:]] == newer_model.score(new_orders)["score"][
        400:
    ].to_list()
    assert thief.shadow_decision == "decline"


def test_rules_and_lists_change_at_once_and_survive_a_restart(small, db):
    def verdict(id, at, **fields):
        answer = service.decide({"id": id, "at": START + at, "ip": "10.0.0.1"} | fields)
        return answer.decision, answer.rules

    with Service(small, db) as service:
        assert verdict(1, 0, total=5) == ("approve", [])
        with pytest.raises(InputError, match='"total"'):
            service.save_rule(Rule("spender", "totl > 7", "review"))
        service.save_rule(Rule("spender", "ip_sum_total_2h > 7", "review"))
        assert verdict(2, 1, total=5) == ("review", ["spender"])
        service.add_to_list("block", "ip", ["10.0.0.2"], until=START + 10)
    with Service(small, db) as service:
        assert verdict(3, 2, total=1) == ("review", ["spender"])
        assert verdict(4, 3, ip="10.0.0.2") == ("decline", ["block list: ip"])
        assert verdict(5, 10, ip="10.0.0.2") == ("approve", [])
        service.delete_rule("spender")
        assert verdict(6, 11, total=5) == ("approve", [])
        assert service.event(6).features["ip_count_1h"] == 4


def test_a_model_of_a_plain_table_is_served_too(past_orders, new_orders, tmp_path):
    columns = ["total", "email", "product", "billing_country"]
    model = tillwatch.train(past_orders.select(*columns, "chargeback"))
    model.save(tmp_path / "plain")
    rows = new_orders[:20].select(columns)
    for part in (rows[:10], rows[10:]):
        with Service(tmp_path / "plain") as service:
            answers = [service.decide(row) for row in part.iter_rows(named=True)]
            assert service.label(answers[0].id, "fraud").status == "recorded"
        assert [answer.score for answer in answers] == model.score(part)["score"].to_list()


def test_a_dispute_overrules_the_undated_good_of_an_export_and_not_the_reverse(tmp_path):
    watcher = Rule("watch", " + ".join(WATCHED) + " < 0", "review")
    spec = Spec(columns=COLUMNS | {"bad": "label"}, labels=SMALL.labels, rules=(watcher,))
    Model.from_spec(spec).save(tmp_path / "model")
    with Service(tmp_path / "model") as service:
        seen(service, "a", 0, bad=0)
        assert service.label("a", "fraud", START + 10).status == "recorded"
        seen(service, "a", 0, bad=0)
        for at in (20, 4000):
            assert seen(service, at, at)["ip_seconds_since_fraud"] == at
        assert [one.label for one in service.event("a").labels] == ["good", "fraud"]


def test_a_model_that_saved_rules_do_not_fit_is_refused_but_cannot_stop_a_restart(small, caplog):
    with Service(small) as service:
        service.save_rule(Rule("dear", "total > 100", "decline"))
        Model.from_spec(Spec(columns={"id": "id", "at": "time", "ip": "ip"})).save(small)
        with pytest.raises(InputError, match="total"):
            service.reload()
        assert service.decide({"id": 1, "total": 101}).decision == "decline"
    with Service(small) as service:
        assert service.model.book.rules == (Rule("dear", "total > 100", "off"),)
    assert '"dear" is now off' in caplog.text


def test_a_new_secret_cannot_silently_empty_a_list_of_cards(tmp_path):
    spec = Spec(columns={"at": "time", "card": "card"})
    Model.from_spec(spec).save(tmp_path / "model")
    with Service(tmp_path / "model") as service:
        service.add_to_list("block", "card", ["4242424242424242"])
        Model.from_spec(spec).save(tmp_path / "model")
        with pytest.raises(InputError, match="1 listed value cannot match"):
            service.reload()


@pytest.mark.parametrize(
    ("first", "is_good"), [("failed", True), ("declined", False), ("cancelled", False)]
)
def test_a_payment_undoes_a_failure_and_nothing_else(small, first, is_good):
    with Service(small) as service:
        seen(service, "a", 0)
        service.outcome("a", first)
        seen(service, "b", 10, ip="10.0.0.2")
        service.outcome("a", "paid")
        assert (seen(service, "c", 3605)["ip_seconds_since_good"] == 3605) is is_good
        with service.database.frozen() as connection:
            assert exported(connection, service.reader)["outcome"][0] == (
                "paid" if is_good else first
            )


def test_a_failure_counts_until_the_payment_goes_through(small):
    with Service(small) as service:
        seen(service, "a", 0)
        counts = []
        for at, outcome in enumerate(["failed", "paid", "failed"], start=1):
            service.outcome("a", outcome)
            counts.append(seen(service, at, at)["ip_failed_count_1h"])
    assert counts == [1, 0, 1]


def test_a_dispute_outranks_a_verdict_in_either_order(small):
    def tell(id, kind, source, known=None):
        service.handle([lambda _: News((id,), kind, known, source=source)])

    with Service(small) as service:
        for id in "ab":
            seen(service, id, 0)
        tell("a", "good", VERDICT)
        tell("a", "fraud", "api", (START + 5) * 10**6)
        tell("b", "fraud", "api")
        tell("b", "good", VERDICT)
        assert [service.event(id).labels[-1].label for id in "ab"] == ["fraud", "fraud"]


def test_an_id_that_was_trained_on_holds_up_no_other_request(service, past_orders, orders):
    [old] = json.loads(past_orders[-1].drop("chargeback", "chargeback_at").write_json())
    slow, quick = service.begin([event_request(old), event_request(orders[0])])
    assert isinstance(slow, Later)
    assert isinstance(quick, Answer)
    service.decide(orders[1])
    assert service.finish([slow])[0].score == service.model.score(past_orders[-1])["score"][0]


def test_a_burst_of_card_testing_is_stopped_however_it_is_grouped(tmp_path, stored_features):
    """Attempts that are declined never get to fail, and must not pass for good ones."""
    Model.from_spec(Spec(columns=COLUMNS | {"card": "card", "status": "outcome"})).save(
        folder := tmp_path / "model"
    )
    chance, addresses = random.Random(0), ["10.0.0.1", "10.0.0.1", "10.0.0.2", None]
    sent = [{"ip": "10.0.0.1", "status": "failed", "at": START} for _ in range(15)]
    sent += [{"ip": chance.choice(addresses), "at": START + 15 * n} for n in range(300)]
    sent = [one | {"id": n, "card": f"c{n}", "total": n % 9} for n, one in enumerate(sent)]

    def served(size):
        with Service(folder, f"sqlite:///{tmp_path}/{size}.db") as service:
            service.save_rule(Rule("dear", "total > 7", "decline"))
            answers = []
            for start in range(0, len(sent), size):
                answers += service.handle(list(map(event_request, sent[start : start + size])))
            return answers, np.array(list(stored_features(service).values()))

    answers, features = served(1)
    burst = zip(sent[15:200], answers[15:], strict=False)
    assert {answer.decision for one, answer in burst if one["ip"] == "10.0.0.1"} == {"decline"}
    for size in (7, 315):
        together, their_features = served(size)
        assert together == answers
        np.testing.assert_array_equal(their_features, features)
