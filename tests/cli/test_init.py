import json
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from tillwatch.cli.init import init
from tillwatch.ingest import read_events
from tillwatch.spec import Spec

PAYMENTS = """\
id,Created (UTC),Amount,Amount Refunded,Currency,Card CVC Status,Dispute Reason
ch_1,13/01/2026 10:00,"20,50",0,eur,pass,
ch_2,14/01/2026 10:00,"30,00",0,eur,fail,fraudulent
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("payments.csv").write_text(PAYMENTS)
    app = typer.Typer()
    app.command()(init)
    return lambda *arguments: CliRunner().invoke(app, ["payments.csv", *arguments])


def read(spec):
    return read_events("payments.csv", spec, secret=bytes(16), purpose="train")


def test_it_prints_what_it_assumed(run):
    printed = run().output
    for part in ("2 events", "Delay", "margin 25%", "15 EUR", "Time zone: UTC", '"fraudulent" (1)'):
        assert part in printed
    assert json.loads(run("--json").output)["spec"]["columns"]["Amount"] == "amount"


def test_its_spec_reads_the_file_as_inference_does(run):
    run("--out", "spec.toml")
    assert "# written after the decision" in Path("spec.toml").read_text()
    given, inferred = read(Spec.load("spec.toml")), read(None)
    assert given.spec == inferred.spec
    assert given.table.equals(inferred.table)


def test_changing_when_the_shop_decides_brings_in_the_card_checks(run):
    run("--out", "spec.toml")
    text = Path("spec.toml").read_text().replace('= "before payment"', '= "before shipping"')
    assert "Card CVC Status" in read(Spec.from_toml(text)).table


def test_it_never_replaces_the_spec_that_it_was_given(run):
    Path("mine.toml").write_text("# mine\n")
    assert "one of the inputs" in str(run("--spec", "mine.toml", "--out", "mine.toml").exception)
    assert Path("mine.toml").read_text() == "# mine\n"
