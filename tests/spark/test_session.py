"""What a user who lacks Java or PySpark is told."""

import subprocess
import sys
from pathlib import Path

import pytest

from tillwatch import InputError
from tillwatch.spark.session import check_java

WITHOUT_SPARK = """
import sys
sys.modules["pyspark"] = sys.modules["py4j"] = None
import tillwatch.library, tillwatch.cli
tillwatch.cli.main()
"""


def test_the_base_package_needs_no_pyspark_and_says_how_to_get_it(tmp_path):
    arguments = "features", "orders.csv", "--out", "out.csv", "--engine", "spark"
    program = [sys.executable, "-c", WITHOUT_SPARK, *arguments]
    ran = subprocess.run(program, cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 2
    assert "pip install '.[spark]'" in ran.stderr


@pytest.mark.parametrize(
    ("says", "told"),
    [(None, "there is none"), ('java version "1.8.0_392"', "is Java 8"), ("", "does not run")],
)
def test_a_missing_or_old_java_is_named(tmp_path, monkeypatch, says, told):
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    if says is not None:
        (java := tmp_path / "bin" / "java").parent.mkdir()
        java.write_text(f"#!/bin/sh\necho '{says}' >&2\n")
        java.chmod(0o755)
    with pytest.raises(InputError, match=f"{told}.*Install Java 17"):
        check_java()


def test_a_misspelt_master_is_refused_before_java_starts(command, monkeypatch):
    monkeypatch.setattr("pyspark.sql.SparkSession.getActiveSession", lambda: None)
    Path("orders.csv").write_text("time,ip\n")
    arguments = "orders.csv", "--out", "out.csv", "--engine", "spark", "--master", "head:7077"
    code, _, errors = command("features", *arguments)
    assert (code, "is no Spark master" in errors) == (2, True)
