"""Python objects moving through Spark: the only module that plans stages and shuffles.

A row of Spark's is one parcel of many thousand events. So the JVM sorts and moves a few large
byte strings, and converts nothing event by event.
"""

import gc
import pickle
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import groupby
from operator import itemgetter
from typing import Any, Generic, NamedTuple, Protocol, TypeVar
from zipimport import zipimporter

import polars as pl
import pyarrow as pa  # type: ignore[import-untyped]
from pyspark import StorageLevel
from pyspark.sql import DataFrame, SparkSession, functions
from pyspark.sql.pandas.types import from_arrow_schema

from tillwatch.errors import InputError
from tillwatch.jit import WORKER

Item = TypeVar("Item", covariant=True)
Other = TypeVar("Other")
Batches = Iterator[pa.RecordBatch]

PARCELS = pa.schema({"address": pa.int64(), "order": pa.int64(), "content": pa.binary()})
BATCH_BYTES = 4 << 20
# PySpark checks the version of pandas, which none of this uses.
PANDAS_WARNING = "PySpark does not yet fully support pandas"


class Parcel(NamedTuple):
    """Parcels with one address arrive together, in their order."""

    address: int
    order: int
    content: Any


class Shared(Protocol[Item]):
    """A large value that each executor fetches once."""

    @property
    def value(self) -> Item: ...


@dataclass(frozen=True)
class Flow(Generic[Item]):
    """Steps between two shuffles are composed, so that one Python process runs them all."""

    frame: DataFrame
    read: Callable[[Batches], Iterator[Item]]

    @staticmethod
    def of(spark: SparkSession, items: Sequence[Other], partitions: int) -> "Flow[Other]":
        parcels = (Parcel(number, 0, item) for number, item in enumerate(items))
        frame = spark.createDataFrame(pa.Table.from_batches(_packed(parcels)))
        return Flow(_in_order(frame, len(items), partitions), _contents)

    def numbers(self, count: int, partitions: int) -> "Flow[int]":
        return Flow(self.frame.sparkSession.range(0, count, 1, min(count, partitions)), _numbers)

    def share(self, value: Other) -> Shared[Other]:
        return self.frame.sparkSession.sparkContext.broadcast(value)

    def each(self, step: Callable[[Item], Iterable[Other]]) -> "Flow[Other]":
        return Flow(self.frame, partial(_each, self.read, step))

    def kept(self) -> "Flow[Item]":
        """Worked out once, and held on the executors' disks until nothing refers to it."""
        spark, frame = self.frame.sparkSession, self._unaddressed()
        # Spark drops an RDD's blocks when it is collected as garbage, but never a DataFrame's.
        on_disk = spark.sparkContext._getJavaStorageLevel(StorageLevel.DISK_ONLY)
        rows = frame._jdf.javaRDD().persist(on_disk)
        held = spark._jsparkSession.createDataFrame(rows, frame._jdf.schema())
        return Flow(DataFrame(held, spark), _contents)

    def shuffled(
        self: "Flow[Parcel]", *others: "Flow[Parcel]", addresses: int, partitions: int
    ) -> "Flow[tuple[int, Iterator[Any]]]":
        """Each address with its parcels' contents, which must be read before the next."""
        frame = self._addressed()
        for other in others:
            frame = frame.union(other._addressed())
        return Flow(_in_order(frame, addresses, partitions), _by_address)

    def collect(self) -> list[Item]:
        return [_loaded(row.content) for row in self._unaddressed().collect()]

    def stream(self) -> Iterator[Item]:
        """In order, with one partition at a time on the driver."""
        held = self.kept().frame
        # All at once, or the partitions would be worked out one after another.
        held.write.format("noop").mode("overwrite").save()
        for row in held.toLocalIterator():
            yield _loaded(row.content)

    def as_frame(self: "Flow[pl.DataFrame]", schema: pl.Schema) -> DataFrame:
        arrow = schema.to_frame().to_arrow(compat_level=pl.CompatLevel.oldest()).schema
        plain = pa.schema(
            field.with_type(pa.string()) if field.type == pa.large_string() else field
            for field in arrow
        )
        return self._mapped(partial(_as_arrow, self.read, plain), plain)

    def _unaddressed(self) -> DataFrame:
        return self._mapped(partial(_or_refusal, self.read), PARCELS)

    def _addressed(self: "Flow[Parcel]") -> DataFrame:
        return self._mapped(partial(_pack, self.read), PARCELS)

    def _mapped(self, work: Callable[[Batches], Batches], schema: pa.Schema) -> DataFrame:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", PANDAS_WARNING)
            task = partial(_as_a_task, work)
            return self.frame.mapInArrow(task, from_arrow_schema(schema))


