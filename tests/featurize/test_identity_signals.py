import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tillwatch.featurize.identity_signals import identity_signals
from tillwatch.identity import GibberishModel

# Column: its role, an honest order's value, a fraud's.
ORDERS = {
    "Email": ("email", "jsmith@gmail.com", "abbey..miller@eu.mailinator.com"),
    "Billing Last Name": ("name", "Smith", "Smith"),
    "Billing First Name": ("name", "John", "John"),
    "Shipping Name": ("name", "Jack Smith", "Sdfsdf Jkhjkh"),
    "Billing Address1": ("address", "12 High Street", "12 High Street"),
    "Billing Address2": ("address", "Flat 4", None),
    "Shipping Address1": ("address", "12 HIGH ST.", "12 sdkfjhsdf Road"),
    "Billing Country": ("country", "UK", "US"),
    "Shipping Country": ("country", "GBR", "Deutschland"),
    "Phone": ("phone", "020 7946 0958", "+44 20 7946 0958"),
    "Note": ("text", "ring twice", "SHIP NÖW!!"),
    "Total": ("amount", "1", "2"),
}
ROLES = {column: role for column, (role, *_) in ORDERS.items()}
FRAME = pl.DataFrame({column: [*values, None] for column, (_, *values) in ORDERS.items()})
SIGNALS = {signal.name: signal for signal in identity_signals(ROLES)}


@pytest.mark.parametrize(
    ("name", "honest", "fraud", "reason"),
    [
        ("shipping_address1_gibberish", 0, 1, 'looks like keyboard mashing: "sdkfjhsdf"'),
        ("shipping_name_gibberish", 0, 1, "Shipping Name looks like keyboard mashing"),
        ("email_disposable", 0, 1, "Email is at a throwaway mail service"),
        ("email_free", 1, 0, "Email is not at a free mail provider"),
        ("email_malformed", 0, 1, "Email is not a valid e-mail address"),
        ("billing_full_name_email_match", 1, 0, "Email spells a name other than Billing First"),
        ("billing_full_name_email_distance", 0.2, 0.3, "needs 30% of its length in edits"),
        ("shipping_name_billing_full_name_match", 1, 0.2, "differs from Shipping Name"),
        ("billing_address1_shipping_address1_differ", 0, 1, "differs from Billing Address1"),
        ("billing_country_shipping_country_differ", 0, 1, "differs from Billing Country"),
        ("phone_invalid", 0, 0, "Phone is a valid number"),
        ("phone_foreign", 0, 1, "Phone is a number in GB, not US or DE"),
        ("note_length", 10, 10, "Note is 10 characters long"),
        ("note_words", 2, 2, "Note has a word count of 2"),
        ("note_capitals_share", 0, 1, "Note has 100% of its letters in capitals"),
        ("note_punctuation_share", 0, 0.2, "Note is 20% punctuation"),
    ],
)
def test_values_and_reasons(name, honest, fraud, reason):
    signal = SIGNALS[name]
    values = signal.compute(FRAME.select(signal.columns))
    np.testing.assert_allclose(values, [honest, fraud, np.nan], atol=0.15)
    assert reason in signal.say(values[1], FRAME.row(1, named=True))


def test_reasons_quote_no_real_name_address_or_number():
    for signal in SIGNALS.values():
        reason = signal.say(signal.compute(FRAME)[0], FRAME.row(0, named=True)).lower()
        assert not any(word in reason for word in ("smith", "high", "7946"))


@pytest.mark.parametrize(
    ("columns", "compared"),
    [
        (["address1", "address2"], []),
        (["bill_address", "ship_address"], ["bill_address_ship_address_differ"]),
        (["address", "delivery_street"], ["address_delivery_street_differ"]),
        (["billing_line1", "billing_line2", "shipping"], ["billing_line1_shipping_differ"]),
    ],
)
def test_only_the_same_line_of_two_addresses_is_compared(columns, compared):
    signals = identity_signals(dict.fromkeys(columns, "address"))
    assert [signal.name for signal in signals if len(signal.columns) == 2] == compared


def test_a_national_number_is_not_judged_without_a_country():
    (invalid,) = identity_signals({"phone": "phone"})
    phones = ["020 7946 0958", "+44 20 7946", "12", "4.47911E+11"]
    np.testing.assert_array_equal(
        invalid.compute(pl.DataFrame({"phone": phones})), [np.nan, 1, 1, np.nan]
    )


def test_takes_a_retrained_model():
    own = GibberishModel.shipped().retrained(["4 Xhkwjq Road", "9 Xhkwjq Lane"])
    frame = pl.DataFrame({"street": ["77 Xhkwjq Close"]})
    scores = [identity_signals({"street": "address"}, m)[0].compute(frame)[0] for m in (None, own)]
    assert scores[0] >= 0.5 > scores[1]


@given(
    st.lists(st.text(min_size=1).map(str.strip).filter(bool) | st.none(), min_size=12, max_size=12)
)
def test_any_row_gets_its_own_values_and_a_printable_reason(cells):
    row = pl.DataFrame([cells], schema=FRAME.schema, orient="row")
    for signal in SIGNALS.values():
        alone = signal.compute(row)
        np.testing.assert_array_equal(signal.compute(pl.concat([FRAME, row]))[-1:], alone)
        assert len(signal.compute(row.clear())) == 0
        assert np.isnan(alone[0]) or signal.say(alone[0], row.row(0, named=True)).isprintable()
