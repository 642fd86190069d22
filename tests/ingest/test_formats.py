"""One format for each column, and a stop where the values leave it open."""

from datetime import UTC, datetime, timedelta, timezone

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tillwatch.ingest.numbers import read_numbers
from tillwatch.ingest.times import read_times

BERLIN = 'time_zone = "Europe/Berlin"'


def column(name, *cells):
    return pl.DataFrame({name: list(cells)})


def clock(events):
    return events.table["time"].dt.strftime("%m-%d %H:%M").to_list()


def test_ambiguous_dates_stop_and_name_the_setting(read, refusal):
    table = column("time", "03/04/2026", "05/04/2026")
    assert 'dates = "day-first"' in refusal(table)
    assert '"03/04/2026"' in refusal(table)
    assert clock(read(table, '[formats]\ndates = "day-first"'))[0] == "04-03 00:00"
    assert clock(read(table, '[formats]\ndates = "month-first"'))[0] == "03-04 00:00"


@pytest.mark.parametrize(
    ("cell", "point", "comma"), [("1,234", 1234, 1.234), ("1.234", 1.234, 1234)]
)
def test_ambiguous_amounts_stop_and_name_the_setting(read, refusal, cell, point, comma):
    table = column("total", cell, "20")
    assert 'decimal = "."' in refusal(table)
    assert read(table, '[formats]\ndecimal = "."').table["total"][0] == point
    assert read(table, '[formats]\ndecimal = ","').table["total"][0] == comma


def test_one_telling_value_settles_the_column(read):
    assert read(column("total", "1,234", "5,5")).table["total"].to_list() == [1.234, 5.5]
    assert clock(read(column("time", "03/04/2026", "13/04/2026")))[0] == "04-03 00:00"


def test_other_columns_and_other_files_settle_it(read):
    assert read(pl.DataFrame({"total": ["1,234"], "weight": ["2.5"]})).table["total"][0] == 1234
    days = [column("time", "03/04/2026 10:00"), column("time", "13/04/2026 10:00")]
    assert clock(read(days)) == ["04-03 10:00", "04-13 10:00"]


def test_the_spec_remembers_formats_for_a_short_file(read):
    spec = read(pl.DataFrame({"time": ["13/04/2026"], "total": ["1.234,50"]})).spec
    short = read(
        pl.DataFrame({"time": ["03/05/2026"], "total": ["1.234"]}), spec.to_toml(), "score"
    )
    assert (clock(short), short.table["total"][0]) == (["05-03 00:00"], 1234)


def test_one_slip_does_not_overturn_a_remembered_format(refusal):
    table = column("time", *["03/05/2026"] * 20, "05/13/2026")
    assert 'row 21, column "time": "05/13/2026"' in refusal(table, '[formats]\ndates = "day-first"')


def test_a_column_in_two_formats_stops_even_with_rejects(refusal, tmp_path):
    table = column("time", *["13/04/2026"] * 5, *["04/14/2026"] * 4, "05/04/2026")
    assert "mixes day-first and month-first" in refusal(table, rejects=tmp_path / "bad.csv")


def test_the_clock_column_is_needed_again_for_scoring(read, refusal):
    spec = read(pl.DataFrame({"Date": ["2026-04-03"], "Time": ["2:30 PM"]})).spec
    assert '"Time", is missing' in refusal(column("Date", "2026-04-04"), spec, "score")


@pytest.mark.parametrize("newest_first", [False, True])
def test_the_repeated_hour_follows_the_order_of_the_rows(read, newest_first):
    local = ["01:10", "01:50", "02:20", "02:50", "02:05", "02:40", "03:10"]
    table = column("time", *(f"2025-10-26 {time}:00" for time in local))
    found = clock(read(table.reverse() if newest_first else table, BERLIN))
    wanted = ["23:10", "23:50", "00:20", "00:50", "01:05", "01:40", "02:10"]
    assert [time[6:] for time in found] == (wanted[::-1] if newest_first else wanted)


def test_a_time_that_daylight_saving_skips_is_reported(refusal):
    table = column("time", "2026-03-29 01:30:00", "2026-03-29 02:30:00", "2026-03-29 03:30:00")
    assert '"2026-03-29 02:30:00" is not a date and time in Europe/Berlin' in refusal(table, BERLIN)


