"""Reading, repeats, labels and history, as one machine has them."""

import logging
from datetime import timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import tillwatch
from tillwatch import InputError, Model, Spec
from tillwatch.ingest import Given
from tillwatch.simulate import simulate
from tillwatch.spark.scoring import decision_results, open_to_score

SOME = ["ip_count_1d", "card_fraud_rate_30d", "email_seconds_since_first", "all_count_1h", "total"]


def same(found, expected):
    assert_frame_equal(found, expected, check_exact=True)


def saved(folder, **tables):
    paths = [folder / name.replace("_", ".") for name in tables]
    for path, table in zip(paths, tables.values(), strict=True):
        getattr(table, f"write_{path.suffix[1:]}")(path)
    return paths


def same_refusal(here, there):
    with pytest.raises(InputError) as expected:
        here()
    with pytest.raises(InputError) as found:
        there()
    assert str(found.value) == str(expected.value)


@pytest.mark.usefixtures("as_if_long")
def test_long_files_that_overlap_take_labels_from_a_file(in_process, shop, tmp_path):
    orders = shop.events.drop("chargeback", "chargeback_at")
    files = saved(tmp_path, a_parquet=orders[2500:].reverse(), b_csv=orders[:3000])
    disputes = shop.events.drop_nulls("chargeback_at").select("order_id", "chargeback_at")
    labels = saved(tmp_path, disputes_csv=disputes)
    expected = tillwatch.features(files, only=SOME, labels=labels)
    assert len(expected) == len(orders)
    assert expected["card_fraud_rate_30d"].max() > 0.2
    same(in_process.features(files, only=SOME, labels=labels), expected)


@pytest.mark.usefixtures("as_if_long")
def test_parquet_files_in_order_are_read_again_and_ties_cross_their_pieces(
    in_process, shop, tmp_path
):
    orders = shop.events[:3000].with_columns(pl.col("created_at").dt.truncate("1d"))
    files = saved(tmp_path, a_parquet=orders[:1700], b_parquet=orders[1600:])
    same(in_process.features(files, only=SOME), tillwatch.features(files, only=SOME))


def test_unreadable_rows_are_set_aside_as_on_one_machine(
    in_process, shop_model, new_orders, tmp_path
):
    lots = pl.when(pl.int_range(pl.len()) % 200 == 7).then(pl.lit("lots")).otherwise("total")
    files = saved(tmp_path, orders_parquet=new_orders.with_columns(total=lots))
    expected = shop_model.scored(files, rejects=tmp_path / "here.csv")
    periods = open_to_score(
        None, shop_model, Given(files, rejects=tmp_path / "there.csv"), None, []
    )
    same(decision_results(shop_model, periods, [], False, True).frame(), expected.table)
    assert len(expected.table) == len(new_orders) - 3
    assert (tmp_path / "there.csv").read_text() == (tmp_path / "here.csv").read_text()


def test_short_files_may_be_joined(in_process, shop, tmp_path):
    orders = shop.events[:1500]
    files = saved(tmp_path, a_csv=orders.drop("card"), b_csv=orders.select("order_id", "card"))
    expected = tillwatch.features(files[0], only=SOME, joins=files[1])
    same(in_process.features(files[0], only=SOME, joins=files[1]), expected)


def test_features_of_the_event_alone_need_no_kernel(in_process, shop):
    same(
        in_process.features(shop.events, only="total"),
        tillwatch.features(shop.events, only="total"),
    )


@pytest.mark.parametrize(
    "rows", [slice(0, 200), slice(5000, 5003), slice(3000, 5600), slice(5900, 6000)], ids=str
)
def test_scores_before_inside_across_and_after_the_history(
    in_process, shop, shop_model, tmp_path, caplog, rows
):
    files = saved(tmp_path, orders_parquet=shop.events[rows])
    expected = shop_model.scored(files)
    with caplog.at_level(logging.INFO, "tillwatch"):
        same(in_process.score(shop_model, files), expected.table)
    assert caplog.messages == expected.notes


def test_rows_are_numbered_where_overlapping_files_have_no_ids(
    in_process, shop_model, new_orders, tmp_path
):
    orders = new_orders.drop("order_id")
    files = saved(tmp_path, a_csv=orders[200:], b_csv=orders[:300])
    expected = shop_model.score(files, reasons=False)
    assert len(expected) == len(orders)
    same(in_process.score(shop_model, files, reasons=False), expected)


def test_a_model_for_day_one_decides_by_rules_and_lists(
    in_process, shop_model, new_orders, tmp_path
):
    (tmp_path / "rules.toml").write_text(
        f'[[lists]]\nlist = "block"\nkey = "ip"\nvalues = ["{new_orders["ip"][400]}"]\n'
        '[[rules]]\nname = "again"\nwhen = "email_count_30d > 1"\naction = "review"\n'
    )
    model = Model.from_spec(shop_model.spec).with_rules(tmp_path / "rules.toml")
    files = saved(tmp_path, orders_csv=new_orders)
    expected = model.score(files)
    assert set(expected["decision"]) == {"approve", "review", "decline"}
    same(in_process.score(model, files), expected)


@pytest.mark.parametrize(
    "change",
    [pl.col("total") + 1, pl.col("created_at") + timedelta(days=25), pl.lit("lots").alias("total")],
    ids=["amount", "time", "unreadable"],
)
@pytest.mark.parametrize("row", [5390, 5410], ids=["of the history", "of the files"])
def test_a_changed_or_unreadable_event_is_refused_in_the_same_words(
    in_process, shop, shop_model, tmp_path, change, row
):
    files = saved(tmp_path, a_csv=shop.events[5400:], b_csv=shop.events[row].with_columns(change))
    same_refusal(lambda: shop_model.score(files), lambda: in_process.score(shop_model, files))


def test_a_table_with_no_time_is_refused(in_process, shop):
    with pytest.raises(InputError, match="no column here gives the time"):
        in_process.features(shop.events.select("order_id", "total", "ip"))


@pytest.mark.usefixtures("as_if_long")
def test_training_keeps_the_history_of_one_machine(in_process, tmp_path, monkeypatch):
    monkeypatch.setenv("TILLWATCH_SECRET", "one secret for both models")
    monkeypatch.setattr("tillwatch.featurize.pace.EVENTS_IN_A_WINDOW", 400)
    monkeypatch.setattr("tillwatch.studies.sampling.COMMON_ROWS", 1500)
    orders = simulate("orders", 5000, days=365, seed=2).events.select(
        "order_id", "created_at", "total", "customer_id", "card", "status", "^chargeback.*$"
    )
    past, new = saved(tmp_path, past_parquet=orders[:4500], new_csv=orders[4400:])
    named = ["card_fraud_rate_7d", "card_seconds_since_first"]
    named += ["customer_id_card_last_fraud_ratio_total_7d"]
    when = " AND ".join(f"{name} > 0" for name in named)
    spec = Spec.from_toml(
        f"[labels]\ndelay = '20d'\n[[rules]]\nname = 'old'\nwhen = '{when}'\naction = 'review'"
    )
    here, there = tillwatch.train(past, spec), in_process.train(past, spec)
    assert (there.version, there.book, there.report) == (here.version, here.book, here.report)
    assert len(there.past.events) == len(here.past.events) < 1000
    for name in ("reports:totals", "log:time"):
        assert there.past.before[name].tolist() == here.past.before[name].tolist()
    same(there.score(new, explain=True), here.score(new, explain=True))
