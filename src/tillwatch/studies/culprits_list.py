"""The culprits among any events, by a trained model's scores."""

from collections.abc import Iterator

import polars as pl

from tillwatch.errors import InputError
from tillwatch.featurize.keys import Key
from tillwatch.featurize.source import Source, amounts_of
from tillwatch.featurize.timeline import Timeline
from tillwatch.ingest.log import count, quoted
from tillwatch.model import Model
from tillwatch.progress import Progress, silent
from tillwatch.studies.culprits import keyed, ranked
from tillwatch.windows import FRAUD

COLUMNS = ("risk", "events", "flagged", "expected_frauds", "money_at_risk", "known_frauds")


def culprits(
    model: Model, timeline: Timeline, key: Key, notes: list[str], progress: Progress = silent
) -> pl.DataFrame:
    """A row for each key, the worst first, with the id and the reasons of its riskiest event."""
    if not model.is_trained:
        raise InputError("culprits are ranked by scores, and this model is not trained yet.")
    keys = pl.concat(timeline.in_input_order(_keys(model, timeline, key), progress))
    decisions = pl.concat(model.decisions(timeline, notes, progress=progress))
    if nobodys := keys["key"].null_count():
        notes.append(f"Left out: {count(nobodys, 'event')} with no {key.noun}.")
    riskiest = pl.col("score").arg_max()
    table = ranked(
        keys.hstack(decisions).with_columns(weight=1.0),
        (pl.col("decision") != "approve").sum().cast(pl.Int64).alias("flagged"),
        pl.col("id").get(riskiest).alias("riskiest_event"),
        pl.col("reasons").get(riskiest),
    )
    return table.select(
        pl.int_range(1, pl.len() + 1).alias("rank"),
        pl.col("name").alias("key"),
        *COLUMNS,
        "riskiest_event",
        "reasons",
    )


def _keys(model: Model, timeline: Timeline, key: Key) -> Iterator[tuple[Source, pl.DataFrame]]:
    for part in timeline.parts():
        table = part.events.table
        if key.column not in table:
            raise InputError(f"the events have no column {quoted(key.column)}.")
        loss, _ = model.policy.stakes(amounts_of(model.spec, table))
        fraud = (part.knowledge.truth() == FRAUD)[part.numbers]
        yield part, keyed(key, table).with_columns(loss=loss, fraud=fraud)
