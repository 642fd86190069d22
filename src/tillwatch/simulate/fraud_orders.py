"""Fraudulent orders. Each is an ordinary order with a few traits, none of them always present."""

from dataclasses import replace

import numpy as np
import polars as pl

from tillwatch.simulate.draws import Mask, chance, digits, pick, swap, tokens
from tillwatch.simulate.people import DISPOSABLE_DOMAINS
from tillwatch.simulate.period import DAY, HOUR, MINUTE, Episodes, Period
from tillwatch.simulate.shop import CHEAPEST, DELIVERY, Shop
from tillwatch.simulate.simulation import Scenario

_RESALE = ("Smartphone", "Laptop", "Game console", "Headphones", "Smart watch", "Gift card")
_QUIET_RESALE = ("Perfume", "Running shoes", "Winter jacket", "Espresso machine", "Gift card")
_STOREFRONT = ("Board game", "Desk lamp", "Backpack")


def card_testing(shop: Shop, rows: int) -> pl.DataFrame:
    """A script tries cards of one issuer on cheap goods. Careful ones repeat no IP or device."""
    rng = shop.rng
    attacks = shop.period.episodes(rng, rows, size=40, length=15 * MINUTE, rhythm=0.2)
    careful = shop.period.careful(rng, attacks)
    orders = _false_identities(shop, attacks, careful, guests=0.7)
    script = orders[attacks.firsts()]
    orders = swap(orders, ~careful, ip=script["ip"], device_id=script["device_id"])
    same_issuer = script["card"].str.head(12) + digits(rng, rows, 4)
    orders = swap(orders, chance(rng, rows, 0.75), card=same_issuer)
    orders = swap(orders, chance(rng, rows, 0.85), product=pick(rng, rows, CHEAPEST), quantity=1)
    return orders.with_columns(paid=chance(rng, rows, 0.2))


def stolen_card(shop: Shop, rows: int) -> pl.DataFrame:
    """A ring buys goods to resell with several people's cards, and ships them to its drop."""
    rng = shop.rng
    rings = shop.period.episodes(rng, rows, size=6, length=4 * DAY, rhythm=0.6)
    careful = shop.period.careful(rng, rings)
    first = rings.firsts()
    orders = _false_identities(shop, rings, careful, guests=0.3)
    # A card that works is used again, under the same identity.
    again = np.where(chance(rng, rows, 0.3), first, np.arange(rows))
    orders = orders[again].with_columns(created_at=rings.time)
    orders = _work_as_a_ring(shop, orders, rings, careful)
    return orders.with_columns(paid=chance(rng, rows, 0.85))


def account_takeover(shop: Shop, rows: int) -> pl.DataFrame:
    """A real customer's account and saved card, used from elsewhere."""
    rng = shop.rng
    break_ins = shop.period.episodes(rng, rows, size=2, length=3 * HOUR, rhythm=0.6)
    careful = shop.period.careful(rng, break_ins)
    seen = shop.accounts["created_at"].to_numpy()
    lately = np.searchsorted(seen, break_ins.began - 60 * DAY)
    victim = rng.uniform(lately, np.searchsorted(seen, break_ins.began)).astype(np.int64)
    victims = shop.accounts[victim.clip(max=len(seen) - 1)[break_ins.episode]]
    intruder = shop.orders(break_ins)
    orders = victims.with_columns(
        *intruder.select("product", "quantity", "discount_code", "paid", "ip", "device_id"),
        # A break-in that comes before any customer has been seen waits for its victim's account.
        created_at=pl.max_horizontal(intruder["created_at"], "account_created"),
    )
    return _work_as_a_ring(shop, orders, break_ins, careful)


def discount_abuse(shop: Shop, rows: int) -> pl.DataFrame:
    """One person opens account after account for the welcome code, disguising the address."""
    rng = shop.rng
    sprees = shop.period.episodes(rng, rows, size=9, length=2 * DAY)
    careful = shop.period.careful(rng, sprees)
    orders = _false_identities(shop, sprees, careful, guests=0.0)
    abuser = orders[sprees.firsts()]
    orders = orders.with_columns(
        abuser.select("billing_country", "shipping_country", "shipping_address")
    )
    orders = orders.with_columns(shop.neighbours(orders).select("billing_name", "shipping_name"))
    for key in ("card", "device_id", "ip"):
        orders = swap(orders, _habit(shop, careful, 0.7, 0.3), **{key: abuser[key]})
    disguised = shop.mashed_addresses(orders["shipping_address"])
    orders = swap(orders, _habit(shop, careful, 0.8, 0.4), shipping_address=disguised)
    return swap(orders, chance(rng, rows, 0.9), discount_code="WELCOME25")