def test_a_header_that_says_utc_beats_the_time_zone(read):
    events = read(column("Created (UTC)", "2026-07-01 12:00"), BERLIN)
    assert events.table["Created (UTC)"][0].hour == 12


def test_an_abbreviation_means_the_shops_own_zone_first(read):
    table = column("time", "2026-07-01 12:00 CST")
    assert clock(read(table, 'time_zone = "Asia/Shanghai"')) == ["07-01 04:00"]


@pytest.mark.parametrize(
    "cell",
    [
        "3 de março de 2026",
        "3. März 2026",
        "3 mars 2026",
        "March 3rd, 2026",
        "2026年3月3日",
        "03-MAR-26",
    ],
)
def test_month_names(cell):
    assert read_times(pl.Series([cell])).values[0] == datetime(2026, 3, 3, tzinfo=UTC)


def test_seconds_from_any_start_keep_their_unit_for_scoring(read):
    spec = read(column("time", 0, 50_000, 170_000)).spec
    assert clock(read(column("time", 50_400), spec, "score")) == ["01-01 14:00"]


@pytest.mark.parametrize(
    ("cell", "number"),
    [
        ("(12.50)", -12.5),
        ("12.50-", -12.5),
        ("−$3.5", -3.5),
        ("1,23,456.5", 123456.5),
        ("12.5%", 0.125),
        ("１２.５", 12.5),
        ("USD 7.25", 7.25),
        ("n/a", None),
        ("inf", None),
        (" ", None),
    ],
)
def test_numbers_as_people_write_them(cell, number):
    parsed = read_numbers(pl.Series([cell, "1.5"]))
    assert (parsed.values[0], parsed.bad) == (number, None)


@pytest.mark.parametrize("cell", ["12,5O", "#DIV/0!", "1.2.3", "about 12", "12,34,5", "(12"])
def test_what_is_not_a_number_is_never_read_as_one(cell):
    assert read_numbers(pl.Series([cell, "1.5", "2.5"])).bad.to_list() == [True, False, False]


@given(
    st.lists(st.integers(-(10**11), 10**11), min_size=1), st.sampled_from([",.", ".,", " ,", "'."])
)
def test_any_cents_survive_any_separators(cents, marks):
    cells = [f"{n / 100:,.2f}".translate(str.maketrans(",.", marks)) for n in cents]
    assert read_numbers(pl.Series(cells)).values.to_list() == [n / 100 for n in cents]


@given(
    st.lists(st.datetimes(datetime(1990, 1, 1), datetime(2050, 1, 1)), min_size=1),
    st.sampled_from(["%d/%m/%Y %H:%M:%S.%f", "%Y-%m-%d %I:%M:%S.%f %p", "%d %B %Y %H:%M:%S,%f"]),
)
def test_any_time_survives_its_format(moments, form):
    cells = pl.Series([moment.strftime(form) for moment in moments])
    assert (
        read_times(cells, assumed="day-first").values.dt.replace_time_zone(None).to_list()
        == moments
    )


def test_keys_are_the_same_whatever_their_type(read):
    spec = '[columns]\nkey = "entity"'
    assert read(column("key", 123.0, None), spec).table["key"].to_list() == ["123", None]
    cells = ("123.0", "007", "null", "Guest", "1.23E+2", "12e45")
    assert read(column("key", *cells), spec).table["key"].to_list() == [
        "123",
        "007",
        None,
        None,
        "123",
        "12e45",
    ]


@given(
    st.lists(
        st.tuples(
            st.datetimes(datetime(1971, 1, 1), datetime(2100, 1, 1)),
            st.sampled_from([0, 0, 60, -300, 330]),
        ),
        min_size=1,
    ),
    st.sampled_from(["seconds", "milliseconds", "microseconds", "auto"]),
    st.sampled_from("T "),
)
def test_iso_times_with_any_offsets_and_decimals_are_read_as_python_reads_them(
    moments, decimals, between
):
    texts = [
        moment.replace(tzinfo=timezone(timedelta(minutes=ahead))).isoformat(between, decimals)
        for moment, ahead in moments
    ]
    read = read_times(pl.Series([None, *texts]), "Asia/Tokyo").values.to_list()
    assert read == [None, *map(datetime.fromisoformat, texts)]


def test_a_time_with_two_zones_is_bad():
    assert read_times(pl.Series(["2026-07-01T12:00:00Z+02:00"])).bad.to_list() == [True]
