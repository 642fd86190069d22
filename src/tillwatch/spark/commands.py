"""What `features`, `score` and `train` do with `--engine spark`. The command line prints it."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl
from pyspark.errors import AnalysisException
from pyspark.sql import SparkSession

from tillwatch.errors import InputError
from tillwatch.ingest import Events, Given, Spool, describe
from tillwatch.model import Model
from tillwatch.model.scoring import Counts
from tillwatch.model.secret import Secret
from tillwatch.output import AnyPath, write_tables
from tillwatch.progress import Progress
from tillwatch.spark.featuring import feature_results
from tillwatch.spark.inputs import is_address, listed
from tillwatch.spark.opening import open_periods
from tillwatch.spark.periods import Periods
from tillwatch.spark.results import Results
from tillwatch.spark.scoring import decision_results, open_to_score
from tillwatch.spark.session import session
from tillwatch.spec import Spec

if TYPE_CHECKING:
    from tillwatch.identity import GibberishModel
    from tillwatch.learn.methods import Method


def features(
    master: str | None,
    given: Given,
    out: str,
    spec: Spec | None,
    only: Sequence[str] | None,
    progress: Progress,
) -> tuple[Events | Spool, list[str]]:
    """Gives what was read, and the columns written."""
    _check(given, out)
    progress("Starting Spark", None)
    with session(master) as spark:
        _check_folder(spark, out)
        periods = open_periods(spark, given, spec, Secret.new().key, "features", progress)
        progress("Building features", None)
        results = feature_results(_fit_for(out, periods), only)
        _write(results, out)
    return periods.timeline.events, results.schema.names()


def score(
    master: str | None,
    model: Model,
    given: Given,
    out: str,
    spec: Spec | None,
    explain: bool,
    reasons: bool,
    progress: Progress,
) -> tuple[Counts, list[str]]:
    """Gives the decisions' counts, and the notes."""
    _check(given, out)
    progress("Starting Spark", None)
    with session(master) as spark:
        _check_folder(spark, out)
        notes, counts = list[str](), Counts()
        periods = open_to_score(spark, model, given, spec, notes, progress)
        progress("Scoring", None)
        results = decision_results(model, _fit_for(out, periods), notes, explain, reasons)
        tables = results.tables.kept()
        for own in tables.each(_counted).collect():
            counts.decisions.update(own.decisions)
            counts.matches.update(own.matches)
        progress("Writing", None)
        _write(Results(tables, results.schema), out)
    return counts, periods.timeline.events.notes + notes


def train(
    master: str | None,
    given: Given,
    spec: Spec | None,
    secret: Secret,
    gibberish: "GibberishModel | None",
    method: "Method",
    progress: Progress,
    tell: Callable[[list[str]], None],
) -> Model:
    """`tell` is given what was read and assumed, before the long work."""
    from tillwatch.spark.training import trained

    _local(given).files()  # A misspelt name is refused before Spark starts.
    progress("Starting Spark", None)
    with session(master) as spark:
        periods = open_periods(spark, given, spec, secret.key, "train", progress)
        tell(describe(periods.timeline.events))
        return trained(periods, secret, gibberish, method, progress)


def _local(given: Given) -> Given:
    events, labels, joins = (
        [source for source in listed(sources) if not is_address(source)]
        for sources in (given.events, given.labels, given.joins)
    )
    return replace(given, events=events, labels=labels, joins=joins)


def _is_folder(out: AnyPath) -> bool:
    return is_address(out) or os.fspath(out).endswith(("/", os.sep))


def _check(given: Given, out: str) -> None:
    if _is_folder(out):
        _local(given).files()
    else:
        _local(given).check_output(out)


def _address(out: str) -> str:
    return out if is_address(out) else f"file://{Path(out).expanduser().resolve()}"


def _check_folder(spark: SparkSession, out: str) -> None:
    """Spark cannot replace a folder whole or not at all, so none is replaced."""
    if _is_folder(out):
        path = spark._jvm.org.apache.hadoop.fs.Path(_address(out))  # type: ignore[union-attr]
        if path.getFileSystem(spark._jsparkSession.sessionState().newHadoopConf()).exists(path):
            raise InputError(f"{out} exists. Name a new folder, or remove that one first.")


def _fit_for(out: str, periods: Periods) -> Periods:
    """The driver holds a partition while it writes it, so then each is one period."""
    return periods if _is_folder(out) else replace(periods, tasks=periods.addresses)


def _write(results: Results, out: str) -> None:
    """One file passes through the driver, a partition at a time. Executors write a folder."""
    if not _is_folder(out):
        write_tables(results.tables.stream(), out)
        return
    try:
        results.frame().write.parquet(_address(out))
    except AnalysisException as error:
        raise InputError(f"{out}: cannot write there. {str(error).splitlines()[0]}") from None


def _counted(table: pl.DataFrame) -> Iterator[Counts]:
    counts = Counts()
    counts.add(table)
    yield counts