def triangulation(shop: Shop, rows: int) -> pl.DataFrame:
    """A fake storefront sells a few goods in bulk, and buys them here with stolen cards.

    Each order has an aged account and keys of its own, so none of the older signs shows.
    """
    rng, begins = shop.rng, shop.period.new_fraud or 0
    rest = replace(shop.period, seconds=shop.period.seconds - begins)
    time = begins + rest.episodes(rng, rows, size=1, length=HOUR).time
    orders = shop.orders(Episodes(time, np.arange(rows), time), guests=0.0, new=0.0)
    orders = swap(orders, chance(rng, rows, 0.9), product=pick(rng, rows, _STOREFRONT))
    orders = swap(orders, chance(rng, rows, 0.9), quantity=rng.integers(3, 6, rows))
    return swap(orders, chance(rng, rows, 0.7), discount_code="NEWSLETTER10")


def new_fraud(period: Period) -> tuple[Scenario[Shop], ...]:
    """Once it has begun, about four orders in a hundred: as many as all the older kinds."""
    if period.new_fraud is None:
        return ()
    share = 4 * (1 - period.new_fraud / period.seconds)
    return (Scenario("triangulation", share, triangulation, fraud=True),)


def _false_identities(shop: Shop, gangs: Episodes, careful: Mask, guests: float) -> pl.DataFrame:
    """A new identity for every order. Careful gangs buy aged accounts and plausible mailboxes."""
    rng, rows = shop.rng, len(gangs.time)
    orders = shop.orders(Episodes(gangs.time, np.arange(rows), gangs.time), guests=guests, new=1.0)
    aged = orders["account_created"] - rng.exponential(90 * DAY, rows)
    orders = swap(orders, _habit(shop, careful, 0.05, 0.4), account_created=aged)
    other_handle = shop.strangers(rows)["handle"]
    orders = swap(orders, _habit(shop, careful, 0.5, 0.25), handle=other_handle)
    orders = swap(orders, _habit(shop, careful, 0.3, 0.05), handle=tokens(rng, rows, 9))
    orders = swap(
        orders, _habit(shop, careful, 0.2, 0.03), domain=pick(rng, rows, DISPOSABLE_DOMAINS)
    )
    orders = swap(orders, chance(rng, rows, 0.15), ip=shop.internet.carrier(rows))
    return swap(orders, _habit(shop, careful, 0.4, 0.05), ip=shop.internet.data_centre(rows))


def _work_as_a_ring(
    shop: Shop, orders: pl.DataFrame, rings: Episodes, careful: Mask
) -> pl.DataFrame:
    """Choose goods to resell, and often the ring's own drop, device and connection."""
    rng, rows = shop.rng, orders.height
    ring = shop.neighbours(orders, abroad=0.4)[rings.firsts()]
    orders = swap(orders, _habit(shop, careful, 0.85, 0.65), **ring.select(DELIVERY).to_dict())
    orders = swap(orders, _habit(shop, careful, 0.0, 0.5), shipping_name=orders["billing_name"])
    orders = swap(orders, _habit(shop, careful, 0.7, 0.25), device_id=ring["device_id"])
    orders = swap(orders, _habit(shop, careful, 0.4, 0.15), ip=ring["ip"])
    orders = swap(orders, _habit(shop, careful, 0.7, 0.15), product=pick(rng, rows, _RESALE))
    return swap(orders, _habit(shop, careful, 0.0, 0.6), product=pick(rng, rows, _QUIET_RESALE))


def _habit(shop: Shop, careful: Mask, if_crude: float, if_careful: float) -> Mask:
    """The orders that show a trait, which crude and careful fraudsters have at different rates."""
    return chance(shop.rng, len(careful), np.where(careful, if_careful, if_crude))


FRAUD = (
    Scenario("card_testing", 1.5, card_testing, fraud=True),
    Scenario("stolen_card", 1.5, stolen_card, fraud=True),
    Scenario("account_takeover", 0.6, account_takeover, fraud=True),
    Scenario("discount_abuse", 0.9, discount_abuse, fraud=True),
)
