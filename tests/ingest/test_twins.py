"""A file as people really save it gives the same events as its clean twin."""

import bz2
import gzip
import io
import sys
import zipfile

import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

TIME = pl.col("created_at")


def text(frame, **options):
    return frame.write_csv(**{"datetime_format": "%Y-%m-%d %H:%M:%S"} | options)


def times(form):
    return changed(TIME.dt.strftime(form))


def totals(write):
    return lambda frame: text(frame.with_columns(total=pl.Series(map(write, frame["total"]))))


def labels(yes, no):
    spelt = pl.col("chargeback").replace_strict({1: yes, 0: no})
    return lambda frame: text(frame.with_columns(spelt))


def changed(*columns):
    return lambda frame: text(frame.with_columns(*columns))


def zipped(frame):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("__MACOSX/._a.csv", b"\0\5")
        archive.writestr("export/a.csv", text(frame[:30]))
        archive.writestr("export/b.csv", text(frame[30:]))
    return file.getvalue()


def workbook(frame):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "dd/mm/yyyy hh:mm"}) as book:
        book.add_worksheet("Read me").write(0, 0, "Orders of January")
        sheet = book.add_worksheet("Orders")
        sheet.write(0, 0, "Orders")
        for row, cells in enumerate([frame.columns, *frame.rows(), ["Total", None, 9.5]], start=2):
            sheet.write_row(row, 1, cells)
    return file.getvalue()


def open_document(frame):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = [frame.columns, *frame.cast(pl.String).rows()]
    body = "".join(
        f"<table:table-row>{''.join(map(cell.format, r))}</table:table-row>" for r in rows
    )
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="A">{body}</table:table>')
    return file.getvalue()


def binary(write):
    def to_bytes(frame):
        write(frame, file := io.BytesIO())
        return file.getvalue()

    return to_bytes


def european(number, thousands="."):
    return f"{number:_.2f}".replace(".", ",").replace("_", thousands)


UTC = TIME.dt.replace_time_zone("UTC")
FORMS = {
    "semicolons": lambda f: text(f, separator=";"),
    "semicolons, decimal commas": lambda f: text(f, separator=";", decimal_comma=True),
    "tabs": lambda f: text(f, separator="\t"),
    "pipes": lambda f: text(f, separator="|"),
    "BOM and CRLF": lambda f: "\ufeff" + text(f, line_terminator="\r\n"),
    "CR": lambda f: text(f, line_terminator="\r"),
    "all quoted": lambda f: text(f, quote_style="always"),
    "separator line": lambda f: "sep=;\n" + text(f, separator=";"),
    "title rows": lambda f: "Orders, January\nExported,2026-02-01\n\n" + text(f),
    "blank rows": lambda f: text(f).replace("\n", "\n\n  \n,,,,,,\n", 3) + "\n\n",
    "total row": lambda f: text(f) + "Total,,108756.0,,,,6\n",
    "short total row": lambda f: text(f) + "Grand total:,,108756.0\n",
    "pasted together": lambda f: text(f[:30]) + text(f[25:]),
    "trailing separator": lambda f: text(f).replace("\n", ",\n"),
    "space after separator": lambda f: text(f, separator=";").replace(";", "; "),
    "stray spaces": changed(pl.format(" {}\u00a0", "customer_id").alias("customer_id")),
    "apostrophes": changed(pl.format("'{}", "customer_id").alias("customer_id")),
    "formula quoting": changed(pl.format('="{}"', "customer_id").alias("customer_id")),
    "decomposed accents": changed(pl.col("name").str.normalize("NFD")),
    "gzip": lambda f: gzip.compress(text(f).encode()),
    "bzip2": lambda f: bz2.compress(text(f).encode()),
    "zip": zipped,
    "workbook": workbook,
    "open document": open_document,
    "parquet": binary(pl.DataFrame.write_parquet),
    "arrow": binary(pl.DataFrame.write_ipc),
    "json lines": lambda f: f.write_ndjson(),
    "json array": lambda f: f.write_json(),
    "thousands commas": totals("{:,.2f}".format),
    "thousands points": totals(european),
    "thousands spaces": totals(lambda n: european(n, "\u202f")),
    "thousands apostrophes": totals(lambda n: f"{n:,.2f}".replace(",", "’")),
    "dollar signs": totals("${:,.2f}".format),
    "euro signs": totals(lambda n: european(n) + " €"),
    "reais": totals(lambda n: "R$ " + european(n)),
    "exponents": totals("{:e}".format),
    "iso T": times("%Y-%m-%dT%H:%M:%S"),
    "iso Z": times("%Y-%m-%dT%H:%M:%S%.3fZ"),
    "compact iso": times("%Y%m%dT%H%M%SZ"),
    "digits only": times("%Y%m%d%H%M%S"),
    "day first": times("%d/%m/%Y %H:%M:%S"),
    "month first": times("%-m/%-d/%y %-I:%M:%S %p"),
    "dots": times("%d.%m.%Y, %H:%M:%S"),
    "month name": times("%a, %d %b %Y %H:%M:%S GMT"),
    "month name first": times("%B %-d, %Y at %-I:%M:%S%P"),
    "year last": times("%a %b %e %H:%M:%S UTC %Y"),
    "web log": times("%d/%b/%Y:%H:%M:%S +0000"),
    "offsets": changed(UTC.dt.convert_time_zone("Asia/Kolkata").dt.strftime("%F %T %z")),
    "abbreviations": changed(UTC.dt.convert_time_zone("US/Pacific").dt.strftime("%F %T %Z")),
    "epoch seconds": changed(TIME.dt.epoch("s")),
    "epoch milliseconds": changed(TIME.dt.epoch("ms")),
    "epoch nanoseconds": changed(TIME.dt.epoch("ns")),
    "spreadsheet days": changed((TIME.dt.epoch("s") / 86_400 + 25_569).round(6)),
    "date and time apart": changed(
        TIME.dt.strftime("%d/%m/%Y"), TIME.dt.strftime("%T").alias("Hora")
    ),
    "yes and no": labels("Yes", "no "),
    "true and false": labels("TRUE", "FALSE"),
    "sim and não": labels("Sim", "Não"),
    "fraud and legit": labels("Fraud", "legit"),
    "labels as floats": labels("1.0", "0.0"),
}


