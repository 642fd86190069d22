"""A marketplace's listings. Moderators confirm a seller of stolen goods days after its last."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.random import Generator

from tillwatch.simulate.draws import Mask, around, chance, pick, swap, tokens, weighted
from tillwatch.simulate.period import DAY, Episodes, Period
from tillwatch.simulate.simulation import Domain, Scenario, apportion, mingle

# Each product's category, shop price and weight in three ranges of stock.
_GOODS = pl.DataFrame(
    [
        ("Razor blades", "Health", 32, 1, 9, 3), ("Allergy tablets", "Health", 28, 1, 7, 3),
        ("Electric toothbrush", "Health", 90, 2, 6, 6), ("Face serum", "Beauty", 55, 2, 8, 5),
        ("Perfume", "Beauty", 95, 3, 7, 6), ("Baby formula", "Baby", 38, 1, 8, 2),
        ("Stroller", "Baby", 260, 6, 0.3, 1), ("Cordless drill", "Tools", 170, 4, 9, 6),
        ("Tool battery", "Tools", 110, 2, 7, 6), ("Ladder", "Tools", 120, 4, 0.2, 0.5),
        ("Earbuds", "Electronics", 150, 5, 6, 6), ("Printer ink", "Electronics", 45, 2, 5, 4),
        ("Monitor", "Electronics", 220, 7, 1, 2), ("Laundry pods", "Home", 24, 1, 6, 2),
        ("Stand mixer", "Home", 330, 4, 2, 5), ("Bookcase", "Home", 140, 9, 0.1, 0.3),
        ("Sofa", "Home", 800, 8, 0.1, 0.1), ("Sneakers", "Clothing", 120, 9, 4, 8),
        ("Leggings", "Clothing", 85, 6, 4, 8), ("Building bricks set", "Toys", 75, 7, 4, 9),
        ("Bicycle", "Sport", 480, 8, 1, 2), ("Tent", "Sport", 190, 5, 0.5, 2),
    ],
    schema={"product": pl.String, "category": pl.String, "retail": pl.Float64,
            "household": pl.Float64, "shelf": pl.Float64, "fashionable": pl.Float64},
    orient="row",
)  # fmt: skip
_BRANDS = ("Norvale", "Kestrow", "Ambrel", "Tovik", "Lumeno", "Hallin", "Orvex", "Brisca")
_PLAIN_ENDINGS = ("", "", "", " - good condition", ", barely used", " (moving)", " with box")
_LOUD_ENDINGS = (" NEW!!", " - SEALED", " NIB", ", best price!", " - bulk deal", " brand new")
_HOMELY = (
    "Selling because we no longer need it.", "Works well, a few marks from use.",
    "From a smoke-free home.", "Was a gift and it is not my style.", "Receipt available.",
    "Happy to answer questions.", "See the photos for the condition.", "",
)  # fmt: skip
_PUSHY = (
    "Factory sealed, never opened.", "More available, ask for a bundle price!", "CASH ONLY.",
    "Must go today!!", "Price is firm, no returns.", "Tags still on.", "Can meet anywhere.", "",
)  # fmt: skip
_CAUGHT = 0.8


@dataclass(frozen=True)
class Market:
    rng: Generator
    period: Period


@dataclass(frozen=True)
class Sellers:
    """What is usual for one kind of seller. Each seller strays from it, so the kinds overlap."""

    listings: float
    active_days: float
    account_days: float
    stock: str
    sealed: float  # the share of goods that are new
    markdown: float  # a new item's price, as a share of the shop's
    quantity: float
    pushy: float
    ships: float
    buyer_group: float
    reposts: float

    def __call__(self, market: Market, rows: int) -> pl.DataFrame:
        return self.listed(market.rng, self.spells(market, rows))

    def spells(self, market: Market, rows: int) -> Episodes:
        length = self.active_days * DAY
        return market.period.episodes(market.rng, rows, size=self.listings, length=length)

    def listed(self, rng: Generator, spells: Episodes) -> pl.DataFrame:
        rows = len(spells.time)
        offers = self._offers(rng, spells)
        repost = np.where(chance(rng, rows, self.reposts), spells.firsts(), np.arange(rows))
        sellers = self._sellers(rng, spells)[spells.episode]
        return sellers.hstack(offers[repost]).with_columns(listed_at=spells.time)

    def _sellers(self, rng: Generator, spells: Episodes) -> pl.DataFrame:
        """Profiles as they stood before each seller's listings, so they tell nothing later."""
        count = spells.count
        age = around(rng, count, self.account_days, 1.5).clip(max=4000)
        reviews = rng.poisson(around(rng, count, age**0.6 * self.listings / 20, 0.9))
        sellers = pl.DataFrame(
            {
                "seller_id": "sel_" + tokens(rng, count),
                "account_created": spells.began - age * DAY,
                "seller_reviews": reviews,
                "seller_rating": (5 - around(rng, count, 0.3, 0.8)).clip(1).round(1),
                "reply_minutes": 1 + around(rng, count, 90 / self.buyer_group, 1.2).astype(int),
                "buyer_group_size": 1 + rng.poisson(around(rng, count, self.buyer_group, 0.6)),
            }
        )
        return swap(sellers, reviews == 0, seller_rating=None)

    def _offers(self, rng: Generator, spells: Episodes) -> pl.DataFrame:
        rows = len(spells.time)

        def habit(usual: float) -> Mask:
            own = rng.beta(4 * usual, 4 * (1 - usual), spells.count)
            return chance(rng, rows, own[spells.episode])

        def wording(pushy: tuple[str, ...], plain: tuple[str, ...]) -> pl.Series:
            chosen = pl.Series(habit(self.pushy))
            return pick(rng, rows, pushy).zip_with(chosen, pick(rng, rows, plain))

        goods = _GOODS[weighted(rng, rows, _GOODS[self.stock].to_numpy())]
        sealed, ships = habit(self.sealed), habit(self.ships)
        markdown = around(rng, spells.count, self.markdown, 0.18)[spells.episode]
        price = goods["retail"].to_numpy() * around(rng, rows, markdown, 0.15)
        description = wording(_PUSHY, _HOMELY) + " " + wording(_PUSHY, _HOMELY)
        title = pick(rng, rows, _BRANDS) + " " + goods["product"].str.to_lowercase()
        offers = goods.select(
            "product",
            "category",
            title=title + wording(_LOUD_ENDINGS, _PLAIN_ENDINGS),
            description=description.str.strip_chars().replace("", None),
            price=np.ceil(price * np.where(sealed, 1, 0.6)),
            condition=pick(rng, rows, {"used": 3, "like new": 1}),
            quantity=1 + rng.poisson(around(rng, rows, self.quantity, 1.0) * sealed),
            photos=1 + rng.poisson(np.where(sealed, 1.5, 3)),
            delivery=pl.lit("pickup"),
            shipping_fee=pl.lit(None, pl.Float64),
        )
        return swap(
            swap(offers, sealed, condition="new"),
            ships,
            delivery=pick(rng, rows, ("shipping", "pickup or shipping")),
            shipping_fee=rng.choice([0, 4.99, 7.99, 12.99], rows),
        )


