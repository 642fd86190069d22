import csv
import zipfile
from datetime import UTC, datetime

import polars as pl
import pytest

from tillwatch.errors import InputError
from tillwatch.ingest import read_table
from tillwatch.output import check_target, replace_file, write_table

TYPED = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "a;=1"]
FRAME = pl.DataFrame(
    {
        "id": [2**60 + n for n in range(8)],
        "text": [*TYPED, "-12.5", "007"],
        "score": [-0.5, float("nan")] * 4,
        "time": datetime(2026, 1, 2, tzinfo=UTC),
        "reasons": [["=a", "b"]] * 8,
    }
)


def test_text_stays_text_in_a_csv_and_numbers_stay_numbers(tmp_path):
    write_table(FRAME, tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    texts = ["'=1+1", "'+A1", "'-2+3", "'@SUM(A1)", "\t'=1", "a;'=1", "-12.5", "007"]
    assert [row["text"] for row in rows] == texts
    assert (rows[0]["score"], rows[0]["reasons"]) == ("-0.5", "'=a; b")


def test_a_workbook_has_no_formula_and_loses_no_digit(tmp_path):
    write_table(FRAME, path := tmp_path / "out.xlsx")
    with zipfile.ZipFile(path) as book:
        assert b"<f>" not in book.read("xl/worksheets/sheet1.xml")
    back = read_table(path)
    assert back["id"].cast(pl.Int64).equals(FRAME["id"])
    assert back["text"].to_list() == FRAME["text"].to_list()


@pytest.mark.parametrize("name", ["out.parquet", "new/folder/OUT.JSONL", "out.json"])
def test_other_formats_hold_text_as_it_is(tmp_path, name):
    write_table(FRAME, tmp_path / name)
    assert read_table(tmp_path / name).select("id", "text").equals(FRAME.select("id", "text"))


def test_targets_that_must_not_be_written(tmp_path):
    (source := tmp_path / "in.csv").write_text("a\n1\n")
    (tmp_path / "link.csv").symlink_to(source)
    (tmp_path / "folder.csv").mkdir()
    refused = {
        "link.csv": "inputs",
        "folder.csv": "folder",
        "a.pdf": "end in",
        "in.csv/a.csv": "cannot write",
    }
    for name, message in refused.items():
        with pytest.raises(InputError, match=message):
            check_target(tmp_path / name, [source])


def test_a_failed_write_leaves_the_earlier_file_alone(tmp_path):
    (path := tmp_path / "out.csv").write_text("earlier")

    def fill_the_disk(draft):
        draft.write_text("half")
        raise OSError(28, "No space left on device")

    with pytest.raises(InputError, match="No space left"):
        replace_file(path, fill_the_disk)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "earlier")