def assert_same(events, twin):
    assert_frame_equal(events.table, twin.table)
    assert_frame_equal(events.labels.unique(maintain_order=True), twin.labels)
    assert events.spec.labels.delay == twin.spec.labels.delay


def test_the_clean_file_is_read_exactly(read, save, orders):
    events = read(save(text(orders)), purpose="train")
    assert_frame_equal(events.table, orders.drop("chargeback").with_columns(UTC))
    assert events.labels["fraud"].to_list() == [flag == 1 for flag in orders["chargeback"]]
    assert list(events.spec.columns.values()) == [
        "id", "time", "amount", "entity", "name", "country", "label",
    ]  # fmt: skip


@pytest.mark.parametrize("form", FORMS)
def test_each_form_trains_and_scores_as_the_clean_file(read, save, orders, form):
    clean, saved = save(text(orders)), save(FORMS[form](orders), "export")
    twin, events = read(clean, purpose="train"), read(saved, purpose="train")
    assert_same(events, twin)
    assert_same(read(saved, twin.spec, "score"), twin)
    assert_same(read(clean, events.spec, "score"), twin)


def test_headers_match_the_spec_despite_case_and_spaces(read, save, orders):
    twin = read(orders, purpose="train")
    shouted = orders.rename(lambda name: f" {name.replace('_', ' ').upper()} ")
    assert_same(read(save(shouted.select(reversed(shouted.columns))), twin.spec, "score"), twin)


def test_newest_first_keeps_its_order(read, save, orders):
    assert_frame_equal(read(save(orders.reverse())).table, read(orders).table.reverse())


@pytest.mark.parametrize(
    "convert", [pl.DataFrame.to_pandas, pl.DataFrame.to_arrow, pl.DataFrame.lazy]
)
def test_dataframes(read, orders, convert):
    assert_same(read(convert(orders)), read(orders))


def test_pandas_needs_no_pyarrow(read, monkeypatch):
    frame = pd.DataFrame(
        {"device_id": ["a", 7, None], "total": [1.5, float("nan"), 2]},
        index=pd.date_range("2026-01-01", periods=3, tz="Europe/Berlin", name="time"),
    )
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    events = read(frame)
    assert events.table.drop("time").rows() == [("a", 1.5), ("7", None), (None, 2.0)]
    assert (events.spec.time_zone, events.table["time"][0].hour) == ("Europe/Berlin", 23)


def test_folders_globs_and_lists_may_mix_formats(read, save, orders):
    save(text(orders[:40], separator=";", decimal_comma=True), "months/a.csv")
    orders[30:].write_parquet("months/b.parquet")
    save("Not a table.", "months/readme.txt")
    twin = read(orders)
    for sources in ("months", "months/[ab].*", ["months/a.csv", orders[30:]]):
        assert_same(read(sources), twin)


def test_another_encoding_needs_its_name(read, refusal, save, orders):
    path = save(text(orders).encode("cp1252"))
    assert "line 2" in refusal(path)
    assert 'encoding = "cp1252"' in refusal(path)
    assert_same(read(path, '[formats]\nencoding = "cp1252"'), read(orders))
    path = save(text(orders, separator="\t").encode("utf-16"))
    assert_same(read(path, '[formats]\nencoding = "utf-16"'), read(orders))


def test_nested_json_becomes_columns(read, save):
    lines = '{"id": 1, "billing": {"zip": "01234"}, "items": [1]}\n\n{"id": "2", "items": NaN}\n'
    events = read(save(lines, "orders.jsonl"))
    assert events.table.rows() == [("1", "01234"), ("2", None)]


def test_a_typed_table_is_not_copied(read, orders):
    frame = orders.select(UTC, "total", ip=pl.int_range(60))
    spec = '[columns]\ncreated_at = "time"\ntotal = "amount"\nip = "entity"'
    for column, given in zip(read(frame, spec).table, frame, strict=True):
        ours, theirs = (series.to_physical().to_numpy() for series in (column, given))
        assert ours.ctypes.data == theirs.ctypes.data
