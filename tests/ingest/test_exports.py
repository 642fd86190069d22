"""Known exports, alone and joined. The files are made up, under the exports' real headers."""

from datetime import UTC, datetime

import pytest

from tillwatch.ingest.exports import EXPORTS
from tillwatch.spec import ROLES

STRIPE = """\
id,Description,Created date (UTC),Amount,Amount Refunded,Currency,Converted Amount,Converted Currency,Status,Customer Email,Card Fingerprint,Card Last4,Card CVC Status,Dispute Reason,Dispute Date (UTC),PaymentIntent ID,ip (metadata),mood (metadata)
ch_1,Order #1001,2026-01-05 10:00:00,"20,00","0,00",eur,"20,00",eur,Paid,a@x.org,fA,4242,pass,,,pi_1,10.0.0.1,calm
ch_2,Order #1002,2026-01-06 09:58:00,"100,00","0,00",usd,,,Failed,b@x.org,fB,1111,fail,,,pi_2,10.0.0.2,calm
ch_3,Order #1002,2026-01-06 10:00:00,"100,00","0,00",usd,"90,00",eur,Paid,b@x.org,fC,2222,pass,fraudulent,2026-01-26 08:00,pi_2,10.0.0.2,fraud?
ch_4,Order #1003,2026-01-07 10:00:00,"30,00","30,00",eur,"30,00",eur,Paid,c@x.org,fD,3333,pass,,,pi_3,10.0.0.3,calm
ch_5,Order #1004,2026-01-08 10:00:00,"40,00","0,00",eur,"40,00",eur,Paid,d@x.org,fE,4444,pass,product_not_received,2026-01-30 08:00,pi_4,10.0.0.4,calm
"""  # noqa: E501
DISPUTES = """\
id,Dispute Created (UTC),Charge Created (UTC),Dispute Amount,Charge ID,Reason,Status,Payment Intent
dp_1,2026-02-01 08:00,2026-01-05 10:00,20.00,ch_1,fraudulent,won,pi_1
dp_2,2026-02-02 08:00,2026-01-08 10:00,40.00,ch_5,duplicate,lost,pi_4
dp_3,2026-02-03 08:00,2025-12-08 10:00,40.00,ch_0,fraudulent,lost,pi_0
"""
SHOPIFY = """\
Name,Email,Financial Status,Currency,Total,Created at,Lineitem quantity,Lineitem name,Lineitem price,Billing Zip,Cancelled at,Id,Tags,Risk Level,Payment References
#1001,a@x.org,paid,EUR,20.00,2026-01-05 11:00:01 +0100,2,Mug,2.50,'01234,,501,not fraud,Low,
#1001,,,,,2026-01-05 11:00:01 +0100,1,Lamp,15.00,,,,,,
#1002,b@x.org,paid,EUR,90.00,2026-01-06 11:00:01 +0100,1,Rug,90.00,'55555,,502,fraud,High,
#1003,c@x.org,paid,EUR,30.00,2026-01-07 11:00:01 +0100,1,Vase,30.00,,2026-01-07 13:00:00 +0100,503,"vip, Fraud",Low,
#1004,d@x.org,paid,EUR,40.00,2026-01-08 11:00:01 +0100,4,Cup,10.00,,,504,,Low,
"""  # noqa: E501
WOOCOMMERCE = """\
order_id,order_date,status,order_total,order_currency,customer_id,customer_ip_address,customer_email,billing_first_name,billing_last_name,order_notes
7,3/4/2026 10:00,wc-completed,20.00,USD,0,10.0.0.1,a@x.org,Ann,Lee,
8,3/5/2026 10:00,wc-refunded,30.00,USD,12,10.0.0.2,b@x.org,Bo,Ray,Refund: fraud
"""
PAYPAL = """\
Date,Time,TimeZone,Name,Type,Status,Currency,Gross,Fee,From Email Address,Transaction ID,Reference Txn ID
13/01/2026,07:00:00,PST,Ann Lee,Website Payment,Completed,USD,"1,200.00",-4.00,a@x.org,T1,
14/01/2026,07:00:00,PST,,General Currency Conversion,Completed,EUR,43.00,0.00,,T2,
15/01/2026,07:00:00,PST,Bo Ray,Express Checkout Payment,Completed,USD,50.00,-2.00,b@x.org,T3,
16/01/2026,07:00:00,PST,Bo Ray,Payment Refund,Completed,USD,-50.00,2.00,shop@x.org,T4,T3
"""  # noqa: E501
PAYPAL_SPANISH = """\
Fecha,Hora,Zona horaria,Descripción,Divisa,Bruto,Id. de transacción,Nombre,,
13/1/2026,11:00:00,Europe/Berlin,Pago estándar,EUR,"1.049,37",T1,Ana Ruiz
"""
PAYPAL_DISPUTES = """\
Case report
Account,shop@x.org
Period,January 2026
Case ID,Case filing date,Case reason,Disputed transaction ID
PP-1,25/01/2026 10:00:00,Unauthorized payment,T1
PP-2,26/01/2026 10:00:00,Item not received,T3
"""
ADYEN = """\
Psp Reference,Merchant Reference,Record Date,Record Date TimeZone,Record Type,Dispute Reason
P1,#1001,2026-01-10 10:00:00,CET,NotificationOfFraud,
P2,#1002,2026-01-20 10:00:00,CET,Chargeback,Other Fraud-Card Absent Environment
P2,#1002,2026-01-29 10:00:00,CET,ChargebackReversed,Other Fraud-Card Absent Environment
P4,#1004,2026-01-21 10:00:00,CET,Chargeback,Counterfeit Merchandise
"""
AMAZON = """\
EVENT_ID,EVENT_TIMESTAMP,EVENT_LABEL,LABEL_TIMESTAMP,ENTITY_ID,ENTITY_TYPE,order_price
e1,2026-01-05T10:00:00Z,fraud,2026-01-09T10:00:00Z,u1,customer,5.50
e2,2026-01-06T10:00:00Z,,,u1,customer,6.50
e3,2026-01-07T10:00:00Z,legit,2026-01-11T10:00:00Z,u2,customer,7.50
"""


