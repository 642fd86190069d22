import json
import re
import shlex
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import polars as pl
import pytest
import typer

import tillwatch
from tillwatch.cli import app

COLUMNS = ["order_id", "created_at", "total", "card", "device_id"]


def test_from_a_file_to_decisions(command, past_orders, new_orders):
    past_orders.select(*COLUMNS, "chargeback").write_csv("payments.csv")
    new_orders.select(COLUMNS).write_parquet("new.parquet")
    code, said, _ = command("train", "payments.csv", "--out", "model")
    assert code == 0
    for words in ("Delay:", "margin", "Time zone", "Economic Efficiency", "decline all"):
        assert words in said
    assert "Economic Efficiency" in Path("model/report.html").read_text()
    code, said, _ = command("score", "model", "new.parquet", "--out", "decisions.csv", "--json")
    decisions = pl.read_csv("decisions.csv")
    assert decisions.equals(tillwatch.load("model").score("new.parquet"))
    assert json.loads(said)["decisions"]["approve"] == (decisions["decision"] == "approve").sum()

    secrets = set(Path("model").glob("secret-*"))
    code, said, _ = command("train", "payments.csv", "--out", "model", "--json")
    assert json.loads(said)["model"] == tillwatch.load("model").version
    assert set(Path("model").glob("secret-*")) == secrets


def test_features_are_written_in_input_order(command, new_orders):
    new_orders.select(COLUMNS).reverse().write_ndjson("new.jsonl")
    assert command("features", "new.jsonl", "--out", "all.parquet")[0] == 0
    assert pl.read_parquet("all.parquet")["order_id"].equals(new_orders["order_id"].reverse())
    command("features", "new.jsonl", "--out", "one.csv", "--only", "card_count_7d")
    assert pl.read_csv("one.csv").columns == ["card_count_7d"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train few.csv --out model", "needs at least 10"),
        ("train few.csv --out few.csv", "is a file"),
        ("train few.csv --out .", "holds other files"),
        ("train few.csv --out new --rejects new/bad.csv", "for the model alone"),
        ("score model narrow.csv --out old.csv", "total"),
        ("score model few.csv --out few.csv", "one of the inputs"),
        ("score model few.csv --out model/model.json", "model/model.json is"),
        ("score model few.csv --out old.csv --rejects model/model.json", "part of a model"),
        ("score nowhere few.csv --out old.csv", "is not a model"),
        ("demo --out model", "not the demo's folder"),
    ],
)
def test_a_mistake_is_named_and_overwrites_nothing(
    command, shop_model, past_orders, arguments, message
):
    shop_model.save("model")
    past_orders.head(100).write_csv("few.csv")
    past_orders.head(100).drop("total").write_csv("narrow.csv")
    Path("old.csv").write_text("an earlier result")

    def files():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    before = files()
    code, _, error = command(*arguments.split())
    assert code == 2
    assert message in error
    assert files() == before


@pytest.mark.parametrize(
    ("business", "rows"), [("orders", 4000), ("clicks", 8000), ("listings", 4000)]
)
def test_the_demo_ends_with_money_decisions_and_a_command_that_works(command, business, rows):
    code, said, _ = command("demo", business, "--rows", rows)
    assert code == 0
    assert "Money saved (simulated)" in said
    assert "chance of fraud\n    - " in said
    suggested = shlex.split(next(line for line in said.splitlines() if " score " in line))
    assert command(*suggested[suggested.index("score") :])[0] == 0


def test_version_is_that_of_the_package(command):
    assert command("--version")[:2] == (0, f"tillwatch {version('tillwatch')}\n")


def test_help_loads_no_heavy_library():
    script = "import sys, tillwatch.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"polars", "numba", "numpy", "xgboost"} & set(loaded)


def test_scoring_with_compiled_loops_loads_no_library_for_training(
    shop_model, new_orders, tmp_path
):
    shop_model.save(tmp_path / "model")
    new_orders.write_csv(tmp_path / "new.csv")
    script = "import sys, tillwatch; tillwatch.load('model').score('new.csv'); print(*sys.modules)"
    for _ in ("may compile", "loads"):
        loaded = subprocess.check_output([sys.executable, "-c", script], text=True, cwd=tmp_path)
    assert not {"scipy.linalg", "sklearn", "xgboost"} & set(loaded.split())


def test_init_keeps_a_spec_that_was_edited(command, new_orders):
    new_orders.select(COLUMNS).write_csv("new.csv")
    Path("spec.toml").write_text("# my corrections")
    assert "spec.toml.1.bak" in command("init", "new.csv", "--out", "spec.toml")[1]
    assert Path("spec.toml.1.bak").read_text() == "# my corrections"


def every_command(command, words=()):
    yield words
    for name, inner in getattr(command, "commands", {}).items():
        yield from every_command(inner, (*words, name))


def test_help_names_no_python_type(command):
    for words in every_command(typer.main.get_command(app)):
        code, said, _ = command(*words, "--help")
        assert code == 0
        assert "Usage" in said
        assert not re.search(r"<[a-z]|\{", said), words
