from datetime import datetime, timedelta

import polars as pl
import pytest

from tillwatch.errors import InputError
from tillwatch.ingest import read_events
from tillwatch.spec import Spec


@pytest.fixture
def read():
    """`read_events`, with the spec as TOML text."""

    def read(sources, spec="", purpose="features", **options):
        spec = Spec.from_toml(spec) if isinstance(spec, str) else spec
        return read_events(sources, spec, secret=bytes(range(16)), purpose=purpose, **options)

    return read


@pytest.fixture
def refusal(read):
    """The message with which a reading stops."""

    def refusal(*arguments, **options):
        with pytest.raises(InputError) as error:
            read(*arguments, **options)
        return str(error.value)

    return refusal


@pytest.fixture
def save(tmp_path, monkeypatch):
    """Write text, bytes or a frame to a file in the working folder, and give its name."""
    monkeypatch.chdir(tmp_path)

    def save(content, name="orders.csv"):
        if isinstance(content, pl.DataFrame):
            content = content.write_csv()
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return save


@pytest.fixture
def orders():
    """Sixty clean orders over a month, six of them fraud."""
    rows = range(60)
    return pl.DataFrame(
        {
            "order_id": [f"{9007199254740993000 + n}" for n in rows],
            "created_at": [
                datetime(2026, 1, 2, 9, 5, 7) + timedelta(minutes=701 * n) for n in rows
            ],
            "total": [round(4.25 + 61.3 * (n * 7 % 60), 2) for n in rows],
            "customer_id": [f"{n % 17:05}" for n in rows],
            "name": [("Zoë Ng", "Lee, Ann", 'Bo "B" Ray')[n % 3] for n in rows],
            "country": [("NA", "DE", "US", "US")[n % 4] for n in rows],
            "chargeback": [int(n % 10 == 3) for n in rows],
        }
    )
