"""The parts of a model for a business that has a spec, but no events and no labels."""

import numpy as np

from tillwatch.errors import InputError
from tillwatch.featurize.catalogue import plan_for
from tillwatch.featurize.plan import Plan
from tillwatch.featurize.statements import Statements
from tillwatch.ingest import Extent
from tillwatch.ingest.defaults import without_events
from tillwatch.model.history import History
from tillwatch.spec import Spec
from tillwatch.windows import Chunk
from tillwatch.windows.log import BEFORE_TIME


def first_plan(spec: Spec) -> Plan:
    """A plan with no features yet."""
    if spec.column("time") is None:
        raise InputError(
            "with no events to infer from, a spec must list its columns, and one of them must be "
            'the time:\n  [columns]\n  created_at = "time"'
        )
    return plan_for(without_events(spec), Extent()).only(())


def no_history() -> History:
    none, marks = np.empty(0, np.int64), np.empty(0, np.uint8)
    return History(
        start=BEFORE_TIME,
        events=Chunk(none, {}, {}, marks),
        ids=none,
        fingerprints=none,
        trained=np.empty(0, bool),
        references=np.empty((0, 2), np.int64),
        statements=Statements(none, none, marks),
        before={},
    )
