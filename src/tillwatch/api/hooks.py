"""Shopify's and Stripe's webhooks. Their signature stands in for a key."""

import os
import time
from dataclasses import dataclass
from typing import Any

from msgspec import Struct

from tillwatch.api.bodies import parsed
from tillwatch.api.endpoint import Call, problem
from tillwatch.errors import InputError
from tillwatch.live import Answer, ConflictError, NotFoundError
from tillwatch.live.messages import Event, News, Receipt, TooOldError
from tillwatch.live.reader import Reader
from tillwatch.live.service import Request
from tillwatch.webhooks import BadSignature, Notice, shopify, stripe

STRIPE_SECRET, SHOPIFY_SECRET = "TILLWATCH_STRIPE_SECRET", "TILLWATCH_SHOPIFY_SECRET"
# Stripe retries for three days. Anything older is news of an event from before the log began.
MOST_HOURS_LATE = 72
# Sending these again would not help, so the sender is told that all is well.
NOTHING_TO_DO = (ConflictError, NotFoundError, TooOldError)


class Taken(Struct):
    results: list[Answer | Receipt]


async def from_stripe(call: Call) -> Any:
    """Stripe's charges, disputes and early fraud warnings."""
    stripe.verify(call.body, call.header(b"stripe-signature"), _secret(STRIPE_SECRET), time.time())
    return await _take(
        call, stripe.translate(_payload(call), call.site.service.model.spec), "stripe"
    )


async def from_shopify(call: Call) -> Any:
    """Shopify's orders."""
    shopify.verify(call.body, call.header(b"x-shopify-hmac-sha256"), _secret(SHOPIFY_SECRET))
    if not (call.header(b"x-shopify-topic") or "orders/").startswith("orders/"):
        return Taken([])
    notice = shopify.translate(_payload(call), call.site.service.model.spec)
    return await _take(call, notice, "shopify")


@dataclass(frozen=True)
class Delivery:
    notice: Notice
    source: str

    def requests(self) -> list[Request]:
        notice, requests = self.notice, list[Request]()
        if notice.event:
            requests.append(self._event)
        elif notice.references and notice.outcome:
            requests.append(self._outcome)
        return [*requests, self._label] if notice.fraud else requests

    def _event(self, reader: Reader) -> Event:
        event = reader.event(self.notice.event)
        event.references = (*event.references, *reader.names(self.notice.references))
        event.outcome, event.source = self.notice.outcome, self.source
        event.may_differ, event.most_hours_late = True, MOST_HOURS_LATE
        return event

    def _outcome(self, reader: Reader) -> News:
        names = reader.names(self.notice.references)
        return News(names, self.notice.outcome, None, names, self.source)

    def _label(self, reader: Reader) -> News:
        known = self.notice.fraud_time and reader.check_past(self.notice.fraud_time, "created")
        return News(reader.names(self.notice.references), "fraud", known, source=self.source)


async def _take(call: Call, notice: Notice, source: str) -> Any:
    results = await call.site.desk.submit(Delivery(notice, source).requests())
    for result in results:
        if isinstance(result, Exception) and not isinstance(result, NOTHING_TO_DO):
            return problem(result)
    return Taken([result for result in results if not isinstance(result, Exception)])


def _payload(call: Call) -> dict[str, Any]:
    if not isinstance(payload := parsed(call.body), dict):
        raise InputError("a webhook's body is one JSON object.")
    return payload


def _secret(variable: str) -> str:
    if not (secret := os.environ.get(variable, "").strip()):
        raise BadSignature(f"this webhook is off. Start the server with its secret in {variable}.")
    return secret
