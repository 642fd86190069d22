import sys

import pytest
from hypothesis import HealthCheck, settings

import tillwatch
from tillwatch.cli import main
from tillwatch.simulate import simulate

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shop():
    """Simulated orders over a year, so that the model's ledger is only the end of its history."""
    return simulate("orders", 6000, days=365, seed=1)


@pytest.fixture(scope="session")
def past_orders(shop):
    return shop.as_of(shop.events["created_at"][5400])


@pytest.fixture(scope="session")
def new_orders(shop, past_orders):
    return shop.events[len(past_orders) :].drop("chargeback", "chargeback_at")


@pytest.fixture(scope="session")
def shop_model(past_orders):
    return tillwatch.train(past_orders)


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Run `tillwatch ...` in an empty folder. Gives the exit code, the output and the errors."""
    monkeypatch.chdir(tmp_path)

    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["tillwatch", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return (stopped.value.code or 0, *capsys.readouterr())

    return command
