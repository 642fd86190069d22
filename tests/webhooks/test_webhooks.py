import base64
import hmac
from dataclasses import replace

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import tillwatch
from tillwatch.errors import InputError
from tillwatch.ingest import read_events
from tillwatch.spec import Currency, Labels, Spec
from tillwatch.webhooks import BadSignature, Notice, shopify, stripe

KEY, BODY, NOW = bytes(16), '{"name": "Zoë"}'.encode(), 1_767_225_600  # 2026-01-01
RATES = Spec(currency=Currency("USD", {"JPY": 0.0065, "KWD": 3.25, "UGX": 0.0003}))

STRIPE_EXPORT = """\
id,Created date (UTC),Amount,Amount Refunded,Currency,Status,Customer ID,Customer Email,\
Card Brand,Card Fingerprint,Card Name,Card Address Line1,Card Address Zip,Card Issue Country,\
Card Exp Year,PaymentIntent ID,ip (metadata)
ch_0,2026-01-01 00:00:00,"19,99","0,00",usd,Paid,cus_1,ann@example.org,\
American Express,fp0,Ann Lee,1 High St,02134,US,2029,pi_0,192.0.2.1
ch_1,2026-01-01 00:01:00,500,0,jpy,Failed,cus_1,ann@example.org,\
American Express,fp1,Ann Lee,1 High St,02134,US,2029,pi_1,192.0.2.1
ch_2,2026-01-01 00:02:00,"5,12","5,12",kwd,Paid,cus_1,ann@example.org,\
American Express,fp0,Ann Lee,1 High St,02134,US,2029,pi_2,192.0.2.1
ch_3,2026-01-01 00:03:00,"900,00","0,00",ugx,Uncaptured,cus_1,ann@example.org,\
American Express,fp1,Ann Lee,1 High St,02134,US,2029,pi_3,192.0.2.1
"""
SHOPIFY_EXPORT = """\
Name,Email,Financial Status,Currency,Shipping,Taxes,Total,Discount Code,Discount Amount,\
Shipping Method,Created at,Lineitem quantity,Lineitem name,Lineitem price,Billing Name,\
Billing Address1,Billing Zip,Billing Province,Billing Country,Cancelled at,Payment Method,Vendor,Id
#1001,ann@example.org,paid,USD,5.00,1.50,64.50,HELLO,2.00,Standard,2026-01-01 09:50:26 +0200,\
2,Wax,10.00,Ann Lee,1 High St,'02134,MA,US,,Shopify Payments,Acme,6001
#1001,,,,,,,,,,2026-01-01 09:50:26 +0200,1,Board,40.00,,,,,,,,Birch,
#1002,ann@example.org,refunded,USD,5.00,1.50,64.50,HELLO,2.00,Standard,2026-01-01 10:50:26 +0200,\
6,Wax,10.00,Ann Lee,1 High St,'02134,MA,US,2026-01-02 08:00:00 +0200,Shopify Payments,Acme,6002
"""


def stripe_event(kind, about):
    return {"object": "event", "type": kind, "data": {"object": about}}


def charge(number=0, **changes):
    card = {"brand": "amex", "fingerprint": f"fp{number % 2}", "country": "US", "exp_year": 2029}
    address = {"line1": "1 High St", "postal_code": "02134"}
    about = {
        "object": "charge",
        "id": f"ch_{number}",
        "created": NOW + 60 * number,
        "amount": 1999,
        "amount_refunded": 0,
        "currency": "usd",
        "status": "succeeded",
        "captured": True,
        "customer": "cus_1",
        "payment_intent": f"pi_{number}",
        "billing_details": {"email": "ann@example.org", "name": "Ann Lee", "address": address},
        "payment_method_details": {"type": "card", "card": card},
        "metadata": {"ip": "192.0.2.1"},
    }
    return stripe_event("charge.succeeded", about | changes)


def report(kind, **fields):
    about = {"object": kind, "charge": "ch_0", "payment_intent": "pi_0", "created": NOW}
    return stripe_event("any", about | fields)


def order(**changes):
    return {
        "id": 6001,
        "name": "#1001",
        "email": "ann@example.org",
        "created_at": "2026-01-01T09:50:26+02:00",
        "financial_status": "paid",
        "currency": "USD",
        "total_price": "64.50",
        "total_tax": "1.50",
        "total_discounts": "2.00",
        "total_shipping_price_set": {"shop_money": {"amount": "5.00"}},
        "discount_codes": [{"code": "HELLO"}],
        "shipping_lines": [{"title": "Standard"}],
        "payment_gateway_names": ["shopify_payments"],
        "billing_address": {
            "name": "Ann Lee",
            "address1": "1 High St",
            "zip": "02134",
            "province_code": "MA",
            "country_code": "US",
        },
        "line_items": [
            {"name": "Wax", "price": "10.00", "quantity": 2, "vendor": "Acme"},
            {"name": "Board", "price": "40.00", "quantity": 1, "vendor": "Birch"},
        ],
    } | changes


CHARGES = [
    charge(0),
    charge(1, amount=500, currency="jpy", status="failed", captured=False),
    charge(2, amount=5120, amount_refunded=5120, currency="kwd"),
    charge(3, amount=90_000, currency="ugx", captured=False),
]
CANCELLED = order(
    id=6002,
    name="#1002",
    created_at="2026-01-01T10:50:26+02:00",
    financial_status="refunded",
    cancelled_at="2026-01-02T08:00:00+02:00",
    line_items=[{"name": "Wax", "price": "10.00", "quantity": 6, "vendor": "Acme"}],
)