def frauds(events):
    assert events.labels["fraud"].all()
    rows = events.labels["row"].drop_nulls().unique().sort()
    return events.table[events.spec.column("id")].gather(rows).to_list()


def values(events, role):
    return events.table[events.spec.column(role)].to_list()


@pytest.mark.parametrize("export", EXPORTS.values(), ids=EXPORTS)
def test_every_entry_is_well_formed(export):
    assert set(export.roles) <= set(ROLES)
    headers = ",".join([*export.roles.values(), export.later, export.editable]).split(",")
    assert len(set(filter(None, headers))) == len(list(filter(None, headers)))
    assert "time" in export.roles if export.holds == "events" else export.reports


def test_stripe_payments(read, save):
    events = read(save(STRIPE), 'time_zone = "Asia/Tokyo"', "train")
    assert values(events, "time")[0] == datetime(2026, 1, 5, 10, tzinfo=UTC)
    assert values(events, "amount") == [20, 90, 90, 30, 40]
    assert values(events, "outcome") == ["paid", "failed", "paid", "refunded", "paid"]
    assert events.labels.select("row", "time").rows() == [(2, datetime(2026, 1, 26, 8, tzinfo=UTC))]
    assert events.table.columns[-3:] == ["Card Fingerprint", "PaymentIntent ID", "ip (metadata)"]
    assert {"Dispute Reason", "Description", "Card Last4", "Card CVC Status"} <= set(
        events.left_out
    )
    assert 'Not fraud in orders.csv: "product_not_received" (1).' in events.notes


def test_card_checks_are_used_only_when_the_shop_decides_before_shipping(read, save):
    assert "Card CVC Status" in read(save(STRIPE), 'decides = "before shipping"').table


def test_another_version_of_stripes_headers_scores(read, save):
    events = read(save(STRIPE), purpose="train")
    older = save(STRIPE.replace("Created date (UTC)", "Created"), "older.csv")
    assert read(older, events.spec, "score").table.equals(events.table)


def test_a_fraud_dispute_counts_even_when_won(read, save):
    events = read(save(STRIPE), labels=save(DISPUTES, "disputes.csv"), purpose="train")
    assert frauds(events) == ["ch_1", "ch_3"]
    assert any('matched no event: "ch_0"' in note for note in events.notes)


def test_the_spec_changes_what_counts_as_fraud(read, save):
    labels = save(DISPUTES, "disputes.csv")
    assert frauds(read(save(STRIPE), '[labels]\nfraud = ["duplicate"]', labels=labels)) == ["ch_5"]


def test_a_warning_finds_the_payment_and_not_its_failed_attempt(read, save):
    warnings = "id,Payment Intent,Reason\nw_1,pi_2,fraudulent\n"
    assert frauds(read(save(STRIPE), labels=save(warnings, "w.csv"))) == ["ch_3"]
    warnings = "id,charge,fraud_type,created\nw_1,ch_1,made_with_stolen_card,1768000000\n"
    assert frauds(read(save(STRIPE), labels=save(warnings, "w.csv"))) == ["ch_1", "ch_3"]


def test_disputes_are_not_events(refusal, save):
    assert "--labels" in refusal(save(DISPUTES))


def test_shopify_folds_line_items_into_orders(read, save):
    events = read(save(SHOPIFY), purpose="train")
    first = events.table.row(0, named=True)
    assert (first["Name"], first["Total"], first["Items"], first["Lines"]) == ("#1001", 20, 3, 2)
    assert (first["Lineitem name"], first["Billing Zip"]) == ("Lamp", "01234")
    assert values(events, "outcome") == ["paid", "paid", "cancelled", "paid"]
    assert frauds(events) == ["#1003"]
    assert {"Tags", "Risk Level", "Cancelled at"} <= set(events.left_out)


