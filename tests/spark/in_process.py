"""`Flow` with no JVM, so that many cases take seconds. test_cluster.py has the real one."""

import pickle
from itertools import groupby
from types import SimpleNamespace

import polars as pl


def sent(value):
    return pickle.loads(pickle.dumps(value))


class InProcess:
    def __init__(self, items):
        self._items = items if callable(items) else lambda: iter(sent(items))

    @classmethod
    def of(cls, spark, items, partitions):
        return cls(items)

    def numbers(self, count, partitions):
        return InProcess(list(range(count)))

    def share(self, value):
        return SimpleNamespace(value=sent(value))

    def each(self, step):
        return InProcess(lambda: (result for item in self._items() for result in step(item)))

    def kept(self):
        return InProcess(self.collect())

    def collect(self):
        return [sent(item) for item in self._items()]

    def stream(self):
        return iter(self.collect())

    def shuffled(self, *others, addresses, partitions):
        def arrived():
            # Backwards, as Spark keeps no order but that of the parcels.
            parcels = [parcel for flow in (self, *others) for parcel in flow.collect()][::-1]
            assert all(0 <= parcel.address < addresses for parcel in parcels)
            for address, own in groupby(sorted(parcels, key=lambda p: p[:2]), lambda p: p.address):
                yield address, (_opened(parcel.content) for parcel in own)

        return InProcess(arrived)

    def as_frame(self, schema):
        table = pl.concat(self.collect())
        assert table.schema == schema
        return table


def _opened(content):
    if isinstance(content, Exception):
        raise content
    return content
