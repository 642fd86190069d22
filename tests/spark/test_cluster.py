"""Spark with two executors against one machine."""

import logging
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import tillwatch
import tillwatch.spark
from tillwatch import Spec
from tillwatch.simulate import simulate
from tillwatch.spark.inputs import frame_pieces

RULES = """
[[rules]]
name = "busy address"
when = "ip_count_2d >= 3 AND all_count_3d > 10 AND ip_stopped_count_30d < 2"
action = "review"
"""


def same(found, expected):
    found = found if isinstance(found, pl.DataFrame) else pl.DataFrame(found.toArrow())
    assert_frame_equal(found, expected, check_exact=True)


def awkward(orders):
    """Ties, empty keys, one address behind a fifth of the orders, and no order to the rows."""
    random = np.random.default_rng(0)
    chance = pl.Series(random.random(len(orders)))
    return orders.with_columns(
        pl.col("created_at").dt.truncate("6h"),
        ip=pl.when(chance < 0.2).then(pl.lit("10.1.1.1")).when(chance < 0.9).then("ip"),
        device_id=pl.when(chance > 0.15).then("device_id"),
    )[random.permutation(len(orders))]


def test_features_are_those_of_one_machine(spark, shop):
    orders = awkward(shop.events[:4500]).rename({"billing_country": "billing.country"})
    expected = tillwatch.features(orders)
    assert expected["ip_fraud_count_90d"].max() > 0
    same(tillwatch.spark.features(spark.createDataFrame(orders.to_arrow())), expected)


def test_scores_go_on_from_the_history_with_repeats_rules_and_a_file_of_disputes(
    spark, shop, shop_model, past_orders, tmp_path, caplog
):
    (tmp_path / "rules.toml").write_text(RULES)
    model = shop_model.with_rules(tmp_path / "rules.toml")
    assert model.plan.added
    # Orders older than the history, some inside it, and new ones, of which some come twice.
    known, orders = len(past_orders), shop.events.drop("chargeback", "chargeback_at")
    orders[:300].vstack(orders[known - 200 : known + 100]).write_csv(tmp_path / "a.csv")
    orders[known + 50 :].reverse().write_parquet(tmp_path / "b.parquet")
    late = shop.events[known - 900 :: 7].select(
        "order_id", disputed_at=pl.col("created_at") + timedelta(days=40)
    )
    late.write_csv(tmp_path / "disputes.csv")
    files, labels = [tmp_path / "a.csv", tmp_path / "b.parquet"], tmp_path / "disputes.csv"

    expected = model.scored(files, labels=labels, explain=True)
    assert expected.table["rules"].count()
    assert len(expected.notes) >= 4
    with caplog.at_level(logging.INFO, "tillwatch"):
        same(tillwatch.spark.score(model, files, labels=labels, explain=True), expected.table)
    assert sorted(caplog.messages) == sorted(expected.notes)


@pytest.mark.usefixtures("as_if_long")
def test_the_partitions_of_a_table_from_the_driver_keep_their_order(spark):
    frame = spark.createDataFrame(pl.DataFrame({"n": range(100)}).to_arrow())
    pieces = sorted(frame_pieces(frame).flow.collect(), key=lambda numbered: numbered[0])
    assert [(n, piece.start, piece.table["n"][0]) for n, piece in pieces] == [
        (0, 0, 0),
        (1, 50, 50),
    ]