@pytest.mark.parametrize("empty", ['""', " "])
def test_line_items_fold_however_their_empty_cells_are_written(read, save, empty):
    padded = SHOPIFY.replace(",,", f",{empty},").replace(",,", f",{empty},")
    assert read(save(padded, "padded.csv")).table.equals(read(save(SHOPIFY)).table)


def test_shopify_takes_a_plain_list_of_chargebacks(read, save):
    labels = save("Order,Chargeback date\n#1004,2026-03-14\n", "chargebacks.csv")
    assert frauds(read(save(SHOPIFY), labels=labels)) == ["#1003", "#1004"]


def test_shopify_exports_may_overlap_within_a_file(read, save):
    assert read(save(SHOPIFY + SHOPIFY, "twice.csv")).table.equals(read(save(SHOPIFY)).table)


def test_orders_join_payments_and_disputes(read, save):
    files = {"joins": save(STRIPE, "payments.csv"), "labels": save(DISPUTES, "disputes.csv")}
    events = read(save(SHOPIFY), purpose="train", **files)
    assert values(events, "id") == ["#1001", "#1002", "#1003", "#1004", "ch_2"]
    assert values(events, "card") == ["fA", "fC", "fD", "fE", "fB"]
    assert values(events, "outcome") == ["paid", "paid", "cancelled", "paid", "failed"]
    assert values(events, "amount")[:4] == [20, 90, 30, 40]
    assert values(events, "time")[4] == datetime(2026, 1, 6, 9, 58, tzinfo=UTC)
    assert frauds(events) == ["#1001", "#1002", "#1003"]
    assert any("4 of 4 events (100%)" in note for note in events.notes)
    assert read("orders.csv", events.spec, "score", **files).table.equals(events.table)


def test_a_dispute_of_an_orders_second_payment_reaches_the_order(read, save):
    payments = STRIPE + STRIPE.splitlines()[1].replace("ch_1", "ch_9").replace("pi_1", "pi_9")
    disputes = DISPUTES.replace("ch_1", "ch_9").replace("pi_1", "pi_9")
    events = read(save(SHOPIFY), joins=save(payments, "p.csv"), labels=save(disputes, "d.csv"))
    assert (len(events.table), frauds(events)[0]) == (5, "#1001")


def test_a_join_that_matches_little_stops(refusal, save):
    few = STRIPE.replace("#100", "#900").replace("#9001", "#1001")
    assert "1 of 4 events (25%)" in refusal(save(SHOPIFY), joins=save(few, "p.csv"))
    assert "nothing links" in refusal(
        save(SHOPIFY), joins=save(STRIPE.replace("#1", "#9"), "p.csv")
    )


def test_scoring_without_the_joined_file_says_so(read, refusal, save):
    spec = read(save(SHOPIFY), joins=save(STRIPE, "payments.csv")).spec
    assert "--join" in refusal("orders.csv", spec, "score")


def test_any_table_joins_by_a_shared_key(read, save, orders):
    customers = "Customer ID,segment\n" + "".join(f"{n:05},s{n % 2}\n" for n in range(17))
    events = read(orders, joins=save(customers))
    assert events.table["segment"].to_list() == [f"s{n % 17 % 2}" for n in range(60)]


def test_woocommerce(read, save):
    events = read(save(WOOCOMMERCE), purpose="train")
    assert values(events, "time")[0] == datetime(2026, 3, 4, 10, tzinfo=UTC)
    assert (values(events, "entity"), values(events, "name")) == (
        [None, "12"],
        ["Ann Lee", "Bo Ray"],
    )
    assert frauds(events) == ["8"]


def test_paypal_activity_with_its_disputes(read, save):
    events = read(save(PAYPAL), labels=save(PAYPAL_DISPUTES, "cases.csv"), purpose="train")
    assert (values(events, "amount"), values(events, "outcome")) == (
        [1200, 50],
        ["paid", "refunded"],
    )
    assert values(events, "time")[0] == datetime(2026, 1, 13, 15, tzinfo=UTC)
    assert frauds(events) == ["T1"]


def test_paypal_in_another_language(read, save):
    events = read(save(PAYPAL_SPANISH))
    assert (values(events, "amount"), values(events, "time")[0].hour) == ([1049.37], 10)


def test_adyen_disputes(read, save):
    events = read(save(SHOPIFY.replace("Fraud", "")), labels=save(ADYEN, "adyen.csv"))
    assert frauds(events) == ["#1001", "#1002"]
    assert events.labels["time"][0] == datetime(2026, 1, 10, 9, tzinfo=UTC)


def test_amazon_fraud_detector(read, save):
    events = read(save(AMAZON), purpose="train")
    assert events.table.columns == ["EVENT_ID", "EVENT_TIMESTAMP", "ENTITY_ID", "order_price"]
    assert events.labels.select("row", "fraud").rows() == [(0, True), (2, False)]
    assert events.labels["time"][0] == datetime(2026, 1, 9, 10, tzinfo=UTC)
