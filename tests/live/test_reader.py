"""A request is typed to the very values that the same event has in a file."""

from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tillwatch import InputError, Spec
from tillwatch.ingest import read_events
from tillwatch.live.cells import UNSURE, as_in_a_file, plain_values, shortcut
from tillwatch.live.reader import Reader
from tillwatch.spec import ROLES, Currency

SECRET = bytes(range(16))
BERLIN = Spec(time_zone="Europe/Berlin")
PIECES = ["4242424242424242", "4242 4242 ", "12.0", "1e+5", "5", ".", "-", "'", '="', '"', "@", "é"]
PIECES += ["e\u0301", "１", "ﬁ", " ", "\n", "\t", "\xa0", "\u200b", "\x00", "N/A", "null", "guest"]
TEXTS = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=4).map("".join)
MOMENTS = st.datetimes(datetime(1890, 1, 1), datetime(2210, 1, 1))
TIMES = st.builds(
    lambda time, cut, zone: time.isoformat(timespec="microseconds")[:cut] + zone,
    MOMENTS,
    st.sampled_from([10, 19, 21, 26]),
    st.sampled_from(["", "Z", "+05:30", "-11:00"]),
)


def assert_same_as_a_file(role, value):
    quick = shortcut(role, BERLIN)(value)
    if quick is not UNSURE and not (quick is None and role in ("id", "time")):
        table = as_in_a_file({"cell": value}, {"cell": role}, BERLIN, SECRET)
        assert quick == plain_values(table, {"cell": role})[0].get("cell")


@pytest.mark.parametrize("role", sorted(set(ROLES) - {"ignore", "label", "outcome"}))
@settings(max_examples=120)
@given(value=TEXTS | st.integers(-(2**63), 2**63 - 1) | st.floats(allow_nan=False))
@example(value="12.50")
@example(value="1.250")
@example(value=" Ann\xa0Lee\n")
@example(value=4242424242424242)
@example(value=1_700_000_000)
def test_shortcuts_give_what_the_readers_of_files_give(role, value):
    assert_same_as_a_file(role, value)


@settings(max_examples=300)
@given(TIMES | MOMENTS.map(lambda time: time.replace(tzinfo=UTC)))
@example("2025-10-26T02:30:00")
@example("2025-03-30T02:30:00")
def test_so_do_those_for_times(value):
    assert_same_as_a_file("time", value)


COLUMNS = {"Order": "id", "When": "time", "Total": "amount", "Currency": "currency"}
COLUMNS |= {"Card": "card", "Note": "text", "Status": "outcome", "Gift": "number"}
COLUMNS |= {"billing_name": "name", "billing_first_name": "ignore", "billing_last_name": "ignore"}
SPEC = Spec(columns=COLUMNS, time_zone="Europe/Berlin", currency=Currency("EUR", {"USD": 0.9}))
UNTIDY = {
    "Order": " 1001.0",
    "When": "31 Jan 2025 2:05 pm",
    "Total": "1.234,50",
    "Currency": "usd",
    "Card": "4242 4242 4242 4242",
    "Note": "my card is 4242424242424242\u200b",
    "Status": "Payment failed",
    "Gift": "yes",
    "billing_first_name": "Ann ",
    "billing_last_name": "Lee",
}


def test_an_untidy_event_gets_the_row_that_ingest_gives():
    reader = Reader(SPEC, SECRET)
    found = read_events(pl.DataFrame([UNTIDY]), SPEC, secret=SECRET, purpose="score").table
    event = reader.event(UNTIDY)
    assert reader.table([event.fields]).to_dicts() == found.to_dicts()
    assert (event.id, event.outcome, found["Total"].item()) == ("1001", "failed", 1234.5 * 0.9)
    assert "4242424242" not in str(event.fields).replace(" ", "")


def test_names_of_fields_may_be_spelt_as_headers_may():
    event = Reader(SPEC, SECRET).event({"id": 7, "total": 5, "time": "2025-01-01T00:00:00Z"})
    assert event.fields == {"Order": "7", "Total": 5.0, "When": 1_735_689_600_000_000}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"Totl": 5}, 'Did you mean "Total"'),
        ({"Total": "12,5O"}, '"12,5O" is not an amount'),
        ({"Total": True}, "is not an amount"),
        ({"Total": 1e300}, "is not an amount"),
        ({"Total": 10**40}, "is not an amount"),
        ({"Total": 5, "Currency": "GBP"}, '"GBP"'),
        ({"Total": 5, "total": 6}, "twice"),
        ({"When": "soon"}, "is not a date"),
        ({"When": datetime.now(UTC) + timedelta(hours=1)}, "in the future"),
        ({"Note": {"a": 1}}, "nested"),
        ({"Note": "x" * 30_000}, "longer than"),
        ({"Order": None}, "needs its id"),
        ({"Order": "x" * 201}, "longer than 200"),
    ],
)
def test_a_bad_field_is_named(fields, message):
    with pytest.raises(InputError, match=message):
        Reader(SPEC, SECRET).event({"Order": 1} | fields)


JSON = st.recursive(st.none() | st.booleans() | st.integers() | st.floats() | TEXTS, st.lists)


@settings(max_examples=200)
@given(st.dictionaries(st.sampled_from([*COLUMNS, "other"]), JSON, max_size=3))
def test_any_json_is_either_typed_or_refused(fields):
    reader = Reader(SPEC, SECRET)
    try:
        event = reader.event({"Order": 1} | fields)
    except InputError:
        return
    assert reader.table([event.fields])["Order"].to_list() == [event.id]
