"""Stripe's events about charges, disputes and early fraud warnings."""

import re
from datetime import UTC, datetime
from decimal import Decimal

from tillwatch.errors import InputError
from tillwatch.spec import Spec
from tillwatch.webhooks.notices import Notice, Row, at, cells, notice_of, required, text
from tillwatch.webhooks.signatures import BadSignature, check, digest

TOLERANCE_SECONDS = 300
MOST_METADATA = 50
# From Stripe's "Supported currencies". It keeps ISK and UGX in hundredths, though they have none.
NO_DECIMALS = "bif clp djf gnf jpy kmf krw mga pyg rwf vnd vuv xaf xof xpf"
DECIMALS = dict.fromkeys(NO_DECIMALS.split(), 0) | dict.fromkeys(
    ["bhd", "jod", "kwd", "omr", "tnd"], 3
)
BRANDS = {"amex": "American Express", "diners": "Diners Club"}

CARD = "payment_method_details.card"
# The export's header: where a charge has it
CHARGE = {
    "PaymentIntent ID": "payment_intent",
    "Customer ID": "customer",
    "Customer Email": "billing_details.email|receipt_email",
    "Customer Phone": "billing_details.phone",
    "Description": "description",
    "Payment Source Type": "payment_method_details.type",
    "Card Fingerprint": f"{CARD}.fingerprint",
    "Card Last4": f"{CARD}.last4",
    "Card Funding": f"{CARD}.funding",
    "Card Exp Month": f"{CARD}.exp_month",
    "Card Exp Year": f"{CARD}.exp_year",
    "Card Issue Country": f"{CARD}.country",
    "Card CVC Status": f"{CARD}.checks.cvc_check",
    "Card AVS Zip Status": f"{CARD}.checks.address_postal_code_check",
    "Card AVS Line1 Status": f"{CARD}.checks.address_line1_check",
    "Card Name": "billing_details.name",
    "Card Address Zip": "billing_details.address.postal_code",
    "Shipping Name": "shipping.name",
    "Shipping Address Postal Code": "shipping.address.postal_code",
    "Refund Reason": "refunds.data.0.reason",
} | {
    f"{side} Address {part}": f"{path}.address.{part.lower()}"
    for side, path in (("Card", "billing_details"), ("Shipping", "shipping"))
    for part in ("Line1", "Line2", "City", "State", "Country")
}


def verify(body: bytes, header: str | None, secret: str, now: float) -> None:
    """`header` is Stripe-Signature, `body` the bytes as they came, and `now` in Unix seconds."""
    pairs = [item.strip().partition("=") for item in (header or "").split(",")]
    sent = next((value for name, _, value in pairs if name == "t"), "")
    if not re.fullmatch("[0-9]{1,12}", sent):
        raise BadSignature("the Stripe-Signature header is missing, or has no time.")
    expected = digest(secret, f"{int(sent)}.".encode() + body).hex().encode()
    check(expected, (value for name, _, value in pairs if name == "v1"))
    if int(sent) < now - TOLERANCE_SECONDS:
        raise BadSignature(
            f"the signature is over {TOLERANCE_SECONDS} seconds old. Check this server's clock."
        )


def translate(payload: object, spec: Spec) -> Notice:
    kind, about = required(payload, "type"), at(payload, "data.object")
    match text(about, "object"):
        case "charge":
            return notice_of("the charge", [_charge(about, kind)], spec)
        case "dispute":
            row = {"Reason": text(about, "reason"), "Dispute Created (UTC)": _created(about)}
        case "radar.early_fraud_warning":
            row = {"Fraud Type": text(about, "fraud_type"), "Created (UTC)": _created(about)}
        case _:
            return Notice()
    row |= {"Charge ID": required(about, "charge"), "Payment Intent": text(about, "payment_intent")}
    return notice_of("the report", [row], spec)


def _charge(charge: object, kind: str) -> Row:
    currency = required(charge, "currency").lower()
    brand, wallet = text(charge, f"{CARD}.brand"), text(charge, f"{CARD}.wallet.type")
    row = cells(charge, CHARGE)
    is_link = "link" in (wallet, row["Payment Source Type"])
    row |= {
        "id": required(charge, "id"),
        "Created (UTC)": _created(charge),
        "Amount": _in_major_units(_whole(charge, "amount"), currency),
        "Amount Refunded": _in_major_units(_whole(charge, "amount_refunded", 0), currency),
        "Currency": currency,
        "Status": _status(charge, kind),
        "Is Link": str(is_link).lower(),
        "Card Tokenization Method": None if is_link else wallet,
    }
    row |= dict.fromkeys(["Card Brand", "Card Type"], brand and BRANDS.get(brand, brand))
    if isinstance(metadata := at(charge, "metadata"), dict):
        for key, value in list(metadata.items())[:MOST_METADATA]:
            row[f"{text([key], '0')} (metadata)"] = text([value], "0")
    return row


def _status(charge: object, kind: str) -> str | None:
    status = text(charge, "status")
    if kind == "charge.expired":
        return "Canceled"
    return "Uncaptured" if status == "succeeded" and at(charge, "captured") is False else status


def _whole(payload: object, path: str, default: int | None = None) -> int:
    value = default if at(payload, path) is None else at(payload, path)
    if type(value) is not int or not 0 <= value < 10**15:
        raise InputError(f'the webhook\'s "{path}" is missing, or not a whole number.')
    return value


def _in_major_units(amount: int, currency: str) -> str:
    return f"{Decimal(amount).scaleb(-DECIMALS.get(currency, 2)):f}"


def _created(payload: object) -> str:
    if (seconds := _whole(payload, "created")) > 2**35:
        raise InputError('the webhook\'s "created" is not a time in seconds.')
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S}"
