"""Honest customers, most of whom share a trait with some kind of fraud."""

import numpy as np
import polars as pl

from tillwatch.simulate.draws import chance, pick, popular, swap, tokens
from tillwatch.simulate.period import DAY, MINUTE, Episodes
from tillwatch.simulate.shop import DELIVERY, Shop
from tillwatch.simulate.simulation import Scenario


def regular(shop: Shop, rows: int) -> pl.DataFrame:
    return shop.orders(shop.regulars(rows))


def family(shop: Shop, rows: int) -> pl.DataFrame:
    """Up to three accounts on one card, address and connection, and often one device."""
    homes = shop.period.episodes(shop.rng, rows, size=6, length=40 * DAY)
    members, member = np.unique(
        homes.episode * 3 + shop.rng.integers(3, size=rows), return_inverse=True
    )
    orders = shop.orders(Episodes(homes.time, member, homes.began[members // 3]))
    head = orders[homes.firsts()]
    shared = ("card", "billing_name", "billing_country", "shipping_address", "shipping_country")
    given = shop.neighbours(head)["shipping_name"].str.extract(r"^(\S+)")
    given = given.gather(np.unique(member, return_index=True)[1][member])
    orders = orders.with_columns(
        *head.select(*shared, "ip"),
        shipping_name=given + head["billing_name"].str.extract(r"( \S+)$"),
    )
    return swap(orders, chance(shop.rng, rows, 0.4), device_id=head["device_id"])


def office(shop: Shop, rows: int) -> pl.DataFrame:
    """Colleagues behind one IP, some of whom have parcels sent to work."""
    staff = shop.regulars(rows)
    offices = shop.strangers(2 + rows // 80)
    work = offices[popular(shop.rng, staff.count, offices.height)[staff.episode]]
    orders = shop.orders(staff).with_columns(work["ip"])
    local = (orders["shipping_country"] == work["shipping_country"]).to_numpy()
    return swap(orders, local, shipping_address=work["shipping_address"])


def mobile_carrier(shop: Shop, rows: int) -> pl.DataFrame:
    return regular(shop, rows).with_columns(ip=shop.internet.carrier(rows))


def vpn_user(shop: Shop, rows: int) -> pl.DataFrame:
    return regular(shop, rows).with_columns(ip=shop.internet.data_centre(rows))


def opaque_email(shop: Shop, rows: int) -> pl.DataFrame:
    customers = shop.regulars(rows)
    handles = tokens(shop.rng, customers.count, 9).gather(customers.episode)
    return shop.orders(customers).with_columns(handle=handles)


def gift_buyer(shop: Shop, rows: int) -> pl.DataFrame:
    """Dearer goods, sent to another name and sometimes another country."""
    orders = regular(shop, rows)
    gifts = pick(shop.rng, rows, ("Gift card", "Perfume", "Headphones", "Smart watch"))
    orders = swap(orders, chance(shop.rng, rows, 0.3), product=gifts)
    return orders.with_columns(shop.neighbours(orders, abroad=0.25).select(DELIVERY))


def flash_sale(shop: Shop, rows: int) -> pl.DataFrame:
    """A rush of mostly new customers for one product, about every six weeks."""
    rng, seconds = shop.rng, shop.period.seconds
    count = max(1, round(seconds / (42 * DAY)))
    opens = (np.arange(count) + rng.uniform(0.2, 0.8, count)) / count * seconds
    sale = rng.integers(count, size=rows)
    time = (opens[sale] + rng.exponential(40 * MINUTE, rows)) % seconds
    return shop.orders(Episodes(time, np.arange(rows), time), guests=0.35, new=0.7).with_columns(
        product=pick(rng, count, ("Phone case", "Backpack", "Headphones")).gather(sale),
        discount_code=pl.lit("FLASH40"),
    )


def payment_retry(shop: Shop, rows: int) -> pl.DataFrame:
    """The bank refuses, so the customer tries again within minutes, often with another card."""
    attempts = shop.period.episodes(shop.rng, rows, size=3, length=3 * MINUTE)
    orders = shop.orders(attempts)[attempts.firsts()].with_columns(created_at=attempts.time)
    orders = swap(orders, chance(shop.rng, rows, 0.4), card=shop.cards(shop.countries(orders)))
    last = pl.col("created_at") == pl.col("created_at").max().over(pl.Series(attempts.episode))
    return orders.with_columns(paid=last & pl.col("paid"))


def download_buyer(shop: Shop, rows: int) -> pl.DataFrame:
    """Nothing will be posted, so the customer mashes the address that the form insists on."""
    orders = regular(shop, rows)
    return orders.with_columns(
        product=pick(shop.rng, rows, ("E-book", "Gift card")),
        shipping_address=shop.mashed_addresses(orders["shipping_address"]),
    )


HONEST = (
    Scenario("regular", 47.5, regular),
    Scenario("family", 7, family),
    Scenario("office", 4, office),
    Scenario("mobile_carrier", 15, mobile_carrier),
    Scenario("vpn_user", 4, vpn_user),
    Scenario("opaque_email", 4, opaque_email),
    Scenario("gift_buyer", 7, gift_buyer),
    Scenario("flash_sale", 3, flash_sale),
    Scenario("payment_retry", 3, payment_retry),
    Scenario("download_buyer", 1, download_buyer),
)
