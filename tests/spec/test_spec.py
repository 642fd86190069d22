import pytest
from hypothesis import given
from hypothesis import strategies as st

from tillwatch.errors import InputError
from tillwatch.spec import ROLES, Spec, duration, identifier, microseconds
from tillwatch.spec.commented import commented

FULL = """
domain = "orders"
time_zone = "Europe/Berlin"

[columns]
"Order #" = "id"
total = "amount"
ip = "ip"
device = "entity"

[labels]
delay = "30d"
fraud = [1, "scam"]
good = []

[outcomes]
binned = "cancelled"

[economics]
margin = 0.1
review_share = 0

[formats]
columns = { "Created at" = "day-first" }

[currency]
base = "EUR"
rates = { USD = 0.9 }

[[windows]]
by = "ip"
over = ["10s", "1h"]

[[rules]]
name = "card testing"
when = "ip_count_10s > 5"
action = "decline"
"""


def test_a_spec_survives_being_written_plainly_or_with_comments():
    spec = Spec.from_toml(FULL)
    assert Spec.from_toml(spec.to_toml()) == spec
    assert Spec.from_toml(commented(spec, {"columns.ip": "a remark"})) == spec
    assert Spec.from_toml(Spec().to_toml()) == Spec()


def test_columns_are_found_by_role():
    spec = Spec.from_toml(FULL)
    assert (spec.having("entity", "ip"), spec.column("id")) == (["ip", "device"], "Order #")
    assert spec.column("time") is None
    assert (spec.windows[0].by, spec.rules[0].shadow) == (("ip",), False)


def test_a_saved_spec_takes_other_formats_and_rates_and_nothing_else():
    saved = Spec.from_toml(FULL)
    other = '[formats]\ndates = "month-first"\n[currency.rates]\nGBP = 1.2\n'
    spec = saved.reading_as(Spec.from_toml(other + "[economics]\nmargin = 0.5"))
    assert (spec.formats.dates, spec.formats.columns) == ("month-first", {})
    assert (spec.currency.rates, spec.economics) == ({"USD": 0.9, "GBP": 1.2}, saved.economics)
    assert saved.reading_as(saved) == saved
    with pytest.raises(InputError, match="cannot change"):
        saved.reading_as(Spec.from_toml('[currency]\nbase = "USD"'))


@given(st.dictionaries(st.text(), st.sampled_from(ROLES[-5:])))
def test_any_header_survives(columns):
    spec = Spec(columns=columns)
    assert Spec.from_toml(spec.to_toml()) == Spec.from_toml(commented(spec, {})) == spec


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[colums]\na = "id"', 'Did you mean "columns"?'),
        ('[columns]\na = "ammount"', 'Did you mean "amount"?'),
        ('[columns]\na = "time"\nb = "time"', 'both have the role "time"'),
        ('[columns]\nBilling Name = "name"', "need straight double quotes"),
        ("margin = 0.2", "belongs under [economics]"),
        ('[labels]\ntime_zone = "UTC"', "at the top of the file"),
        ("[economics]\nmargin = 25", "write 25% as 0.25"),
        ("[economics]\nreview_cost = nan", "an amount of zero or more"),
        ("[labels]\ndelay = 30", "must be text in quotes"),
        ('[labels]\ndelay = "30 days"', 'such as "10s"'),
        ('[labels]\nunreported = "god"', 'Did you mean "good"?'),
        ("[labels]\nfraud = []", "lists no value"),
        ('time_zone = "Berlin"', 'Did you mean "Europe/Berlin"?'),
        ('[formats]\nencoding = "ansi1"', "is not an encoding"),
        ('[formats]\nencoding = "zip"', "is not an encoding"),
        ('[[windows]]\nby = ["ip"]', '"over" is missing'),
        ('[[windows]]\nby = ["ip"]\nover = ["0s"]', "longer than zero"),
        ('[[rules]]\nname = "a"\nwhen = "b"\naction = "block"', '"approve", "review", "decline"'),
    ],
)
def test_a_mistake_gets_a_suggestion(tmp_path, text, message):
    path = tmp_path / "spec.toml"
    path.write_text(text, encoding="utf-8-sig")
    with pytest.raises(InputError, match=r"spec\.toml") as error:
        Spec.load(path)
    assert message in str(error.value)


def test_durations():
    assert [microseconds(text) for text in ("250ms", "1h30m", "1w")] == [25e4, 54e8, 6048e8]
    lengths = (
        0,
        microseconds("100m"),
        microseconds("24h"),
        microseconds("29h"),
        microseconds("99h"),
    )
    assert list(map(duration, lengths)) == ["1s", "100m", "1d", "29h", "4d"]


def test_identifiers():
    names = ("Billing Name", "ip__2", "Cartão", "金额", "3DS", "Order #")
    assert list(map(identifier, names)) == [
        "billing_name", "ip__2", "cartao", "金额", "column_3ds", "order_number",
    ]  # fmt: skip


@given(st.text())
def test_any_header_gives_an_identifier(name):
    assert identifier(name).isidentifier()
