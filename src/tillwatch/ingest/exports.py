"""The exports that are known by their headers. To add one, add an entry to EXPORTS."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from tillwatch.ingest import reshaping as steps
from tillwatch.ingest.log import Log
from tillwatch.ingest.sheet import Sheet
from tillwatch.spec.settings import Decides


@dataclass(frozen=True)
class Report:
    """Why each row may be fraud (null for most), and the column that says when that was known."""

    reason: Callable[[Sheet], pl.Series]
    time: str | None = None
    by_staff: bool = False  # Staff act within hours, which says nothing of how late disputes come.


@dataclass(frozen=True)
class Export:
    """Lists of headers are split at commas. "A|B" are two spellings of one header."""

    title: str
    signature: str
    roles: dict[str, str]
    holds: Literal["events", "labels"] = "events"
    later: str = ""
    editable: str = ""
    after_payment: str = ""
    decides: Decides = "before shipping"
    closed: bool = True  # Other columns are used only if they hold keys or labels.
    zones: dict[str, str] = field(default_factory=dict)
    forms: dict[str, str] = field(default_factory=dict)
    spellings: str = ""
    reshape: Callable[[Sheet, Log], Sheet] | None = None
    reports: tuple[Report, ...] = ()


def _both(parts: str, first: str, second: str) -> str:
    return ",".join(f"{side}{part}" for side in (first, second) for part in parts.split(","))


STRIPE_PAYMENTS = Export(
    "Stripe payments",
    signature="id,Created (UTC),Amount,Amount Refunded,Currency",
    spellings="Created (UTC)|Created date (UTC)|Created,PaymentIntent ID|Payment Intent,"
    "Dispute Date (UTC)|Dispute Date,Refunded date (UTC)|Refunded date",
    roles={
        "id": "id",
        "reference": "PaymentIntent ID",
        "time": "Created (UTC)",
        "amount": "Amount",
        "currency": "Currency",
        "outcome": "Status",
        "entity": "Customer ID",
        "email": "Customer Email",
        "phone": "Customer Phone",
        "card": "Card Fingerprint",
        "name": "Card Name,Shipping Name",
        "address": "Card Address Line1,Shipping Address Line1",
        "country": "Card Address Country,Card Issue Country,Shipping Address Country",
        "number": "Card Exp Year",
        "category": "Card Brand,Card Type,Card Funding,Card Tokenization Method,Is Link,"
        "Payment Source Type,Card Address City,Card Address State,Card Address Zip,"
        "Shipping Address City,Shipping Address State,Shipping Address Postal Code",
        "ignore": "Card ID,Invoice ID,Application ID,Destination,Mode",
    },
    later="Amount Refunded,Converted Amount,Converted Currency,Converted Amount Refunded,Fee,Tax,"
    "Taxes On Fee,Application Fee,Seller Message,Captured,Decline Reason,Refunded date (UTC),"
    "Refund Reason,Disputed Amount,Dispute Status,Dispute Reason,Dispute Date (UTC),"
    "Dispute Evidence Due (UTC),Transfer,Transfer Group,Interchange Costs,Merchant Service Charge",
    editable="Description,Customer Description",
    after_payment="Card CVC Status,Card AVS Zip Status,Card AVS Line1 Status",
    decides="before payment",
    reshape=steps.keep_live_charges,
    reports=(
        Report(lambda sheet: steps.texts(sheet, "Dispute Reason"), "Dispute Date (UTC)"),
        Report(steps.refunded_for_fraud, "Refunded date (UTC)", by_staff=True),
    ),
)
STRIPE_DISPUTES = Export(
    "Stripe disputes",
    holds="labels",
    signature="Charge ID,Reason,Dispute Created (UTC)",
    spellings="Dispute Created (UTC)|Dispute Created|Dispute Date (UTC),"
    "Payment Intent|PaymentIntent ID",
    roles={"reference": "Charge ID,Payment Intent"},
    reports=(Report(lambda sheet: steps.texts(sheet, "Reason"), "Dispute Created (UTC)"),),
)
STRIPE_WARNINGS = Export(
    "Stripe early fraud warnings",
    holds="labels",
    signature="Charge ID,Fraud Type",
    spellings="Charge ID|Charge,Payment Intent|PaymentIntent ID,"
    "Created (UTC)|Created date (UTC)|Created",
    roles={"reference": "Charge ID,Payment Intent"},
    reports=(
        Report(lambda sheet: steps.warning_or_reason(sheet, "Charge ID", ".", ""), "Created (UTC)"),
    ),
)
SHOPIFY_ORDERS = Export(
    "Shopify orders",
    signature="Name,Total,Created at,Lineitem quantity",
    roles={
        "id": "Name",
        "reference": "Id,Payment Reference,Payment ID,Payment References",
        "time": "Created at",
        "amount": "Total",
        "currency": "Currency",
        "quantity": "Items",
        "outcome": "Financial Status",
        "email": "Email",
        "name": "Billing Name,Shipping Name",
        "address": "Billing Address1,Shipping Address1",
        "phone": "Billing Phone,Shipping Phone,Phone",
        "country": "Billing Country,Shipping Country",
        "number": "Lines,Shipping,Taxes,Discount Amount,Lineitem price",
        "category": "Discount Code,Shipping Method,Payment Method,Source,Lineitem name,Vendor,"
        "Lineitem requires shipping," + _both("City,Zip,Province", "Billing ", "Shipping "),
        "ignore": "Device ID,Receipt Number",
    },
    later="Paid at,Fulfillment Status,Fulfilled at,Lineitem fulfillment status,Cancelled at,"
    "Cancel Reason,Refunded Amount,Outstanding Balance,Next Payment Due At,Risk Level",
    editable="Tags,Notes,Note Attributes,Accepts Marketing",
    reshape=steps.fold_line_items,
    reports=(
        Report(
            lambda sheet: steps.stopped_for_fraud(
                sheet, "Financial Status", "Tags", "Notes", "Cancel Reason"
            ),
            "Cancelled at",
            by_staff=True,
        ),
    ),
)
WOOCOMMERCE_ORDERS = Export(
    "WooCommerce orders",
    signature="order_id,order_date,order_total,order_currency,billing_first_name",
    spellings="status|order_status",
    roles={
        "id": "order_id",
        "reference": "order_number,transaction_id",
        "time": "order_date",
        "amount": "order_total",
        "currency": "order_currency",
        "outcome": "status",
        "entity": "customer_id",
        "ip": "customer_ip_address",
        "email": "customer_email,billing_email",
        "name": "billing_name,shipping_name",
        "address": "billing_address_1,shipping_address_1",
        "phone": "billing_phone,shipping_phone",
        "country": "billing_country,shipping_country",
        "number": "shipping_total,tax_total,discount_total",
        "category": "payment_method,shipping_method,customer_user_agent,"
        + _both("city,state,postcode", "billing_", "shipping_"),
        "ignore": "order_key,customer_user",
    },
    later="paid_date,completed_date,refunded_total,refund_items",
    editable="order_notes,customer_note",
    forms={"order_date": "month-first"},
    reshape=steps.forget_guests,
    reports=(
        Report(
            lambda sheet: steps.stopped_for_fraud(sheet, "status", "order_notes"), by_staff=True
        ),
    ),
)
PAYPAL_ACTIVITY = Export(
    "PayPal activity",
    signature="Date,Time,TimeZone,Gross,Transaction ID",
    spellings="Date|Fecha|Datum|Data,Time|Hora|Uhrzeit|Heure,"
    "TimeZone|Zona horaria|Zeitzone|Fuseau horaire|Fuso horário,Name|Nombre|Nom|Nome,"
    "Type|Typ|Tipo|Description|Descripción|Beschreibung|Descrição,Status|Estado|État,"
    "Currency|Divisa|Währung|Devise|Moeda,Gross|Bruto|Brutto|Brut|Avant commission,"
    "Fee|Comisión|Gebühr|Entgelt|Commission|Tarifa,Net|Neto|Netto|Líquido,"
    "Balance|Saldo|Guthaben|Solde,"
    "Transaction ID|Id. de transacción|Transaktionscode|Numéro de transaction|ID da transação,"
    "Reference Txn ID|Id. de referencia de trans.|Zugehöriger Transaktionscode,"
    "Invoice Number|Invoice ID|Id. de factura|Rechnungsnummer,"
    "From Email Address|Correo electrónico del remitente|Absender E-Mail-Adresse",
    roles={
        "id": "Transaction ID",
        "reference": "Invoice Number",
        "time": "Date",
        "amount": "Gross",
        "currency": "Currency",
        "quantity": "Quantity",
        "outcome": "Status",
        "name": "Name",
        "email": "From Email Address",
        "phone": "Contact Phone Number",
        "address": "Address Line 1",
        "country": "Country",
        "category": "Type,Address Status,Town/City,Zip/Postal Code",
        "ignore": "To Email Address,Reference Txn ID,Receipt ID",
    },
    later="Fee,Net,Balance",
    editable="Note",
    zones={"Date": "TimeZone"},
    reshape=steps.keep_sales,
)
PAYPAL_DISPUTES = Export(
    "PayPal disputes",
    holds="labels",
    signature="Case ID,Case reason,Disputed transaction ID",
    roles={"reference": "Disputed transaction ID"},
    reports=(Report(lambda sheet: steps.texts(sheet, "Case reason"), "Case filing date"),),
)
ADYEN_DISPUTES = Export(
    "Adyen disputes",
    holds="labels",
    signature="Psp Reference,Record Date,Record Type,Dispute Reason",
    roles={"reference": "Psp Reference,Merchant Reference"},
    zones={"Record Date": "Record Date TimeZone"},
    reports=(
        Report(
            lambda sheet: steps.warning_or_reason(
                sheet, "Record Type", "(?i)NotificationOfFraud", "Dispute Reason"
            ),
            "Record Date",
        ),
    ),
)
AMAZON_FRAUD_DETECTOR = Export(
    "Amazon Fraud Detector events",
    signature="EVENT_TIMESTAMP,EVENT_LABEL",
    roles={
        "id": "EVENT_ID",
        "time": "EVENT_TIMESTAMP",
        "label": "EVENT_LABEL",
        "label_time": "LABEL_TIMESTAMP",
        "entity": "ENTITY_ID",
        "ignore": "ENTITY_TYPE",
    },
    closed=False,
    forms={"EVENT_TIMESTAMP": "month-first", "LABEL_TIMESTAMP": "month-first"},
)

EXPORTS = {
    export.title: export
    for export in (
        STRIPE_DISPUTES,
        STRIPE_PAYMENTS,
        STRIPE_WARNINGS,
        SHOPIFY_ORDERS,
        WOOCOMMERCE_ORDERS,
        PAYPAL_ACTIVITY,
        PAYPAL_DISPUTES,
        ADYEN_DISPUTES,
        AMAZON_FRAUD_DETECTOR,
    )
}
