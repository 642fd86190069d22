"""Bad input gets a message that says where, what and what to do, and nothing is lost."""

import gzip
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter

from tillwatch.ingest import describe, read_table

CARD = "4242424242424242"


def spoilt(orders, column, row, cell):
    return orders.with_columns(orders[column].cast(pl.String).scatter(row, cell))


@pytest.mark.parametrize(
    ("column", "cell", "problem"),
    [
        ("created_at", "yesterday", '"yesterday" is not a date and time'),
        ("created_at", "2026-02-30 10:00:00", "is not a date and time"),
        ("created_at", None, "an empty cell gives the event no time"),
        ("created_at", "2062-01-05 10:00:00", "many years away"),
        ("total", "12,5O", '"12,5O" is not an amount'),
        ("order_id", "9.0072E+18", "was rounded by a spreadsheet"),
        ("total", CARD, '"424242******" is not an amount'),
        ("order_id", None, "gives the event no id"),
    ],
)
def test_a_bad_cell_is_located(refusal, save, orders, column, cell, problem):
    message = refusal(save(spoilt(orders, column, 10, cell)), purpose="train")
    assert f'orders.csv, row 12, column "{column}"' in message
    assert problem in message
    assert "--rejects" in message


@pytest.mark.parametrize(
    ("cells", "problem"), [("1,2026-01-20,5", "fewer"), ("1,2026-01-20,5,c,Lee, A,US,0", "more")]
)
def test_a_row_of_the_wrong_width_is_located(refusal, save, orders, cells, problem):
    lines = orders.write_csv().splitlines()
    message = refusal(save("\n".join([*lines[:5], cells, *lines[5:]])))
    assert f"row 6: has {problem} cells" in message


def test_rows_may_leave_off_their_empty_last_cells(read, save):
    events = read(save("id,total,coupon\n1,2.5\n2,3.5,SALE\n3,4.5\n"))
    assert events.table["coupon"].to_list() == [None, "SALE", None]


def test_rejects_hold_the_bad_rows_and_the_rest_is_read(read, save, orders):
    table = spoilt(spoilt(orders, "total", [3, 9], "n.b."), "created_at", 9, "soon")
    events = read(save(table.write_csv() + "1,2\n"), rejects="rejects.csv")
    assert events.table["order_id"].to_list() == [
        n for i, n in enumerate(orders["order_id"]) if i not in (3, 9)
    ]
    rejects = pl.read_csv("rejects.csv", infer_schema=False)
    assert rejects.select("row", "total").rows() == [("5", "n.b."), ("11", "n.b."), ("62", None)]
    assert any("3 unreadable rows" in note for note in events.notes)
    assert events.labels.filter("fraud")["row"].to_list() == [11, 21, 31, 41, 51]


def test_shifted_rows_are_called_so_and_set_aside_as_they_were(read, refusal, save):
    good = "2026-01-02,10:00:00,5.5,411111******1111\n" * 9
    path = save(f"Dia,Hora,Valor,Cartão\n{good}2026-01-03 11:00:00,7.5,411111******2222,\n")
    assert "slipped to other columns" in refusal(path)
    assert len(read(path, rejects="rejects.csv").table) == 9
    assert pl.read_csv("rejects.csv").row(0)[3:5] == ("2026-01-03 11:00:00", 7.5)


def test_rejects_never_replace_an_input(refusal, save, orders):
    assert "one of the inputs" in refusal(save(orders), rejects="orders.csv")


def test_rejects_do_not_hide_a_file_that_is_mostly_bad(refusal, save, orders):
    path = save(spoilt(orders, "total", list(range(40)), "x"))
    assert "40 rows cannot be read" in refusal(
        path, '[columns]\ntotal = "amount"', rejects="bad.csv"
    )
    assert not Path("bad.csv").exists()