def test_a_model_trained_on_either_engine_scores_on_the_other(
    spark, spark_home, tmp_path, monkeypatch
):
    monkeypatch.setenv("TILLWATCH_SECRET", secret := "not-for-any-log-7f3a9c")
    monkeypatch.setattr("tillwatch.featurize.pace.CLICKS_IN_A_WINDOW", 400)
    clicks = simulate("clicks", 4000, days=40, seed=1).events
    hot = pl.when(pl.int_range(pl.len()) % 5 == 0).then(pl.lit("10.1.1.1")).otherwise("ip")
    clicks = clicks.select("click_time", "publisher", "^installed.*$", ip=hot)
    clicks[:3500].write_parquet(past := tmp_path / "past.parquet")
    rule = "ip_seconds_since_first > 1e6 AND publisher_fraud_rate_1h > 0.9"
    spec = Spec.from_toml(
        f"[labels]\ndelay = '1d'\n[[rules]]\nname = 'old'\nwhen = '{rule}'\naction = 'decline'"
    )

    here, there = tillwatch.train(past, spec), tillwatch.spark.train(past, spec)
    assert (there.version, there.report["judged"]) == (here.version, here.report["judged"])
    assert len(there.past.events) == len(here.past.events) < 1000
    there.save(tmp_path / "model")
    # With no ids, these replace the end of the history.
    new = clicks[3450:]
    expected = here.score(new, explain=True)
    same(tillwatch.load(tmp_path / "model").score(new, explain=True), expected)
    same(tillwatch.spark.score(here, spark.createDataFrame(new.to_arrow()), explain=True), expected)

    told = [path.read_bytes() for path in spark_home.glob("[we]*/**/*") if path.is_file()]
    assert sum(map(len, told)) > 10_000
    told.append(repr(spark.sparkContext.getConf().getAll()).encode())
    for form in (secret.encode(), here.secret.key, here.secret.key.hex().encode()):
        assert not any(form in text for text in told)


def test_the_commands_write_a_file_or_a_new_folder_and_name_a_bad_row(
    spark, command, shop_model, new_orders, tmp_path
):
    shop_model.save("model")
    new_orders.write_parquet("new.parquet")
    on_spark = "--engine", "spark", "--master", spark.sparkContext.master
    here = command("score", "model", "new.parquet", "--out", "here.csv", "--json")
    there = command("score", "model", "new.parquet", "--out", "there.csv", "--json", *on_spark)
    assert there[:2] == here[:2]
    assert Path("there.csv").read_text() == Path("here.csv").read_text()

    # Spark would read the larger file first.
    (folder := tmp_path / "two files").mkdir()
    new_orders[:100].write_parquet(folder / "a.parquet")
    new_orders[100:].write_parquet(folder / "b.parquet")
    features = "features", f"file://{folder}", "--only", "ip_count_7d", *on_spark
    assert command(*features, "--out", "parts/")[0] == 0
    same(pl.read_parquet("parts/*.parquet"), tillwatch.features(new_orders, only="ip_count_7d"))
    code, _, errors = command(*features, "--out", "parts/")
    assert (code, "parts/ exists" in errors) == (2, True)

    lots = pl.when(pl.int_range(pl.len()) == 500).then(pl.lit("lots")).otherwise("total")
    new_orders.with_columns(total=lots).write_csv("bad.csv")
    code, _, errors = command("score", "model", "bad.csv", "--out", "out.csv", *on_spark)
    assert (code, 'bad.csv, row 502, column "total"' in errors) == (2, True)


def executors_of(spark):
    """The executor processes that this test's own JVM started."""
    tasks = Path(f"/proc/{spark.sparkContext._gateway.proc.pid}/task")
    children = [pid for task in tasks.glob("*/children") for pid in task.read_text().split()]
    return [
        int(p) for p in children if b"ExecutorBackend" in Path(f"/proc/{p}/cmdline").read_bytes()
    ]


def test_an_executor_killed_part_way_changes_nothing(spark, shop, shop_model, new_orders, tmp_path):
    new_orders.write_parquet(tmp_path / "new.parquet")
    scores = tillwatch.spark.score(shop_model, tmp_path / "new.parquet")
    executors, tracker = executors_of(spark), spark.sparkContext.statusTracker()
    assert len(executors) == 2
    with ThreadPoolExecutor(1) as thread:
        collecting = thread.submit(scores.toArrow)
        while not any(
            stage and stage.numCompletedTasks
            for stage in map(tracker.getStageInfo, tracker.getActiveStageIds())
        ):
            assert not collecting.done()
            time.sleep(0.01)
        os.kill(executors[0], signal.SIGKILL)
        assert not collecting.done()
        same(pl.DataFrame(collecting.result()), shop_model.score(new_orders))
    assert executors[0] not in executors_of(spark)
