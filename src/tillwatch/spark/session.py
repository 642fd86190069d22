"""The Spark session of one command."""

import os
import re
import shutil
import subprocess
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from py4j.protocol import Py4JError  # type: ignore[import-untyped]
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from tillwatch.errors import InputError
from tillwatch.ingest.log import quoted
from tillwatch.spark.flow import PANDAS_WARNING

OLDEST_JAVA = 17
MASTERS = "A master is written as local[*], spark://HOST:7077, yarn or k8s://https://HOST:PORT."
SETTINGS = {
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "ERROR",
    "spark.sql.execution.arrow.maxBytesPerBatch": "4m",
    # Spark gives each task one core.
    "spark.executorEnv.POLARS_MAX_THREADS": "1",
    # Parcels come and go by the megabyte, and memory given back to the system is slow to get again.
    "spark.executorEnv.MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "spark.executorEnv.MALLOC_TRIM_THRESHOLD_": str(256 << 20),
}


@contextmanager
def session(master: str | None) -> Iterator[SparkSession]:
    """With no master, on this machine's cores."""
    if active := SparkSession.getActiveSession():
        yield active
        return
    if not re.match("local|spark://|yarn$|k8s://", master := master or "local[*]"):
        raise InputError(f"{quoted(master)} is no Spark master. {MASTERS}")
    check_java()
    warnings.filterwarnings("ignore", PANDAS_WARNING)
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    # On one machine the driver runs every task, and Spark's own 1 GB is too little for that.
    os.environ.setdefault("SPARK_DRIVER_MEMORY", f"{max(2, (os.cpu_count() or 1) // 2)}g")
    if master.startswith("local"):
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")  # no other machine needs its ports
    builder = SparkSession.builder.appName("tillwatch").config(map=dict(SETTINGS))
    try:
        spark = builder.master(master).getOrCreate()
    except (Py4JError, PySparkException) as error:
        raise InputError(f"Spark did not start: {_cause(error)} {MASTERS}") from None
    try:
        yield spark
    except (Py4JError, PySparkException) as error:
        if missing := re.search(r"No module named '([\w.]+)'", str(error)):
            raise InputError(
                f"an executor's Python has no {missing[1]}. Install the same tillwatch, with its "
                "spark extra, on every machine, and name that Python in PYSPARK_PYTHON."
            ) from None
        raise InputError(f"Spark stopped the job: {_cause(error)} Its logs say more.") from None
    finally:
        spark.stop()


def check_java() -> None:
    home = os.environ.get("JAVA_HOME")
    java = shutil.which("java", path=Path(home, "bin") if home else None)
    advice = (
        f"Install Java {OLDEST_JAVA} or later, as with `sudo apt install default-jre-headless` or "
        "`brew install openjdk@17`, or name its folder in JAVA_HOME."
    )
    if java is None:
        raise InputError(
            f"Spark needs Java, and there is none{f' in {home}' * bool(home)}. {advice}"
        )
    said = subprocess.run([java, "-version"], capture_output=True, text=True, check=False).stderr
    version = re.search(r'version "(?:1\.)?(\d+)', said)
    if version is None or int(version[1]) < OLDEST_JAVA:
        found = f"is Java {version[1]}" if version else "does not run"
        raise InputError(f"Spark needs Java, and {java} {found}. {advice}")


def _cause(error: Exception) -> str:
    """The last line that names an error, out of Java's and Python's traces."""
    lines = [line.strip(": ") for line in str(error).splitlines()]
    named = [line for line in lines if re.match(r"(Caused by: )?[\w.$]+(Error|Exception): ", line)]
    return (named or lines or [repr(error)])[-1].split(": ", 1)[-1][:300].rstrip(".") + "."
