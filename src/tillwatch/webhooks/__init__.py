"""Stripe's and Shopify's webhooks as events, outcomes and labels; and the outbox of our own."""

from tillwatch.webhooks import shopify, stripe
from tillwatch.webhooks.notices import Notice
from tillwatch.webhooks.signatures import BadSignature

__all__ = ["BadSignature", "Notice", "shopify", "stripe"]
