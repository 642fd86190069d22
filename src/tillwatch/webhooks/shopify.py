"""Shopify's webhooks about orders. Every `orders/` topic but `delete` and `edited` sends one."""

import base64

from tillwatch.spec import Spec
from tillwatch.webhooks.notices import Notice, at, cells, notice_of, required, text
from tillwatch.webhooks.signatures import BadSignature, check, digest

# The export's header: where an order has it
ORDER = {
    "Id": "id",
    "Email": "email|contact_email",
    "Phone": "phone",
    "Currency": "currency",
    "Financial Status": "financial_status",
    "Subtotal": "subtotal_price",
    "Shipping": "total_shipping_price_set.shop_money.amount",
    "Taxes": "total_tax",
    "Discount Code": "discount_codes.0.code",
    "Discount Amount": "total_discounts",
    "Shipping Method": "shipping_lines.0.title",
    "Source": "source_name",
    "Cancelled at": "cancelled_at",
    "Cancel Reason": "cancel_reason",
    "Tags": "tags",
    "Notes": "note",
    # The export lacks these two, but a spec for day one may ask for them.
    "Browser IP": "browser_ip",
    "Customer ID": "customer.id",
} | {
    f"{side} {header}": f"{side.lower()}_address.{name}"
    for side in ("Billing", "Shipping")
    for header, name in {
        "Name": "name",
        "Address1": "address1",
        "Address2": "address2",
        "Company": "company",
        "City": "city",
        "Zip": "zip",
        "Province": "province_code",
        "Province Name": "province",
        "Country": "country_code",
        "Phone": "phone",
    }.items()
}
LINE = {
    "Lineitem quantity": "quantity",
    "Lineitem name": "name",
    "Lineitem price": "price",
    "Lineitem sku": "sku",
    "Lineitem requires shipping": "requires_shipping",
    "Lineitem taxable": "taxable",
    "Vendor": "vendor",
}


def verify(body: bytes, header: str | None, secret: str) -> None:
    """`header` is X-Shopify-Hmac-Sha256, and `body` the bytes as they came."""
    if not header:
        raise BadSignature("the X-Shopify-Hmac-Sha256 header is missing.")
    check(base64.b64encode(digest(secret, body)), [header.strip()])


def translate(payload: object, spec: Spec) -> Notice:
    lines = at(payload, "line_items")
    # Carts, checkouts and drafts have lines too, but no financial status.
    if not isinstance(payload, dict) or "financial_status" not in payload:
        return Notice()
    gateway = text(payload, "payment_gateway_names.0")
    shared = {"Name": required(payload, "name"), "Created at": required(payload, "created_at")}
    rows = [shared | cells(line, LINE) for line in (lines if isinstance(lines, list) else [])]
    order = cells(payload, ORDER) | {
        "Total": required(payload, "total_price"),
        "Payment Method": gateway and gateway.replace("_", " "),
    }
    first = rows[0] if rows else shared | cells(None, LINE)
    return notice_of("the order", [first | order, *rows[1:]], spec)
