import json
from random import Random

import polars as pl
import pytest
from typer.testing import CliRunner

from tillwatch.cli.check import app
from tillwatch.errors import InputError

ORDERS = """order_id,First Name,Last Name,E-mail,Shipping Address,total,chargeback
1,John,Smith,jsmith@gmail.com,12 High St,10.50,no
2,Ann,Olsen,ann.olsen@example.org,3 Mill Lane,29.50,no
3,John,Smith,abbey.miller@mailinator.com,12 sdkfjhsdf Road,300.00,yes
4,Jo,Brown,patricia.garcia@gmail.com,,100.00,no
"""


def check(*arguments):
    result = CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def summary(*arguments):
    return json.loads(check(*arguments, "--json").stdout)


@pytest.fixture
def orders(tmp_path):
    (tmp_path / "orders.csv").write_text(ORDERS)
    return tmp_path / "orders.csv"


def test_typed_addresses_stay_text():
    lines = check("address", "[red]12 sdkfjhsdf Road\x1b[2J", "12 High St", "").stdout.splitlines()
    assert lines[0].startswith('"[red]12 sdkfjhsdf Road [2J": keyboard mashing in "sdkfjhsdf"')
    assert lines[1].startswith('"12 High St": not mashed')
    assert lines[2] == '"": empty'


def test_typed_emails_against_one_name():
    rows = summary("email", "J.Smith+x@gmail.com", "abbey.miller@yopmail.com", "--name", "Jo Smith")
    assert [(row["mailbox"], row["disposable"], row["match_band"]) for row in rows] == [
        ("jsmith@gmail.com", False, "match"),
        ("abbey.miller@yopmail.com", True, "someone else's name"),
    ]


def test_a_file_gets_its_findings_beside_each_row(orders, tmp_path):
    assert "mashed: 1 (33.3%)" in check("address", orders, "--out", tmp_path / "out.csv").stdout
    written = pl.read_csv(tmp_path / "out.csv")
    assert written["order_id"].to_list() == [1, 2, 3, 4]
    assert written["shipping_address_mashed_part"].to_list() == [None, None, "sdkfjhsdf", None]


def test_a_bare_list_keeps_its_first_line(tmp_path):
    (tmp_path / "list.txt").write_text("12 sdkfjhsdf Road\n3 Mill Lane\n")
    (found,) = summary("address", tmp_path / "list.txt")["columns"].values()
    assert (found["values"], found["counts"]["mashed"]) == (2, 1)


def test_labels_give_fraud_by_band_in_orders_and_money(orders):
    bands = summary("email", orders)["bands"]
    assert [
        (b["band"], b["orders"], b["fraud_rate"], b["fraud_rate_by_amount"]) for b in bands
    ] == [
        ("someone else's name", 2, 0.5, 0.75),
        ("match", 2, 0, 0),
    ]
    assert "75.00%" in check("email", orders).stdout


def test_mixed_currencies_leave_the_rates_in_orders(orders):
    pl.read_csv(orders).with_columns(currency=pl.Series(["USD", "EUR"] * 2)).write_csv(orders)
    result = check("email", orders, "--json")
    assert [(b["orders"], b["amount"]) for b in json.loads(result.stdout)["bands"]] == [
        (2, None)
    ] * 2
    assert "No fraud rates in money" in result.stderr


def test_a_learnt_model_is_used(tmp_path):
    (tmp_path / "own.csv").write_text("address\n4 Xhkwjq Road\n9 Xhkwjq Lane\n")
    model = tmp_path / "own.npz"
    assert 'Now accepted: "Xhkwjq"' in check("learn", tmp_path / "own.csv", "--out", model).stdout
    assert summary("address", "7 Xhkwjq Close")[0]["mashed_part"] == "Xhkwjq"
    assert summary("address", "7 Xhkwjq Close", "--model", model)[0]["mashed_part"] is None


def test_frauds_are_not_learnt_as_real(tmp_path):
    rows = "address,fraud\n4 sdfsdfg Road,1\n9 sdfsdfg Lane,1\n3 Mill Lane,0\n"
    (tmp_path / "own.csv").write_text(rows)
    learnt = summary("learn", tmp_path / "own.csv", "--out", tmp_path / "own.npz")
    assert (learnt["real"]["addresses"], learnt["mashed"]["addresses"]) == (1, 0)


def test_the_papers_tables_from_a_labelled_file(tmp_path):
    random = Random(0)
    real = [f"{number} Gandhi Nagar" for number in range(40)]
    mashed = ["".join(random.choices("sdfjkh", k=12)) for _ in range(40)]
    labelled = pl.DataFrame({"text": real + mashed, "kind": ["normal"] * 40 + ["Mashed"] * 40})
    labelled.write_csv(tmp_path / "labelled.csv")
    printed = check("paper", tmp_path / "labelled.csv", "--label", "kind").stdout
    for part in ("40 addresses of each class", "Tables 8 and 9", "Table 10", "Commonest mashed"):
        assert part in printed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["address", "absent.csv"], "no such file"),
        (["address", "{}", "12 High St"], "one file, or typed values"),
        (["address", "{}", "--column", "Shiping Address"], 'Did you mean "Shipping Address"'),
        (["address", "{}", "--out", "{}"], "one of the inputs"),
        (["address", "a", "--model", "{}"], "not a gibberish model"),
        (["email", "{}", "--label", "absent"], "no column"),
        (["email", "a@b.org", "--name", "Jo", "--name", "Smith"], "one --name"),
        (["paper", "{}", "--label", "Last Name"], "is unclear"),
    ],
)
def test_mistakes_are_named(orders, arguments, message):
    with pytest.raises(InputError, match=message):
        check(*(argument.format(orders) for argument in arguments))
    assert orders.read_text() == ORDERS