def test_a_time_column_that_is_unreadable_throughout_is_not_passed_over(refusal, orders):
    assert "is not a date and time" in refusal(
        orders.with_columns(created_at=pl.lit("2026-W03-1 10h"))
    )


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ("", "is empty"),
        ("id,total\n", "no events"),
        ("1,2026-01-02,a@b.org,5\n2,2026-01-03,c@d.org,6\n", "no header"),
        ('id,name,total\n1,"Ann,5\n2,Bo,6\n', "line 2: a quote"),
        (b"PAR1 and then nothing", "damaged"),
        (gzip.compress(b"id,total\n1,2\n" * 99)[:-9], "damaged"),
        (b"PK\3\4 and then nothing", "damaged"),
        (b"%PDF-1.7", "PDF"),
        ('{"id": 1}\n{"id": \n{"id": 3}\n', "row 2: is not one whole JSON object"),
        ('{"id": 1}\n' + '{"a":' * 5_000 + "1" + "}" * 5_000, "nested at most"),
        (",".join(f"c{n}" for n in range(2_001)) + "\n1\n", "limit is 2,000"),
        ("id,text\n1," + "x" * 100_001, "limit of 100,000"),
        ("id,text\n1," + "x" * 2_000_000, "limit of 100,000"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_that_is_no_table_says_why(refusal, save, content, problem):
    assert problem in refusal(save(content))


def test_an_archive_that_unpacks_to_far_too_much_is_refused(refusal, save, monkeypatch):
    monkeypatch.setattr("tillwatch.ingest.sources.FREELY_EXPANDED", 1_000)
    assert "Unpack it first" in refusal(save(gzip.compress(b"a,b\n" * 500_000)))


def test_a_workbook_with_a_stray_far_cell_is_refused(refusal, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "orders.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "id")
        sheet.write("XFD1000000", "x")
    assert "reaches to cell XFD1000000" in refusal(tmp_path / "orders.xlsx")


def test_the_spec_picks_the_sheet_whose_numbers_are_never_ambiguous(read, refusal, tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "orders.xlsx") as book:
        for title, total in (("May", 1.234), ("June", 5.678)):
            book.add_worksheet(title).write_column("B2", ["total", total])
    assert read(path).table["total"][0] == 1.234
    assert any('and not "June"' in note for note in read(path).notes)
    assert read(path, '[formats]\nsheet = "June"\ndecimal = ","').table["total"][0] == 5.678
    assert 'Did you mean "June"?' in refusal(path, '[formats]\nsheet = "Juni"')


def test_a_missing_file_is_named(refusal):
    assert "nowhere.csv: there is no such file" in refusal("nowhere.csv")


def test_a_missing_column_is_named_with_its_likeliest_spelling(read, refusal, orders):
    assert 'Did you mean "total"?' in refusal(orders, '[columns]\ntotl = "amount"')
    spec = read(orders, purpose="train").spec
    assert 'no column "country"' in refusal(orders.drop("country"), spec, "score")
    assert 'Did you mean "chargeback"?' in refusal(orders, label="charge_bak")


def test_scoring_needs_only_the_columns_in_use(read, orders):
    spec = read(orders, purpose="train").spec
    table = orders.drop("order_id", "chargeback", "country").with_columns(extra=1)
    events = read(table, spec, "score", only=["total"])
    assert (events.table.columns, events.spec) == (["created_at", "total"], spec)


def test_one_id_on_two_different_events_names_both_rows(refusal, save, orders):
    message = refusal(save(pl.concat([orders, orders[4].with_columns(total=1.0)])))
    assert "row 62" in message
    assert 'row 6, with another "total"' in message


def test_a_repeated_event_counts_once_with_its_newer_label_and_outcome(read, orders):
    old = orders.with_columns(status=pl.lit("paid"))
    new = old[:2].with_columns(
        chargeback=pl.Series([1, None]), status=pl.Series(["refunded", None])
    )
    events = read([old, new])
    assert events.table["status"].to_list() == ["refunded"] + ["paid"] * 59
    standing = dict(events.labels.select("row", "fraud").rows())
    assert (standing[0], standing[1]) == (True, False)


def test_overlapping_files_without_ids_count_once_but_keep_true_repeats(read, orders):
    clicks = orders.drop("order_id")[[0, 1, 2, 2, 3, 4, 5, 6]]
    assert read([clicks[:6], clicks[2:]]).table.equals(read(clicks).table)


def test_shards_of_one_log_that_share_a_row_by_chance_keep_it(read, orders):
    clicks = orders.drop("order_id")
    assert len(read([clicks[::2], pl.concat([clicks[1::2], clicks[30]])]).table) == 61


def test_card_numbers_leave_only_a_bin_and_a_hash(read, refusal, save, orders):
    cards = [CARD, "4242 4242 4242 4242", "555555******4444", "378282246310005"] * 15
    table = orders.with_columns(
        paid_with=pl.Series(cards), description=pl.lit(f"my card is {CARD}")
    )
    table = spoilt(table, "total", 0, CARD + "x")
    message = refusal(save(table))
    events = read("orders.csv", rejects="rejects.csv")
    spaced, masked, other, plain = events.table["paid_with"][:4]
    assert (spaced, masked) == (plain, "555555******4444")
    assert (plain[:7], len(plain), other[:7]) == ("424242#", 23, "378282#")
    written = [
        message,
        events.table.write_csv(),
        *describe(events),
        Path("rejects.csv").read_text(),
    ]
    assert CARD not in "".join([*written, read_table("orders.csv").write_csv()]).replace(" ", "")


def test_card_numbers_are_reduced_whatever_their_type_or_role(read):
    numbers = [int(CARD), 5555555555554444, 4000056655665556]
    by_text = read(pl.DataFrame({"card": list(map(str, numbers))})).table["card"]
    by_number = read(pl.DataFrame({"card": numbers}), '[columns]\ncard = "entity"').table["card"]
    assert by_text.to_list() == by_number.to_list()
    assert by_text.str.contains("#").all()
