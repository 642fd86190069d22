"""Spark: window features beside Spark SQL's own, then the cost of `features` and `score`.

Both sides read one Parquet file of simulated clicks in one session, and must give the same values.
CPU time is that of the driver, the JVM and its Python workers together, and needs Linux.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
import scale
from inputs import SHAPES, SPEC, clicks
from polars_peer import NAMES, SECONDS
from pyspark.sql import SparkSession

import tillwatch
import tillwatch.spark
from tillwatch.ingest import long_files
from tillwatch.output import write_tables
from tillwatch.spark.session import SETTINGS

TRAINED_ON = 300_000


def with_tillwatch(spark, file):
    return tillwatch.spark.features(file, tillwatch.Spec.from_toml(SPEC), only=NAMES)


def with_sql(spark, file):
    """One shuffle, and only running totals, as a sliding frame is added up anew for every row.

    A window is the total up to this row less the total up to its far edge, so a row does not see
    later ones of the same second. A visit is an app's clicks with no pause as long as the window,
    and the distinct apps are the visits begun less those that have ended.
    """

    def window(term, leaving, seconds):
        return (
            f"SUM({term}) OVER (PARTITION BY ip ORDER BY second, row ROWS UNBOUNDED PRECEDING) - "
            f"COALESCE(SUM({leaving}) OVER (PARTITION BY ip ORDER BY second "
            f"RANGE BETWEEN UNBOUNDED PRECEDING AND {seconds} PRECEDING), 0)"
        )

    def edge(pause, seconds):
        return f"IF({pause} < {seconds}, 0, 1)"

    values = []
    for w in SECONDS:
        values += [window(1, 1, w), f"({window('cents', 'cents', w)}) / 100"]
        values += [window(edge("before", w), edge("after", w), w)]
    values += ["second - LAG(second) OVER (PARTITION BY ip ORDER BY second, row)"]
    pairs = "OVER (PARTITION BY ip, app ORDER BY second, row)"
    return (
        spark.read.parquet(str(file))
        .selectExpr(
            "_metadata.row_index AS row",
            "unix_seconds(time) AS second",
            "CAST(rint(cost * 100) AS BIGINT) AS cents",
            "ip",
            "app",
        )
        .repartition("ip")
        .selectExpr(
            "*",
            f"second - LAG(second) {pairs} AS before",
            f"LEAD(second) {pairs} - second AS after",
        )
        .selectExpr("row", *(f"FLOAT({v}) AS {n}" for v, n in zip(values, NAMES, strict=True)))
    )


def cpu_seconds(pid="self"):
    try:
        ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]
        lists = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")]
    except OSError:  # it has just ended, and its parent has its time
        return 0
    children = sum(map(cpu_seconds, " ".join(lists).split()))
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK") + children


def shuffled_bytes(spark):
    context = spark.sparkContext._jsc.sc()
    context.listenerBus().waitUntilEmpty()
    executors = context.statusStore().executorList(False)
    return sum(executors.apply(n).totalShuffleWrite() for n in range(executors.size()))


def measured(spark, title, rows, make, *arguments, **options):
    """Every row is worked out and then dropped, so that no side is timed on writing."""
    start = np.array([time.perf_counter(), cpu_seconds(), shuffled_bytes(spark)])
    frame = make(*arguments, **options)
    frame.write.format("noop").mode("overwrite").save()
    seconds, cpu, size = [time.perf_counter(), cpu_seconds(), shuffled_bytes(spark)] - start
    print(
        f"{title:26}{rows:12,}{len(frame.columns):9}{seconds:9.1f}"
        f"{cpu / rows * 1e6:16.2f}{size / rows:16.0f}",
        flush=True,
    )
    return np.array([seconds, cpu]), frame


def beside_sql(spark, folder, rows, shape):
    clicks(300_000, shape).write_parquet(small := folder / "small.parquet")
    clicks(rows, shape).write_parquet(file := folder / "timed.parquet")

    def timed(title, make):
        # Neither is timed on compiling or importing.
        make(spark, small).write.format("noop").mode("overwrite").save()
        return measured(spark, f"13 windows, {title}", rows, make, spark, file)

    (theirs, expected), (ours, found) = (
        timed("Spark SQL", with_sql),
        timed("tillwatch", with_tillwatch),
    )
    expected.write.parquet(str(folder / "expected"))
    found.write.parquet(str(folder / "found"))
    for name in NAMES:
        by_sql = pl.read_parquet(folder / "expected/*.parquet", columns=["row", name]).sort("row")
        own = pl.read_parquet(folder / "found/*.parquet", columns=[name])
        np.testing.assert_array_equal(own[name].to_numpy(), by_sql[name].to_numpy(), name)
    print("The same values, {:.1f} times as fast, on 1/{:.1f} of the CPU.".format(*theirs / ours))


def whole_commands(spark, folder, rows):
    parts = scale.clicks(TRAINED_ON + rows)
    first = next(parts)
    model = tillwatch.train(first[:TRAINED_ON])
    write_tables([first[TRAINED_ON:], *parts], file := folder / "clicks.parquet")
    measured(spark, "features", rows, tillwatch.spark.features, file, model.spec)
    title = f"score, {len(model.plan.features)} features"
    measured(spark, title, rows, tillwatch.spark.score, model, file, reasons=False)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000_000, help="beside Spark SQL; or 0")
    parser.add_argument("--shape", choices=SHAPES, default=SHAPES[0])
    parser.add_argument(
        "--command-rows", type=int, default=2_000_000, help="for the commands; or 0"
    )
    parser.add_argument("--master", default="local[*]")
    options = parser.parse_args()
    os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    long_files.LONG_BYTES = 0  # at any size, executors read as they would read billions
    settings = SETTINGS | {
        "spark.driver.memory": "3g",
        "spark.ui.enabled": "false",
    }
    spark = SparkSession.builder.master(options.master).config(map=settings).getOrCreate()
    # Spark SQL is faster so than with its 200, and no sort spills.
    spark.conf.set("spark.sql.shuffle.partitions", max(4, options.rows // 1_000_000))
    print(f"{'':26}{'events':>12}{'columns':>9}{'seconds':>9}", end="")
    print(f"{'CPU µs an event':>16}{'bytes shuffled':>16}")
    with tempfile.TemporaryDirectory() as name:
        if options.rows:
            beside_sql(spark, Path(name), options.rows, options.shape)
        if options.command_rows:
            whole_commands(spark, Path(name), options.command_rows)
    spark.stop()


if __name__ == "__main__":
    main()
