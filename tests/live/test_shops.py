"""A shop plugged in by its provider's webhooks."""

import base64
import hmac
import json
import time

import numpy as np
import pytest

import tillwatch
from tillwatch import Model
from tillwatch.ingest import read_events
from tillwatch.spec import Rule, Spec

NEW_YEAR = 1_767_225_600
PAYMENTS = """\
id,Created date (UTC),Amount,Amount Refunded,Currency,Status,Card Fingerprint,PaymentIntent ID
ch_0,2026-01-01 00:00:00,12.05,0.00,eur,Failed,fpA,pi_0
ch_1,2026-01-01 00:00:30,12.05,0.00,eur,Paid,fpA,pi_0
ch_2,2026-01-01 00:01:00,300.00,0.00,eur,Paid,fpA,pi_2
"""
ORDERS = """\
Name,Email,Financial Status,Currency,Total,Created at,Lineitem quantity,Lineitem name,Lineitem price
#1,bo@example.net,paid,EUR,20.00,2026-01-01 09:00:00 +0100,2,Tea,10.00
#2,bo@example.net,paid,EUR,30.00,2026-01-01 09:05:00 +0100,3,Tea,10.00
"""


@pytest.fixture
def shop_of(serve, tmp_path):
    def shop_of(export, *names):
        """A server for this export's columns, and the export's values of the named features."""
        (file := tmp_path / "export.csv").write_text(export)
        spec = read_events(file, secret=bytes(16), purpose="features").spec
        watcher = Rule("watch", " + ".join(names) + " < 0", "review")
        Model.from_spec(Spec(**vars(spec) | {"rules": (watcher,)})).save(tmp_path / "model")
        return serve(tmp_path / "model"), tillwatch.features(file, spec, only=names).select(names)

    return shop_of


def assert_features(server, ids, expected):
    served = [server.get(f"/v1/events/{id}").json()["features"] for id in ids]
    served = np.array([[event[name] for name in expected.columns] for event in served], np.float32)
    np.testing.assert_array_equal(served, expected.to_numpy())


def from_stripe(server, about, secret=b"whsec_test"):
    body, now = json.dumps({"type": "any", "data": {"object": about}}).encode(), int(time.time())
    signature = hmac.digest(secret, b"%d.%s" % (now, body), "sha256").hex()
    headers = {"Stripe-Signature": f"t={now},v1={signature}", "Authorization": ""}
    return server.post("/v1/webhooks/stripe", content=body, headers=headers)


def charge(number, cents, intent, status="succeeded"):
    return {
        "object": "charge",
        "id": f"ch_{number}",
        "created": NEW_YEAR + 30 * number,
        "amount": cents,
        "currency": "eur",
        "status": status,
        "payment_intent": intent,
        "payment_method_details": {"card": {"fingerprint": "fpA"}},
    }


def test_stripes_webhooks_give_the_features_of_its_export_and_its_disputes_label(shop_of):
    names = ("card_fingerprint_sum_amount_1h", "card_fingerprint_failed_count_1h")
    server, expected = shop_of(PAYMENTS, *names)
    dispute = {"object": "dispute", "charge": "ch_2", "reason": "fraudulent"}
    dispute["created"] = NEW_YEAR + 9000
    assert from_stripe(server, dispute).json()["results"] == [{"id": None, "status": "waiting"}]
    assert from_stripe(server, charge(0, 1205, "pi_0"), b"another secret").status_code == 401
    charges = [charge(0, 1205, "pi_0", "failed"), charge(1, 1205, "pi_0"), charge(2, 30000, "pi_2")]
    for about in [charges[0], *charges, dispute, {"object": "payout"}]:
        assert from_stripe(server, about).status_code == 200
    assert_features(server, ["ch_0", "ch_1", "ch_2"], expected)

    from_stripe(server, charges[2] | {"amount_refunded": 30000})
    from_stripe(server, charges[2])
    record = server.get("/v1/events/pi_2").json()
    assert [one["outcome"] for one in record["outcomes"]] == ["paid", "refunded"]
    assert record["labels"] == [
        {"label": "fraud", "time": "2026-01-01T02:30:00Z", "source": "stripe"}
    ]
    assert from_stripe(server, charge(-10_000, 5, "pi_old")).json() == {"results": []}


def test_shopifys_webhooks_give_the_features_of_its_export(shop_of):
    server, expected = shop_of(ORDERS, "email_sum_total_1h", "email_seconds_since_last")

    def send(number, quantity, topic="orders/create", **changes):
        order = {"id": number, "name": f"#{number}", "email": "bo@example.net", "currency": "EUR"}
        order |= {"created_at": f"2026-01-01T09:0{5 * number - 5}:00+01:00"}
        order |= {"financial_status": "paid", "total_price": f"{10 * quantity}.00"}
        order["line_items"] = [{"name": "Tea", "price": "10.00", "quantity": quantity}]
        body = json.dumps(order | changes).encode()
        signature = base64.b64encode(hmac.digest(b"shopify-test", body, "sha256"))
        headers = {"X-Shopify-Hmac-Sha256": signature, "X-Shopify-Topic": topic}
        return server.post("/v1/webhooks/shopify", content=body, headers=headers).json()["results"]

    first = send(1, 2)
    assert send(1, 2, "orders/updated", email="edited@example.net") == first
    assert send(2, 9, "checkouts/create") == []
    assert send(2, 3)[0]["decision"] == "approve"
    assert_features(server, ["%231", "%232"], expected)
