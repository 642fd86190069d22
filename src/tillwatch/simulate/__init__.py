"""Simulated businesses for demos, tests and benchmarks. Call every figure from them simulated."""

import numpy as np

from tillwatch.errors import InputError
from tillwatch.simulate.clicks import CLICKS
from tillwatch.simulate.listings import LISTINGS
from tillwatch.simulate.orders import ORDERS
from tillwatch.simulate.period import DAY, Period
from tillwatch.simulate.simulation import Domain, Simulation

__all__ = ["DOMAINS", "Domain", "Simulation", "simulate"]

DOMAINS: dict[str, Domain] = {"orders": ORDERS, "clicks": CLICKS, "listings": LISTINGS}

MIN_ROWS = 200  # the rarest scenario still gets a row
MAX_ROWS = 50_000_000  # a simulation is held in memory
MAX_DAYS = 3650


def simulate(
    domain: str,
    rows: int | None = None,
    *,
    days: float | None = None,
    seed: int = 0,
    drift: bool = True,
    new_fraud: float | None = None,
) -> Simulation:
    """Simulate exactly `rows` events over `days`. The same arguments give the same events.

    With `drift`, fraudsters move from crude tactics to careful ones as the period goes on.
    Among orders, a kind of fraud that was never seen before begins on the day `new_fraud`.
    """
    if domain not in DOMAINS:
        raise InputError(f"There is no simulation of {domain!r}. Choose {', '.join(DOMAINS)}.")
    business = DOMAINS[domain]
    rows = business.rows if rows is None else rows
    if not MIN_ROWS <= rows <= MAX_ROWS:
        raise InputError(f"Cannot simulate {rows:,} rows. Ask for {MIN_ROWS} to {MAX_ROWS:,}.")
    days = business.days(rows) if days is None else days
    if not 0 < days <= MAX_DAYS:
        raise InputError(f"Cannot simulate {days} days. Ask for more than 0, up to {MAX_DAYS:,}.")
    if seed < 0:
        raise InputError(f"The seed is {seed}. Choose 0 or more.")
    if new_fraud is not None and not (business is ORDERS and 0 <= new_fraud < days):
        raise InputError(f"A new fraud can begin only among orders, from day 0 to day {days:g}.")
    period = Period(days * DAY, drift, None if new_fraud is None else new_fraud * DAY)
    return business.run(np.random.default_rng(seed), period, rows)
