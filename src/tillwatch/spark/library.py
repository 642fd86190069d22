"""The Python interface: that of `tillwatch`, with Spark DataFrames in and out.

Events are a DataFrame, addresses of Parquet files, or paths that every machine has. Each function
reads and checks them at once. A DataFrame that it returns is worked out when it is used.
"""

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pyspark.sql import DataFrame, SparkSession

from tillwatch.errors import InputError
from tillwatch.ingest import Given, Sources
from tillwatch.learn.names import DEFAULT, NONE
from tillwatch.model import Model
from tillwatch.model.secret import Secret
from tillwatch.output import AnyPath
from tillwatch.progress import silent
from tillwatch.spark.featuring import feature_results
from tillwatch.spark.opening import open_periods
from tillwatch.spark.scoring import decision_results, open_to_score
from tillwatch.spec import Spec

if TYPE_CHECKING:
    from tillwatch.identity import GibberishModel

LOG = logging.getLogger("tillwatch")


def features(
    events: Sources,
    spec: Spec | AnyPath | None = None,
    only: Sequence[str] | None = None,
    *,
    labels: Sources = (),
    label: str | None = None,
    joins: Sources = (),
) -> DataFrame:
    """The point-in-time features of each event, in input order; with `only`, just those."""
    given, key = Given(events, labels, label, joins), Secret.new().key
    periods = open_periods(_session(events), given, Spec.given(spec), key, "features")
    _log(periods.timeline.events.notes)
    return feature_results(periods, [only] if isinstance(only, str) else only).frame()


def score(
    model: Model,
    events: Sources,
    *,
    spec: Spec | AnyPath | None = None,
    labels: Sources = (),
    label: str | None = None,
    joins: Sources = (),
    explain: bool = False,
    reasons: bool = True,
) -> DataFrame:
    """As `Model.score`: `id`, `score`, `decision` and `reasons` for each event, in input order."""
    given, notes = Given(events, labels, label, joins), list[str]()
    periods = open_to_score(_session(events), model, given, Spec.given(spec), notes)
    results = decision_results(model, periods, notes, explain, reasons)
    _log(periods.timeline.events.notes + notes)
    return results.frame()


def train(
    events: Sources,
    spec: Spec | AnyPath | None = None,
    *,
    labels: Sources = (),
    label: str | None = None,
    joins: Sources = (),
    gibberish: "GibberishModel | None" = None,
    learner: str = DEFAULT,
    resampler: str = NONE,
) -> Model:
    """The model that `tillwatch.train` gives. It scores anywhere, and can be served."""
    from tillwatch.learn.methods import Method
    from tillwatch.spark.training import trained

    given, secret = Given(events, labels, label, joins), Secret.new()
    method = Method(learner, resampler)
    periods = open_periods(_session(events), given, Spec.given(spec), secret.key, "train")
    model = trained(periods, secret, gibberish, method, silent)
    _log(model.report["assumed"])
    return model


def _session(events: Sources) -> SparkSession:
    spark = (
        events.sparkSession if isinstance(events, DataFrame) else SparkSession.getActiveSession()
    )
    if spark is None:
        raise InputError(
            "there is no Spark session. Start one: SparkSession.builder.getOrCreate()."
        )
    if type(spark) is not SparkSession:
        raise InputError("Spark Connect is not supported. Start the session with a master instead.")
    return spark


def _log(notes: Sequence[str]) -> None:
    for note in notes:
        LOG.info(note)
