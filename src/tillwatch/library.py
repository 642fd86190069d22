"""The Python interface. What was inferred and assumed goes to the `tillwatch` logger."""

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import polars as pl

from tillwatch.featurize.table import feature_tables
from tillwatch.featurize.timeline import Timeline
from tillwatch.ingest import Events, Given, Sources, Spool, open_events, read_whole
from tillwatch.ingest.events import Purpose
from tillwatch.learn.names import DEFAULT, NONE
from tillwatch.model import Model
from tillwatch.model.secret import Secret
from tillwatch.output import AnyPath
from tillwatch.spec import Spec

if TYPE_CHECKING:
    from tillwatch.identity import GibberishModel
    from tillwatch.monitor.findings import Health

LOG = logging.getLogger("tillwatch")


def features(
    events: Sources,
    spec: Spec | AnyPath | None = None,
    only: Sequence[str] | None = None,
    *,
    labels: Sources = (),
    label: str | None = None,
    joins: Sources = (),
) -> pl.DataFrame:
    """The point-in-time features of each event, in input order; with `only`, just those."""
    found, secret = _opened(Given(events, labels, label, joins), spec, "features")
    _tell(found.notes)
    only = [only] if isinstance(only, str) else only
    return pl.concat(feature_tables(Timeline(found, secret.key), only), rechunk=False)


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
    """Train on labelled events. `model.report` says what was assumed and how well it did."""
    from tillwatch.learn.methods import Method
    from tillwatch.studies import train as training

    method = Method(learner, resampler)
    found, secret = _opened(Given(events, labels, label, joins), spec, "train")
    model = training.train(found, secret, gibberish, method=method)
    _tell(model.report["assumed"])
    return model


def load(path: AnyPath) -> Model:
    """Open a model folder. It holds only data, so loading runs no code."""
    return Model.load(path)


def compare(
    events: Sources,
    spec: Spec | AnyPath | None = None,
    *,
    recipe: str | None = None,
    budget: float | None = None,
    learners: Sequence[str] = (),
    resamplers: Sequence[str] = (),
    labels: Sources = (),
    label: str | None = None,
    joins: Sources = (),
) -> dict[str, Any]:
    """Other methods beside the default, ranked by money. `write_report` shows the result."""
    from tillwatch.studies import compare as comparing

    choices = recipe, budget, learners, resamplers
    comparing.candidates(*choices)
    found, secret = _opened(Given(events, labels, label, joins), spec, "train", whole=bool(recipe))
    return comparing.compare(found, secret, *choices)


def backtest(
    events: Sources,
    spec: Spec | AnyPath | None = None,
    *,
    every: str | None = None,
    rules: AnyPath | None = None,
    by: str | None = None,
    top: int | None = None,
    learner: str = DEFAULT,
    resampler: str = NONE,
    labels: Sources = (),
    label: str | None = None,
    joins: Sources = (),
) -> dict[str, Any]:
    """Replay history period by period, retraining as it goes. `write_report` shows the result."""
    from tillwatch.learn.methods import Method
    from tillwatch.studies import backtest as backtesting

    choices = backtesting.Choices(every, rules, by, top, Method(learner, resampler))
    found, secret = _opened(Given(events, labels, label, joins), spec, "train")
    return backtesting.backtest(found, secret.key, choices)


def culprits(
    model: Model | AnyPath,
    events: Sources,
    by: str | None = None,
    *,
    spec: Spec | AnyPath | None = None,
    labels: Sources = (),
    label: str | None = None,
    joins: Sources = (),
) -> pl.DataFrame:
    """Sellers, publishers or cards, the worst first."""
    from tillwatch.studies import culprits_list
    from tillwatch.studies.culprits import key_named

    model = model if isinstance(model, Model) else load(model)
    key, notes = key_named(model.spec, by), list[str]()
    timeline = model.open(Given(events, labels, label, joins), notes, spec=spec)
    table = culprits_list.culprits(model, timeline, key, notes)
    _tell(timeline.events.notes + notes)
    return table


def health(
    model: Model | AnyPath,
    events: Sources,
    *,
    spec: Spec | AnyPath | None = None,
    labels: Sources = (),
    label: str | None = None,
    joins: Sources = (),
) -> "Health":
    """What `tillwatch monitor` finds in these events: `alerts`, `shifts`, `figures` and `notes`."""
    from tillwatch.monitor.health import of_files

    model = model if isinstance(model, Model) else load(model)
    return of_files(model, model.open(Given(events, labels, label, joins), [], spec=spec))


def _opened(
    given: Given, spec: Spec | AnyPath | None, purpose: Purpose, whole: bool = False
) -> tuple[Events | Spool, Secret]:
    secret, spec = Secret.new(), Spec.given(spec)
    if whole:
        return read_whole(given, spec, secret.key, purpose), secret
    return open_events(given, spec, secret=secret.key, purpose=purpose), secret


def _tell(notes: list[str]) -> None:
    for note in notes:
        LOG.info(note)