_PRIVATE = Sellers(
    listings=2.5, active_days=30, account_days=500, stock="household", sealed=0.2, markdown=0.7,
    quantity=0.2, pushy=0.15, ships=0.3, buyer_group=1, reposts=0.08,
)  # fmt: skip
_SHOP = replace(
    _PRIVATE, listings=30, active_days=50, stock="fashionable", sealed=0.85, markdown=0.9,
    quantity=2, pushy=0.35, ships=0.85, buyer_group=2,
)  # fmt: skip
_LIQUIDATOR = replace(
    _SHOP, listings=16, active_days=15, account_days=250, stock="shelf", markdown=0.65,
    pushy=0.45, ships=0.6, reposts=0.15,
)  # fmt: skip
_MOVING = replace(_PRIVATE, listings=9, active_days=2, account_days=20, markdown=0.55, pushy=0.3)
_CRUDE_FENCE = replace(
    _LIQUIDATOR, listings=8, active_days=4, account_days=15, sealed=0.92, markdown=0.5,
    pushy=0.65, ships=0.3, buyer_group=2.8, reposts=0.25,
)  # fmt: skip
_CAREFUL_FENCE = replace(
    _CRUDE_FENCE, account_days=120, stock="fashionable", sealed=0.75, markdown=0.62,
    quantity=0.7, pushy=0.3, ships=0.6,
)  # fmt: skip


def stolen_goods(market: Market, rows: int) -> pl.DataFrame:
    """Shoplifted stock, sold fast and cheap. Careful fences buy old accounts and tone it down."""
    rng = market.rng
    spells = _CRUDE_FENCE.spells(market, rows)
    careful = market.period.careful(rng, spells)
    listings = swap(
        _CRUDE_FENCE.listed(rng, spells), careful, **_CAREFUL_FENCE.listed(rng, spells).to_dict()
    )
    # Moderators close the account, and mark all of its listings at once.
    wait = around(rng, spells.count, 5 * DAY, 0.8)[spells.episode]
    caught = pl.Series(chance(rng, spells.count, _CAUGHT)[spells.episode])
    closed_at = pl.col("listed_at").max().over("seller_id") + wait
    return listings.with_columns(confirmed_at=pl.when(caught).then(closed_at))


_SCENARIOS: tuple[Scenario[Market], ...] = (
    Scenario("private_seller", 60, _PRIVATE),
    Scenario("small_shop", 17, _SHOP),
    Scenario("liquidator", 10, _LIQUIDATOR),
    Scenario("moving_house", 7, _MOVING),
    Scenario("stolen_goods", 6, stolen_goods, fraud=True),
)


def _generate(rng: Generator, period: Period, rows: int) -> pl.DataFrame:
    market = Market(rng, period)
    parts = (scenario.rows(market, count) for scenario, count in apportion(rows, _SCENARIOS))
    return mingle(parts, "listed_at")


LISTINGS = Domain(
    _generate,
    roles={
        "listing_id": "id",
        "listed_at": "time",
        "seller_id": "entity",
        "account_created": "date",
        "title": "text",
        "description": "text",
        "category": "category",
        "product": "category",
        "condition": "category",
        "price": "amount",
        "quantity": "quantity",
        "photos": "number",
        "delivery": "category",
        "shipping_fee": "number",
        "seller_reviews": "number",
        "seller_rating": "number",
        "reply_minutes": "number",
        "buyer_group_size": "number",
        "confirmed_fraud": "label",
        "confirmed_at": "label_time",
    },
    rows=40_000,
    days=lambda rows: 180,
)
