"""Files that are read in pieces give what they give when read whole."""

import gzip
import json
import signal
import subprocess
import sys
import zipfile
from functools import partial

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import tillwatch
from tillwatch.errors import InputError
from tillwatch.ingest import Given, Spool, open_events
from tillwatch.ingest.runs import Runs

SMALL = {
    "tillwatch.ingest.long_files.LONG_BYTES": 1,
    "tillwatch.ingest.long_files.SAMPLE_BYTES": 400_000,
    "tillwatch.ingest.pieces.PIECE_BYTES": 150_000,
    "tillwatch.ingest.pieces.HEAD_BYTES": 20_000,
    "tillwatch.ingest.pieces.LONGEST_CELL": 5_000,
    "tillwatch.ingest.delimited.HEAD_BYTES": 20_000,
    "tillwatch.ingest.runs.RUN_BYTES": 300_000,
    "tillwatch.ingest.runs.BLOCKS_IN_A_RUN": 8,
    "tillwatch.ingest.spool.PART_ROWS": 1500,
    "tillwatch.featurize.timeline.PART_ROWS": 1500,
}
# Too sparse a column for its role to show in a sample as small as these.
SPEC = tillwatch.Spec(columns={"discount_code": "category"})


@pytest.fixture
def in_pieces(tmp_path, monkeypatch):
    """Call a function with every file taken for a long one."""
    monkeypatch.chdir(tmp_path)

    def call(function, *arguments, **options):
        with pytest.MonkeyPatch.context() as patch:
            for name, value in SMALL.items():
                patch.setattr(name, value)
            return function(*arguments, **options)

    return call


def shuffled(events):
    return events.sample(fraction=1, shuffle=True, seed=0)


def as_parquet(events):
    events.write_parquet("events.parquet", row_group_size=700)
    return "events.parquet"


def as_csv(events):
    events.write_csv("events.csv")
    return "events.csv"


def as_shuffled_csv(events):
    return as_csv(shuffled(events))


def as_gzip(events):
    with gzip.open("events.csv.gz", "wb", compresslevel=1) as file:
        file.write(b"Orders of the shop\r\n\r\n")
        file.write(events.write_csv(separator=";", line_terminator="\r\n").encode())
    return "events.csv.gz"


def as_zip(events):
    with zipfile.ZipFile("events.zip", "w") as archive:
        archive.writestr("events.csv", events.write_csv())
    return "events.zip"


def as_overlapping_files(events):
    events[2500:].write_csv("a.csv")
    events[:3000].write_parquet("b.parquet")
    return "[ab].*"


def with_broken_lines(events):
    return as_csv(events.with_columns(pl.col("shipping_address").str.replace(" ", '\n"')))


@pytest.mark.parametrize(
    "saved", [as_parquet, as_shuffled_csv, as_gzip, as_zip, as_overlapping_files, with_broken_lines]
)
def test_features_are_the_same(in_pieces, past_orders, saved):
    files = saved(past_orders)
    spool = in_pieces(open_events, Given(files), secret=bytes(16), purpose="features")
    assert isinstance(spool, Spool)
    assert len(list(in_pieces(list, spool.parts()))) > 2
    assert_frame_equal(in_pieces(tillwatch.features, files, SPEC), tillwatch.features(files, SPEC))


def test_label_files_and_ties_are_the_same(in_pieces, past_orders):
    events = past_orders.with_columns(pl.col("created_at").dt.truncate("1d"))
    disputes = events.filter(pl.col("chargeback") == 1).select("order_id", "chargeback_at")
    disputes.write_csv("disputes.csv")
    file = as_shuffled_csv(events.drop("chargeback", "chargeback_at"))
    whole = tillwatch.features(file, SPEC, labels="disputes.csv")
    assert whole["customer_id_fraud_count_90d"].max() > 0
    assert_frame_equal(in_pieces(tillwatch.features, file, SPEC, labels="disputes.csv"), whole)


@pytest.mark.parametrize("saved", [as_parquet, as_shuffled_csv])
@pytest.mark.parametrize("ids", [True, False])
def test_scores_are_the_same_before_inside_and_after_the_history(
    in_pieces, shop, shop_model, saved, ids
):
    file = saved(shop.events if ids else shop.events.drop("order_id"))
    whole, parts = shop_model.scored(file), in_pieces(shop_model.scored, file)
    assert_frame_equal(parts.table, whole.table, check_exact=True)
    assert any("cold start" in note for note in whole.notes)
    assert set(whole.notes) <= set(parts.notes)


def test_training_gives_the_same_model(in_pieces, past_orders, new_orders, shop_model):
    model = in_pieces(tillwatch.train, as_parquet(past_orders), SPEC)
    assert model.spec.labels == shop_model.spec.labels
    assert model.report["judged"]["money_saved"] == shop_model.report["judged"]["money_saved"]
    assert_frame_equal(model.score(new_orders), shop_model.score(new_orders), check_exact=True)


