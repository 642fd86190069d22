"""The wall's clock, in the store's unit: microseconds since 1970."""

import time

from tillwatch.ingest.times import DAY

HOUR = DAY // 24


def now() -> int:
    return time.time_ns() // 1000
