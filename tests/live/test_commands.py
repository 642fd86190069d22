"""import, labels, export, erase, backup and restore; and the store's own checks."""

import json
import re
import sqlite3
from contextlib import closing

import polars as pl
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import tillwatch
from tillwatch import InputError, Model, Spec
from tillwatch.live import Service
from tillwatch.live.service import event_request
from tillwatch.store import alerts
from tillwatch.store.database import Database
from tillwatch.store.tables import REVISION, SCHEMA


def scores(service, orders):
    return [answer.score for answer in service.handle(list(map(event_request, orders)))]


def test_imported_events_count_at_their_own_times(command, folder, db, orders, new_orders):
    with Service(folder, db, shadow=True) as service:
        scores(service, orders[300:400])
    new_orders[:350].reverse().write_csv("gap.csv")
    code, said, _ = command("import", folder, "gap.csv", "--db", db)
    assert (code, "Imported 300 events. The store held 50 more" in said) == (0, True)
    assert "Imported 0 events" in command("import", folder, "gap.csv", "--db", db)[1]
    with Service(folder, db, shadow=True) as service:
        batch = service.model.score(new_orders)["score"].to_list()
        assert scores(service, orders[400:]) == batch[400:]
        assert service.event(orders[0]["order_id"]).decision is None


def test_a_day_one_store_collects_the_data_for_a_first_model(
    command, tmp_path, shop_model, past_orders, new_orders
):
    Model.from_spec(shop_model.spec).save("model")
    past_orders.write_parquet("past.parquet")
    assert command("import", "model", "past.parquet")[0] == 0
    assert command("export", "model", "--out", "all.csv")[0] == 0
    again = tillwatch.train(tmp_path / "all.csv", shop_model.spec)
    assert again.score(new_orders)["score"].equals(shop_model.score(new_orders)["score"])


def test_events_with_no_ids_are_imported_once(command):
    Model.from_spec(Spec(columns={"at": "time", "ip": "ip"})).save("model")
    pl.DataFrame({"at": ["2025-01-01 10:00:00"] * 2, "ip": "10.0.0.1"}).write_csv("clicks.csv")
    said = [command("import", "model", "clicks.csv")[1] for _ in range(2)]
    assert ("Imported 2 events" in said[0], "Imported 0 events" in said[1]) == (True, True)


def test_an_import_with_a_time_in_the_future_adds_nothing(command, folder, new_orders):
    time = pl.col("created_at")
    new_orders[:3].with_columns(time.dt.offset_by(pl.Series(["0y", "0y", "90y"]))).write_csv(
        "a.csv"
    )
    assert "in the future" in command("import", folder, "a.csv")[2]
    assert "0 events" in command("export", folder, "--out", "none.csv")[1]


def disputes(orders):
    rows = [
        f"#{orders[0]['order_id']},fraudulent,2026-01-01 10:00",
        "77,fraudulent,2026-01-01 11:00",
    ]
    rows.append(f"{orders[1]['order_id']},product_not_received,2026-01-01 12:00")
    with open("disputes.csv", "w") as file:  # noqa: PTH123
        print("Order ID,Reason,Dispute Date", *rows, sep="\n", file=file)
    return "disputes.csv"


def test_labels_from_a_file_reach_a_running_server(command, server, orders):
    server.post("/v1/bulk/events", json=orders[:2])
    for _ in range(2):
        found = json.loads(command("labels", server.folder, disputes(orders), "--json")[1])
        assert (found["labels"], found["unmatched"]) == (2, ["77"])
    labels = [server.get(f"/v1/events/{o['order_id']}").json()["labels"] for o in orders[:2]]
    assert labels == [[{"label": "fraud", "time": "2026-01-01T10:00:00Z", "source": "file"}], []]


def test_labels_from_a_file_need_no_server(command, folder, db, orders):
    with Service(folder, db) as service:
        scores(service, orders[:2])
    assert "Matched 1 of 2 labels" in command("labels", folder, disputes(orders), "--db", db)[1]