@pytest.mark.parametrize(
    ("sender", "export", "payloads"),
    [(stripe, STRIPE_EXPORT, CHARGES), (shopify, SHOPIFY_EXPORT, [order(), CANCELLED])],
    ids=["stripe", "shopify"],
)
def test_webhooks_give_the_events_and_features_of_the_export(sender, export, payloads, tmp_path):
    (path := tmp_path / "export.csv").write_text(export)
    exported = read_events(path, RATES, secret=KEY, purpose="features")
    spec = exported.spec
    notices = [sender.translate(payload, spec) for payload in payloads]
    events = pl.DataFrame([n.event | {spec.column("outcome"): n.outcome} for n in notices])
    typed = read_events(events, spec, secret=KEY, purpose="score").table

    folded = pl.col(pl.String).str.to_lowercase()
    assert typed.width > 12
    assert_frame_equal(typed.with_columns(folded), exported.table.with_columns(folded))
    assert_frame_equal(tillwatch.features(events, spec), tillwatch.features(path, spec))


def test_a_charge_for_a_model_of_orders_is_only_an_outcome():
    spec = Spec(columns={"Name": "id", "Created at": "time"})
    assert stripe.translate(charge(status="failed"), spec) == Notice(
        None, ("ch_0", "pi_0"), "failed"
    )


@pytest.mark.parametrize(
    ("payload", "labels", "fraud"),
    [
        (report("dispute", reason="fraudulent"), Labels(), True),
        (report("dispute", reason="product_not_received"), Labels(), False),
        (report("dispute", reason="unrecognized"), Labels(fraud=("unrecognized",)), True),
        (report("radar.early_fraud_warning", fraud_type="misc"), Labels(), True),
    ],
)
def test_disputes_and_warnings_are_sorted_as_in_files(payload, labels, fraud):
    notice = stripe.translate(payload, replace(RATES, labels=labels))
    assert notice == Notice(None, ("ch_0", "pi_0"), None, fraud, NOW * 10**6 if fraud else None)


def test_an_order_is_a_label_only_when_staff_stopped_it_for_fraud():
    notice = shopify.translate(CANCELLED | {"cancel_reason": "fraud"}, RATES)
    assert (notice.fraud, notice.fraud_time) == (True, (NOW + 30 * 3600) * 10**6)
    assert notice.references == ("#1002", "6002")
    assert not shopify.translate(order(tags="fraud"), RATES).fraud
    assert not shopify.translate(CANCELLED | {"cancel_reason": "customer"}, RATES).fraud


def test_other_topics_say_nothing():
    assert stripe.translate(stripe_event("payout.paid", {"object": "payout"}), RATES) == Notice()
    assert shopify.translate({"id": 1, "line_items": []}, RATES) == Notice()


ODD = st.sampled_from([None, "", "x", -1, 10**30, 1.5, True, [], [None], {}, {"id": []}, "\ud800"])
SPECS = {
    stripe: Spec(columns={"id": "id", "Created": "time", "Amount": "amount"}),
    shopify: Spec(columns={"Name": "id", "Created at": "time", "Total": "amount"}),
}


@given(
    st.dictionaries(st.sampled_from([*charge()["data"]["object"], *order()]), ODD, max_size=3),
    st.sampled_from([stripe, shopify]),
)
def test_an_odd_payload_is_translated_or_refused_in_words(changes, sender):
    try:
        notice = sender.translate((charge if sender is stripe else order)(**changes), SPECS[sender])
    except InputError:
        return
    assert notice.event is None or notice.event.keys() == SPECS[sender].columns.keys()


def stripe_signature(secret="whsec_a", time=NOW):
    return hmac.new(secret.encode(), b"%d.%s" % (time, BODY), "sha256").hexdigest()


def test_any_of_stripes_v1_signatures_may_match():
    header = f"t={NOW},v1={stripe_signature('whsec_old')},v1={stripe_signature()}"
    assert stripe.verify(BODY, header, "whsec_a", NOW + 300) is None


@pytest.mark.parametrize(
    ("body", "header", "secret"),
    [
        (BODY + b" ", f"t={NOW},v1={stripe_signature()}", "whsec_a"),
        (BODY, f"t={NOW + 1},v1={stripe_signature()}", "whsec_a"),
        (BODY, f"t={NOW},v0={stripe_signature()}", "whsec_a"),
        (BODY, f"t={NOW - 301},v1={stripe_signature(time=NOW - 301)}", "whsec_a"),
        (BODY, f"t={NOW},v1={stripe_signature('')}", ""),
        (BODY, f"t={NOW},v1=é", "whsec_a"),
        (BODY, None, "whsec_a"),
    ],
)
def test_a_wrong_or_stale_stripe_signature_is_refused(body, header, secret):
    with pytest.raises(BadSignature):
        stripe.verify(body, header, secret, NOW)


def test_shopifys_signature_is_the_base64_of_the_bodys_digest():
    digest = hmac.new(b"hush", BODY, "sha256")
    header = base64.b64encode(digest.digest()).decode()
    shopify.verify(BODY, header, "hush")
    for wrong in [
        (BODY + b" ", header, "hush"),
        (BODY, digest.hexdigest(), "hush"),
        (BODY, None, ""),
    ]:
        with pytest.raises(BadSignature):
            shopify.verify(*wrong)