@pytest.mark.parametrize("out", ["out.parquet", "out.csv", "out.json", "out.jsonl", "out.xlsx"])
def test_the_command_writes_every_part(in_pieces, command, shop, shop_model, out):
    shop_model.save("model")
    file = as_shuffled_csv(shop.events)
    code, said, _ = in_pieces(
        command, "score", "model", file, "--out", out, "--no-reasons", "--json"
    )
    read = {
        "parquet": pl.read_parquet,
        "csv": pl.read_csv,
        "json": partial(pl.read_json, infer_schema_length=None),
    }
    read |= {
        "jsonl": partial(pl.read_ndjson, infer_schema_length=None),
        "xlsx": lambda path: pl.read_excel(path, drop_empty_cols=False),
    }
    written = read[out.partition(".")[2]](out)
    assert (code, json.loads(said)["events"]) == (0, len(shop.events))
    assert written["id"].cast(int).equals(shuffled(shop.events)["order_id"].cast(int))
    assert written["reasons"].count() == 0


def test_one_id_at_two_times_is_refused_with_both_rows(in_pieces, past_orders):
    ids = past_orders["order_id"].clone().scatter(5000, past_orders["order_id"][10])
    with pytest.raises(InputError, match=r"row 5002: id .* is also on events.csv, row 12"):
        in_pieces(
            tillwatch.features,
            as_csv(past_orders.with_columns(ids)),
            tillwatch.Spec(columns={"order_id": "id"}),
        )


@pytest.mark.parametrize("repeats", [0, 40])
def test_init_counts_the_same_events_and_labels(in_pieces, command, past_orders, repeats):
    file = as_csv(shuffled(pl.concat([past_orders, past_orders.head(repeats)])))
    some = pl.concat([past_orders.filter(chargeback=n).head(9) for n in (0, 1)])
    some.select("order_id", is_fraud=1 - pl.col("chargeback"))[3:].write_csv("verdicts.csv")

    def counts(said):
        return [
            line for line in said.splitlines() if line.startswith(("Read", "Labels:", "Counted"))
        ]

    arguments = "init", file, "--labels", "verdicts.csv"
    whole, parts = command(*arguments)[1], in_pieces(command, *arguments)[1]
    assert "The files are long" in parts
    assert len(counts(whole)) == 2 + bool(repeats)
    assert counts(parts) == counts(whole)


def test_init_refuses_one_id_for_two_events(in_pieces, command, past_orders):
    other = past_orders.head(1).with_columns(pl.col("total") + 1)
    code, _, error = in_pieces(command, "init", as_csv(pl.concat([past_orders, other])))
    assert code == 2
    assert 'with another "total"' in error


def test_a_bad_row_is_named_or_set_aside(in_pieces, command, past_orders):
    totals = past_orders["total"].cast(pl.String).scatter(4000, "12,5O")
    file = as_csv(past_orders.with_columns(totals))
    code, _, error = in_pieces(command, "features", file, "--out", "out.parquet")
    assert code == 2
    assert 'events.csv, row 4002, column "total": "12,5O"' in error
    in_pieces(command, "features", file, "--out", "out.parquet", "--rejects", "rejects.csv")
    assert pl.read_csv("rejects.csv")["row"].to_list() == [4002]
    assert len(pl.read_parquet("out.parquet")) == len(past_orders) - 1


def test_dates_that_only_a_later_piece_settles_are_read_one_way(in_pieces, past_orders):
    early = pl.col("created_at").dt.day() <= 12
    events = past_orders.drop("chargeback_at").sort(~early, maintain_order=True)
    file = as_csv(events.with_columns(pl.col("created_at").dt.strftime("%d/%m/%Y %H:%M")))
    assert_frame_equal(in_pieces(tillwatch.features, file, SPEC), tillwatch.features(file, SPEC))


@given(st.lists(st.lists(st.integers(0, 30), min_size=1), min_size=1), st.integers(1, 20))
def test_runs_come_back_in_order_and_never_split_a_key(frames, rows):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tillwatch.ingest.runs.RUN_BYTES", 64)
        patch.setattr("tillwatch.ingest.runs.BLOCKS_IN_A_RUN", 3)
        runs = Runs("key")
        for keys in frames:
            runs.add(pl.DataFrame({"key": keys}))
        merged = [sorted(frame["key"]) for frame in runs.merged(rows)]
        ranked = [runs.key_at(rank) for rank in range(0, sum(map(len, frames)), 3)]
    assert ranked == sorted(np.concatenate(frames))[::3]
    assert np.concatenate(merged).tolist() == sorted(np.concatenate(frames))
    assert all(a[-1] < b[0] for a, b in zip(merged, merged[1:], strict=False))  # noqa: RUF007


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_the_earlier_output(tmp_path, stop):
    script = """
import itertools, sys, time, polars as pl
from tillwatch.cli.terminal import showing_progress
from tillwatch.output import write_tables
def slowly():
    for n in itertools.count():
        yield pl.DataFrame({"n": [n]})
        print(flush=True)
        time.sleep(0.05)
with showing_progress():
    write_tables(slowly(), sys.argv[1])
"""
    out = tmp_path / "out.parquet"
    out.write_bytes(b"earlier")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", script, out], **pipes) as process:
        process.stdout.readline()
        process.stdout.readline()
        assert len(list(tmp_path.iterdir())) == 2
        process.send_signal(stop)
        process.communicate(timeout=60)
    assert process.returncode != 0
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"earlier"]