def test_erasing_a_customer_leaves_no_trace_and_changes_no_score(
    command, folder, db, orders, new_orders, tmp_path
):
    person = {"email": "jane.erased@gmail.com", "billing_name": "Jane Erasedsdottir"}
    theirs = [orders[0] | person, orders[1] | person | {"email": "Jane.Erased+2@gmail.com"}]
    sent = [*theirs, *orders[2:50], orders[50] | person]
    batch = tillwatch.load(folder).score(pl.DataFrame(sent))["score"].to_list()
    with Service(folder, db, shadow=True) as service:
        scores(service, sent[:-1])
        service.add_to_list("allow", "email", [person["email"]])
        _, said, _ = command("erase", folder, "email", "JaneErased@gmail.com", "--db", db)
        assert said.startswith("Erased the fields of 2 events, and 1 value on lists.\n")
        assert service.event(orders[0]["order_id"]).event is None
        assert service.event(orders[2]["order_id"]).event["email"] == orders[2]["email"]
        command("backup", folder, "--out", "copy.db", "--db", db)
        assert not any(re.search(rb"rased[@+s]", f.read_bytes()) for f in tmp_path.glob("*.db*"))
    with Service(folder, db, shadow=True) as service:
        assert scores(service, sent) == batch
    assert "names a customer" in command("erase", folder, "billing_country", "US", "--db", db)[2]


def test_a_backup_taken_while_serving_restores_to_either_store(
    command, folder, db, orders, tmp_path
):
    with Service(folder, snapshot_every=50) as service:
        scores(service, orders[:100])
        service.label(orders[0]["order_id"], "fraud")
        assert "100 events" in command("backup", folder, "--out", "copy.db")[1]
        expected = scores(service, orders[90:200])
    assert "exists" in command("backup", folder, "--out", "copy.db")[2]
    assert "Restored 100 events" in command("restore", folder, "copy.db", "--db", db)[1]
    assert "not empty" in command("restore", folder, "copy.db", "--db", db)[2]
    with Service(folder, db) as service:
        assert scores(service, orders[90:200]) == expected
    assert {file.stat().st_mode & 0o077 for file in tmp_path.rglob("*.db*")} == {0}


def test_the_migrations_make_the_tables_that_the_code_expects(db):
    with closing(Database(db)) as store, store.transaction() as connection:
        context = MigrationContext.configure(connection)
        assert (context.get_current_revision(), compare_metadata(context, SCHEMA)) == (REVISION, [])


def test_what_is_not_a_store_is_left_alone(tmp_path):
    (tmp_path / "notes.db").write_text("These are notes, and not a database. " * 10)
    with closing(sqlite3.connect(tmp_path / "shop.db")) as other:
        other.execute("CREATE TABLE orders (id)")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    for url, message in {
        f"sqlite:///{tmp_path}/notes.db": "not a database",
        f"sqlite:///{tmp_path}/shop.db": "another program",
        "sqlite:///:memory:": "sqlite:///PATH",
        "mysql://shop:hunter2@localhost/shop": "sqlite:///PATH",
    }.items():
        with pytest.raises(InputError, match=message):
            Database(url)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_a_store_that_cannot_be_opened_does_not_show_its_password(postgres):
    with pytest.raises(InputError, match="does not exist") as refusal:
        Database(postgres.url("absent").replace("shop@", "shop:hunter2@"))
    assert "hunter2" not in str(refusal.value)


def test_a_spec_settles_the_dates_of_a_file_of_labels(command, folder, orders, tmp_path):
    with Service(folder) as service:
        scores(service, orders[:1])
    (tmp_path / "a.csv").write_text(
        f"order_id,reported\n{orders[0]['order_id']},01/02/2026 10:00\n"
    )
    (tmp_path / "formats.toml").write_text('[formats]\ndates = "day-first"\n')
    assert "day or the month first" in command("labels", folder, "a.csv")[2]
    assert command("labels", folder, "a.csv", "--spec", "formats.toml")[0] == 0
    with Service(folder) as service:
        assert service.event(orders[0]["order_id"]).labels[0].time.month == 2


def test_alerts_and_versions_are_kept_in_either_store(command, folder, db, orders):
    burst = [orders[-1] | {"order_id": f"again {number}"} for number in range(300)]
    with Service(folder, db) as service:
        service.handle([event_request(order) for order in orders + burst])
        for _ in range(2):
            code, said, _ = command("monitor", folder, "--db", db)
            assert (code, said.count("ALERT: A burst")) == (1, 1)
        with service.database.transaction() as connection:
            assert [alert.kind for alert in alerts.unresolved(connection)].count("burst") == 1
        assert f"{service.model.version}  live" in command("models", "list", folder, "--db", db)[1]