def _in_order(parcels: DataFrame, addresses: int, partitions: int) -> DataFrame:
    partitions = max(1, min(partitions, addresses))
    place = functions.expr(f"CAST(address * {partitions} DIV {addresses} AS INT)")
    return parcels.repartitionById(partitions, place).sortWithinPartitions("address", "order")


def _each(
    read: Callable[[Batches], Iterator[Any]], step: Callable[[Any], Iterable[Any]], batches: Batches
) -> Iterator[Any]:
    for item in read(batches):
        yield from step(item)


def _as_a_task(work: Callable[[Batches], Batches], batches: Batches) -> Batches:
    # Spark gives each task one core, and a worker hands nothing to other threads.
    threading.current_thread().name = WORKER
    yield from work(batches)
    _lighten_tasks()


@cache
def _lighten_tasks() -> None:
    """Or PySpark walks every object and rereads its archives after each task, for 0.2 s."""
    gc.collect()
    gc.freeze()
    for path, finder in list(sys.path_importer_cache.items()):
        if isinstance(finder, zipimporter):
            del sys.path_importer_cache[path]


def _numbers(batches: Batches) -> Iterator[int]:
    for batch in batches:
        yield from batch["id"].to_pylist()


def _or_refusal(read: Callable[[Batches], Iterator[Any]], batches: Batches) -> Batches:
    """A user's mistake travels to the driver as a value, or Spark would retry it and log it."""
    try:
        yield from _packed(Parcel(0, 0, item) for item in read(batches))
    except InputError as error:
        yield from _packed([Parcel(0, 0, error)])


def _pack(read: Callable[[Batches], Iterator[Parcel]], batches: Batches) -> Batches:
    return _packed(read(batches))


def _dumped(item: object) -> bytes:
    """Packed here, since the JVM copies each byte several times before it packs any."""
    plain = pickle.dumps(item, 5)
    return b"".join([len(plain).to_bytes(8), pa.compress(plain, "lz4")])


def _loaded(content: Any) -> Any:
    view = memoryview(content)
    plain = pa.decompress(view[8:], int.from_bytes(view[:8]), "lz4")
    if isinstance(item := pickle.loads(plain), InputError):
        raise item
    return item


def _packed(parcels: Iterable[Parcel]) -> Batches:
    rows, size = [], 0
    for address, order, content in parcels:
        rows.append((address, order, _dumped(content)))
        if (size := size + len(rows[-1][2])) >= BATCH_BYTES:
            yield pa.record_batch(list(zip(*rows, strict=True)), schema=PARCELS)
            rows, size = [], 0
    if rows:
        yield pa.record_batch(list(zip(*rows, strict=True)), schema=PARCELS)


def _unpacked(batches: Batches) -> Iterator[tuple[int, Any]]:
    for batch in batches:
        for address, content in zip(batch["address"].to_pylist(), batch["content"], strict=True):
            yield address, _loaded(content.as_buffer())


def _contents(batches: Batches) -> Iterator[Any]:
    return map(itemgetter(1), _unpacked(batches))


def _by_address(batches: Batches) -> Iterator[tuple[int, Iterator[Any]]]:
    for address, parcels in groupby(_unpacked(batches), itemgetter(0)):
        yield address, map(itemgetter(1), parcels)


def _as_arrow(
    read: Callable[[Batches], Iterator[pl.DataFrame]], schema: pa.Schema, batches: Batches
) -> Batches:
    for frame in read(batches):
        yield from frame.to_arrow(compat_level=pl.CompatLevel.oldest()).cast(schema).to_batches()
