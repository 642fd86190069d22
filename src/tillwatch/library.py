"""The Python interface. What was inferred and assumed goes to the `tillwatch` logger."""

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING

import polars as pl

from tillwatch.featurize.table import feature_tables
from tillwatch.featurize.timeline import Timeline
from tillwatch.ingest import Sources, open_events
from tillwatch.model import Model
from tillwatch.model.secret import Secret
from tillwatch.output import AnyPath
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
) -> pl.DataFrame:
    """The point-in-time features of each event, in input order; with `only`, just those."""
    key = Secret.new().key
    found = open_events(
        events,
        Spec.given(spec),
        labels=labels,
        label=label,
        joins=joins,
        secret=key,
        purpose="features",
    )
    for note in found.notes:
        LOG.info(note)
    only = [only] if isinstance(only, str) else only
    return pl.concat(feature_tables(Timeline(found, key), only), rechunk=False)


def train(
    events: Sources,
    spec: Spec | AnyPath | None = None,
    *,
    labels: Sources = (),
    label: str | None = None,
    joins: Sources = (),
    gibberish: "GibberishModel | None" = None,
) -> Model:
    """Train on labelled events. `model.report` says what was assumed and how well it did."""
    from tillwatch.studies import train as training

    secret = Secret.new()
    found = open_events(
        events,
        Spec.given(spec),
        labels=labels,
        label=label,
        joins=joins,
        secret=secret.key,
        purpose="train",
    )
    model = training.train(found, secret, gibberish)
    for line in model.report["assumed"]:
        LOG.info(line)
    return model


def load(path: AnyPath) -> Model:
    """Open a model folder. It holds only data, so loading runs no code."""
    return Model.load(path)
