"""An ad network's click log. Most clicks never install, and fraudulent ones hardly ever do."""

import numpy as np
import polars as pl
from numpy.random import Generator

from tillwatch.simulate.draws import Ints, Mask, around, chance, popular, swap
from tillwatch.simulate.internet import Internet, dotted
from tillwatch.simulate.period import DAY, HOUR, MINUTE, Episodes, Period
from tillwatch.simulate.simulation import Domain, Scenario, apportion, mingle

_APPS = 60
_PUBLISHERS = 150
_MODELS = 90
_SYSTEMS = ("Android 14", "iOS 18", "Android 13", "iOS 17", "Android 12", "Android 11", "iOS 16",
            "Android 10", "Android 9", "iOS 15")  # fmt: skip
_CLICKS_A_SECOND = 8
_INSTALL_RATE = 0.09


class Network:
    """The apps that advertise and the publishers that show their ads."""

    def __init__(self, rng: Generator, period: Period, rows: int) -> None:
        self.rng = rng
        self.period = period
        self.internet = Internet(rng, rows)
        self.appeal = around(rng, _APPS, 1.0, 0.5)
        # Publishers that buy traffic have real visitors too. Careful fraud sells to other ones.
        self._crooked = rng.permutation(np.arange(1, _PUBLISHERS // 3))[:24].reshape(2, -1)

    def clicks(self, visits: Episodes, interest: float = 1.0) -> pl.DataFrame:
        """Ordinary clicks, by one phone for each episode. `interest` scales the install rate."""
        rng, count, rows = self.rng, visits.count, len(visits.time)
        phones = pl.DataFrame(
            {
                "ip": self.internet.home(count),
                "device_id": self.device_ids(count),
                "device_model": popular(rng, count, _MODELS).astype(np.uint8),
                "os": popular(rng, count, len(_SYSTEMS)).astype(np.uint8),
                "publisher": popular(rng, count, _PUBLISHERS).astype(np.uint8),
            }
        )
        phones = swap(phones, chance(rng, count, 0.15), device_id=None)
        return phones[visits.episode].with_columns(
            click_time=visits.time,
            app=popular(rng, rows, _APPS).astype(np.uint8),
            interest=pl.lit(interest, pl.Float32),
        )

    def visits(self, rows: int) -> Episodes:
        return self.period.episodes(self.rng, rows, size=1.6, length=4 * MINUTE)

    def device_ids(self, size: int) -> Ints:
        return self.rng.integers(10**11, 10**12, size)

    def crooked(self, careful: Ints) -> Ints:
        """A publisher for each fraudster, from the crude (0) or the careful (1) market."""
        return self._crooked[careful, self.rng.integers(self._crooked.shape[1], size=len(careful))]


def regular(network: Network, rows: int) -> pl.DataFrame:
    return network.clicks(network.visits(rows))


def mobile_carrier(network: Network, rows: int) -> pl.DataFrame:
    visits = network.visits(rows)
    gateways = network.internet.carrier(visits.count)
    # A phone on the move changes gateway between clicks.
    moved = chance(network.rng, rows, 0.3)
    ip = np.where(moved, network.internet.carrier(rows), gateways[visits.episode])
    return network.clicks(visits).with_columns(ip=ip)


def office(network: Network, rows: int) -> pl.DataFrame:
    """Many phones behind one IP, which is often a company's proxy in a data centre."""
    visits = network.visits(rows)
    proxies = network.internet.data_centre(3 + rows // 400)
    return network.clicks(visits).with_columns(
        ip=network.rng.choice(proxies, visits.count)[visits.episode]
    )


def keen_player(network: Network, rows: int) -> pl.DataFrame:
    """A real person who taps ad after ad for a game's rewards."""
    visits = network.period.episodes(network.rng, rows, size=10, length=2 * MINUTE)
    return network.clicks(visits, interest=0.4)


def app_launch(network: Network, rows: int) -> pl.DataFrame:
    """A rush of real people on one app, from one publisher."""
    rushes = network.period.episodes(network.rng, rows, size=600, length=3 * MINUTE)
    people = network.clicks(Episodes(rushes.time, np.arange(rows), rushes.time), interest=1.4)
    return people.with_columns(network.clicks(rushes)[rushes.firsts()].select("app", "publisher"))


def click_farm(network: Network, rows: int) -> pl.DataFrame:
    """Racks of old phones click for hours. Careful farms reset their ids and rent home IPs."""
    rng = network.rng
    length = min(3 * HOUR, network.period.seconds / 4)
    shifts = network.period.episodes(rng, rows, size=1500, length=length, rhythm=0.3)
    careful = network.period.careful(rng, shifts)
    rack = 24
    phone = shifts.episode * rack + rng.integers(rack, size=rows)
    # A few installs are faked, to keep the publisher's figures believable.
    clicks = network.clicks(Episodes(shifts.time, phone, shifts.began.repeat(rack)), interest=0.04)
    old = rng.integers(len(_SYSTEMS) // 2, len(_SYSTEMS), shifts.count * rack, np.uint8)
    clicks = swap(clicks, ~careful & (phone % 2 == 0), os=old[phone])
    routers = network.internet.home(shifts.count * 3)
    clicks = clicks.with_columns(ip=routers[phone // 8])
    return _sell(network, clicks, shifts, careful)


def click_burst(network: Network, rows: int) -> pl.DataFrame:
    """A script or an infected phone fires dozens of clicks within seconds."""
    rng = network.rng
    bursts = network.period.episodes(rng, rows, size=25, length=6, rhythm=0.5)
    careful = network.period.careful(rng, bursts)
    clicks = network.clicks(bursts, interest=0.01)
    hosted = chance(rng, bursts.count, 0.4)[bursts.episode]
    servers = network.internet.data_centre(bursts.count)[bursts.episode]
    return _sell(network, swap(clicks, hosted, ip=servers), bursts, careful)


def _sell(network: Network, clicks: pl.DataFrame, runs: Episodes, careful: Mask) -> pl.DataFrame:
    """Send many runs through a crooked publisher, and hide the careful ones' phones and IPs."""
    rng, rows = network.rng, clicks.height
    publisher = network.crooked(careful.astype(np.int64))[runs.firsts()].astype(np.uint8)
    clicks = swap(clicks, chance(rng, runs.count, 0.45)[runs.episode], publisher=publisher)
    reset = careful & chance(rng, rows, 0.6) & clicks["device_id"].is_not_null().to_numpy()
    clicks = swap(clicks, reset, device_id=network.device_ids(rows))
    clicks = swap(clicks, careful & chance(rng, rows, 0.6), ip=network.internet.home(rows))
    return swap(clicks, careful & chance(rng, rows, 0.25), ip=network.internet.carrier(rows))


_SCENARIOS = (
    Scenario("regular", 36, regular),
    Scenario("mobile_carrier", 18, mobile_carrier),
    Scenario("office", 5, office),
    Scenario("keen_player", 7, keen_player),
    Scenario("app_launch", 4, app_launch),
    Scenario("click_farm", 19, click_farm, fraud=True),
    Scenario("click_burst", 11, click_burst, fraud=True),
)


def _generate(rng: Generator, period: Period, rows: int) -> pl.DataFrame:
    network = Network(rng, period, rows)
    parts = (scenario.rows(network, count) for scenario, count in apportion(rows, _SCENARIOS))
    clicks = mingle(parts, "click_time")
    keenness = clicks["interest"].to_numpy() * network.appeal[clicks["app"].to_numpy()]
    installs = np.flatnonzero(chance(rng, rows, _INSTALL_RATE * keenness))
    installed_at = np.full(rows, np.nan)
    wait = around(rng, len(installs), MINUTE, 1.1).clip(3, DAY)
    installed_at[installs] = clicks["click_time"].to_numpy()[installs] + wait
    return clicks.with_columns(
        ip=dotted(clicks["ip"]),
        device_model=_names(rng, "model", _MODELS).gather(clicks["device_model"]),
        os=pl.Series(_SYSTEMS).gather(clicks["os"]),
        app=_names(rng, "app", _APPS).gather(clicks["app"]),
        publisher=_names(rng, "pub", _PUBLISHERS).gather(clicks["publisher"]),
        installed_at=pl.Series(installed_at, nan_to_null=True),
    )


def _names(rng: Generator, prefix: str, count: int) -> pl.Series:
    return pl.Series([f"{prefix}_{100 + number}" for number in rng.permutation(count)])


CLICKS = Domain(
    _generate,
    roles={
        "click_id": "id",
        "click_time": "time",
        "ip": "ip",
        "device_id": "entity",
        "device_model": "category",
        "os": "category",
        "app": "category",
        "publisher": "entity",
        "installed": "label",
        "installed_at": "label_time",
    },
    rows=300_000,
    days=lambda rows: min(max(rows / _CLICKS_A_SECOND, 15 * MINUTE) / DAY, 7),
    fraud_value=0,
)
