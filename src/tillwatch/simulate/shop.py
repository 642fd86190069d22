"""The shop that orders are placed in, and the ordinary order that every scenario starts from."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.random import Generator

from tillwatch.simulate.countries import COUNTRIES
from tillwatch.simulate.draws import (
    Ints,
    around,
    chance,
    digits,
    mashed,
    pick,
    popular,
    swap,
    tokens,
    weighted,
)
from tillwatch.simulate.internet import Internet
from tillwatch.simulate.people import draw_countries, people
from tillwatch.simulate.period import DAY, MINUTE, Episodes, Period

# Product: price, and how often customers choose it.
CATALOGUE = {
    "Sticker pack": (2.5, 3), "E-book": (4.99, 4), "Phone case": (14.9, 8),
    "USB-C cable": (9.5, 8), "Coffee beans": (17, 9), "T-shirt": (22, 10),
    "Water bottle": (26, 6), "Board game": (39, 6), "Desk lamp": (44, 5),
    "Gift card": (50, 4), "Backpack": (69, 6), "Perfume": (85, 4),
    "Running shoes": (110, 6), "Winter jacket": (149, 4), "Headphones": (179, 4),
    "Smart watch": (249, 3), "Espresso machine": (329, 2), "Game console": (449, 2),
    "Smartphone": (699, 1.5), "Laptop": (1099, 0.7),
}  # fmt: skip
DISCOUNTS = {"WELCOME25": 0.25, "NEWSLETTER10": 0.1, "FLASH40": 0.4}
CHEAPEST = ("Sticker pack", "E-book", "USB-C cable")
DELIVERY = ("shipping_name", "shipping_address", "shipping_country")

_BINS_PER_COUNTRY_AT_LEAST = 8


@dataclass
class Shop:
    rng: Generator
    period: Period
    rows: int
    # Honest orders by account holders, in time order: the accounts that can be taken over.
    accounts: pl.DataFrame = field(default_factory=pl.DataFrame)

    def __post_init__(self) -> None:
        self.internet = Internet(self.rng, self.rows)
        # A larger shop meets more issuers, which keeps two cards from often sharing one mask.
        issuers = _BINS_PER_COUNTRY_AT_LEAST + self.rows // 500
        self._bins = self.rng.integers(400_000, 560_000, (len(COUNTRIES), issuers))

    def regulars(self, rows: int) -> Episodes:
        return self.period.episodes(self.rng, rows, size=2.4, length=50 * DAY)

    def orders(
        self, customers: Episodes, *, guests: float = 0.2, new: float = 0.55
    ) -> pl.DataFrame:
        """Ordinary orders, by one customer for each episode.

        `guests` have no account; a `new` share of the others open theirs for their first order.
        """
        rng, count, rows = self.rng, customers.count, len(customers.time)
        age = np.where(
            chance(rng, count, new),
            around(rng, count, 6 * MINUTE, 1.0),
            around(rng, count, 150 * DAY, 1.3).clip(max=3000 * DAY),
        )
        accounts = self.strangers(count).with_columns(
            customer_id="cus_" + tokens(rng, count), account_created=customers.began - age
        )
        accounts = swap(
            accounts, chance(rng, count, guests), customer_id=None, account_created=None
        )
        accounts = swap(accounts, chance(rng, count, 0.08), device_id=None)
        orders = accounts[customers.episode].with_columns(
            created_at=customers.time,
            product=pick(rng, rows, {name: weight for name, (_, weight) in CATALOGUE.items()}),
            quantity=1 + weighted(rng, rows, [80, 13, 4, 2, 1]),
            discount_code=pl.lit(None, pl.String),
            paid=chance(rng, rows, 0.96),
        )
        first = customers.time == customers.began[customers.episode]
        orders = swap(orders, chance(rng, rows, 0.08), discount_code="NEWSLETTER10")
        orders = swap(orders, first & chance(rng, rows, 0.2), discount_code="WELCOME25")
        orders = swap(orders, chance(rng, rows, 0.25), ip=self.internet.home(rows))
        orders = swap(orders, chance(rng, rows, 0.15), device_id=tokens(rng, rows))
        return swap(orders, chance(rng, rows, 0.07), card=self.cards(self.countries(orders)))

    def strangers(self, size: int, countries: Ints | None = None) -> pl.DataFrame:
        """People who are new to the shop, each with a card, a device and a connection."""
        countries = draw_countries(self.rng, size) if countries is None else countries
        return people(self.rng, countries).select(
            "handle",
            "domain",
            billing_name="name",
            billing_country="country",
            shipping_name="name",
            shipping_address="address",
            shipping_country="country",
            card=self.cards(countries),
            ip=self.internet.home(size),
            device_id=tokens(self.rng, size),
        )

    def neighbours(self, orders: pl.DataFrame, abroad: float = 0.0) -> pl.DataFrame:
        """For each order a stranger, from the buyer's country unless `abroad`."""
        size = orders.height
        away = chance(self.rng, size, abroad)
        return self.strangers(
            size, np.where(away, draw_countries(self.rng, size), self.countries(orders))
        )

    def cards(self, countries: Ints) -> pl.Series:
        size = len(countries)
        bins = self._bins[countries, popular(self.rng, size, self._bins.shape[1], skew=1.5)]
        return pl.Series(bins).cast(pl.String) + "******" + digits(self.rng, size, 4)

    def mashed_addresses(self, real: pl.Series) -> pl.Series:
        """Keyboard mash, as the whole address or ahead of a real ending."""
        rng, size = self.rng, len(real)
        ending = real.str.replace("^[^,]*", "").zip_with(
            pl.Series(chance(rng, size, 0.6)), " " + mashed(rng, size)
        )
        return pick(rng, size, ("", "", "1 ", "12 ", "123 ")) + mashed(rng, size) + ending

    @staticmethod
    def countries(orders: pl.DataFrame) -> Ints:
        numbers = {country.code: number for number, country in enumerate(COUNTRIES)}
        return orders["billing_country"].replace_strict(numbers, return_dtype=pl.Int64).to_numpy()
