import os
import shutil
import sys
from pathlib import Path

import pyspark
import pytest
from pyspark import SparkContext
from pyspark.sql import SparkSession

import tillwatch.spark
from tests.spark.in_process import InProcess
from tillwatch.ingest import long_files, pieces, spooling
from tillwatch.spark.flow import Flow
from tillwatch.spark.sizes import Sizes

# Short runs gain nothing from the optimising compiler, which would double their CPU time.
LIGHT_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


@pytest.fixture(scope="package")
def spark_home(tmp_path_factory):
    """Executors write their logs under it."""
    home = tmp_path_factory.mktemp("spark")
    for name in ("bin", "jars", "python"):
        (home / name).symlink_to(Path(pyspark.__file__).parent / name)
    (home / "events").mkdir()
    return home


@pytest.fixture(scope="package")
def spark(spark_home):
    """Two executors, each a process of its own, on loopback."""
    if not shutil.which("java") and not os.environ.get("CI"):
        pytest.skip("needs Java")
    settings = {
        "spark.driver.memory": "600m",
        "spark.driver.extraJavaOptions": LIGHT_JVM,
        "spark.executor.memory": "512m",
        "spark.executor.extraJavaOptions": LIGHT_JVM,
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.shuffle.io.maxRetries": "0",
        "spark.locality.wait": "0",
        "spark.eventLog.enabled": "true",
        "spark.eventLog.compress": "false",
        "spark.eventLog.dir": str(spark_home / "events"),
        "spark.sql.warehouse.dir": str(spark_home / "warehouse"),
        "spark.sql.session.timeZone": "Asia/Tokyo",
        "spark.tillwatch.periodEvents": "1500",
        "spark.tillwatch.cellEvents": "2000",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_HOME", str(spark_home))
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        builder = SparkSession.builder.master("local-cluster[2,1,512]").config(map=settings)
        session = builder.getOrCreate()
        gateway = SparkContext._gateway
        yield session
        session.stop()
    gateway.shutdown()
    gateway.proc.communicate()  # the JVM ends when its input does
    SparkContext._gateway = SparkContext._jvm = None


@pytest.fixture
def in_process(monkeypatch):
    """`tillwatch.spark` with small periods and cells, whose parcels never leave this process."""
    monkeypatch.setattr(Flow, "of", InProcess.of)
    monkeypatch.setattr(Sizes, "of", lambda spark: Sizes(2, 300, 1000))
    monkeypatch.setattr(tillwatch.spark.library, "_session", lambda events: None)
    return tillwatch.spark


@pytest.fixture
def as_if_long(monkeypatch):
    """So that executors read even a few rows in pieces, and one machine spools them."""
    monkeypatch.setattr(long_files, "LONG_BYTES", 0)
    monkeypatch.setattr(spooling, "SAMPLE_ROWS", 1500)
    monkeypatch.setattr(pieces, "PIECE_BYTES", 100_000)
