"""Getting a model ready to answer at once."""

import numpy as np

from tillwatch.featurize.source import encode
from tillwatch.ingest.columns import NUMBERS, TIMES
from tillwatch.live.reader import Reader
from tillwatch.model import Model
from tillwatch.store.clock import now

EXAMPLES = {"email": "ann.lee@example.com", "phone": "+442079460000", "country": "GB"}


def rehearse(model: Model) -> None:
    """Decide made-up events on a spare engine, so that no caller waits for code to load."""
    reader = Reader(model.spec, model.secret.key)
    fields = {
        name: now() if role in TIMES else 1.0 if role in NUMBERS else EXAMPLES.get(role, "Ann Lee")
        for name, role in reader.columns.items()
    }
    engine = model.engine(None)
    for events in ([fields], [fields, {}]):
        table, time = reader.table(events), np.full(len(events), now())
        verdicts = np.zeros(len(events), np.uint8)
        engine.step(
            encode(model.plan, table, time, verdicts, model.secret.key), table, explain=True
        )
