"""Files of history and the store's events as one timeline, in which each order stands once."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from sqlalchemy import Connection

from tillwatch.featurize.timeline import Timeline
from tillwatch.featurize.words import counted
from tillwatch.ingest import Events
from tillwatch.ingest.labels import SCHEMA
from tillwatch.ingest.times import MOMENT
from tillwatch.live import standing
from tillwatch.live.export import typed_events
from tillwatch.live.messages import LABELS, VERDICT
from tillwatch.live.reader import Reader
from tillwatch.live.rescoring import rescored
from tillwatch.model import Model
from tillwatch.model.history import History, fingerprints, id_hashes, look_up
from tillwatch.store import frames
from tillwatch.windows.terms import Floats

c = pl.col


@dataclass(frozen=True)
class Gathered:
    """`events` is in order of time. `served` has a row for each, with what the store knows."""

    events: Events
    served: pl.DataFrame
    secret: bytes

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline(self.events, self.secret)

    def scores(self, model: Model) -> Floats:
        """As the model would give them, going on from its history. NaN for older events."""
        past, source, spec = model.past, self.timeline.whole, self.events.spec
        assert isinstance(past, History)
        kept = source.time >= past.start
        twins = look_up(id_hashes(self.events.table, spec, self.secret), past.ids)
        if len(again := np.flatnonzero(twins >= 0)):  # An order may have been edited since.
            prints = fingerprints(source.table(again), model.spec, self.secret)
            kept[again[prints != past.fingerprints[twins[again]]]] = False
        scores, rows = np.full(len(kept), np.nan), np.flatnonzero(kept)
        if len(rows):
            own = Timeline(_only(self.events, kept), self.secret)
            for batch in rescored(model, own, []):
                scores[rows[batch.events]] = batch.scores
        return scores


def gather(model: Model, connection: Connection, files: Events | None = None) -> Gathered:
    """Where two rows are one order, the one that was served stands, with the news of both."""
    spec, reader = model.spec, Reader(model.spec, model.secret.key)
    logged, reports = frames.events(connection), frames.reports(connection)
    table, numbers = typed_events(connection, reader)
    rows = logged.with_columns(is_kept=c("number").is_in(numbers.implode()))
    names, labels, notes = frames.references(connection), [], list[str]()
    if files is not None:
        own = _file_rows(files, rows, notes)
        rows = pl.concat([own, rows], how="diagonal")
        shared = [column for column in table.columns if column in files.table]
        table = pl.concat([table.clear(), files.table[shared], table], how="diagonal_relaxed")
        for column in set(spec.having("reference")) & set(shared):
            names.vstack(
                pl.DataFrame({"name": files.table[column], "id": own["id"]}), in_place=True
            )
        named = own["id"].gather(files.labels["row"]).fill_null(files.labels["reference"])
        labels.append(files.labels.select("time", "fraud", name=named, source=pl.lit("file")))
        reports = pl.concat([reports, _outcomes(files, own["id"])], how="diagonal")
        notes += files.notes
    has_fields = rows["is_kept"] | rows["number"].is_null()
    rows = rows.with_columns(place=pl.when(has_fields).then(has_fields.cum_sum() - 1))
    rows, names = _each_once(rows, names.drop_nulls(), notes)
    order = np.argsort(
        table[str(reader.time_column)].to_physical().gather(rows["place"]), stable=True
    )
    rows = rows[np.asarray(order)]
    table = table[rows["place"]]

    def renamed(column: str) -> pl.Expr:
        return c(column).replace(names["name"], names["id"])

    reports = reports.with_columns(renamed("id"))
    happened = rows["time"].fill_null(table[str(reader.time_column)].to_physical())
    labels.append(_dated(reports.filter(c("kind").is_in(LABELS)), rows["id"], happened))
    stream = _labels(pl.concat(labels).with_columns(renamed("name")), rows["id"])
    rows = standing.of(rows, reports)
    stopped = (rows["outcome"] != "paid").fill_null(False)
    if outcome := spec.column("outcome"):
        table = table.with_columns(rows["outcome"].alias(outcome))
    unreachable = () if outcome else tuple(stopped.arg_true())
    return Gathered(Events(spec, table, stream, notes, {}, unreachable), rows, model.secret.key)


def _file_rows(files: Events, logged: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    """A row with no id gives way to the store over the times that the store covers."""
    spec, table = files.spec, files.table
    ids = table.get_column(
        spec.column("id") or "\0", default=pl.Series([None] * len(table), dtype=pl.String)
    )
    time, covered = (
        table[str(spec.column("time"))].to_physical(),
        pl.repeat(False, len(table), eager=True),
    )
    for part in logged.with_columns(c("decision").is_null()).partition_by("decision"):
        covered |= time.is_between(part["time"].min(), part["time"].max())
    covered &= ids.is_null()
    if covered.any():
        notes.append(
            f"With no ids, the store stands for {counted(int(covered.sum()), 'row')} of the files, "
            "whose times it covers."
        )
    # No id holds a tab.
    made = "\t" + pl.int_range(len(table), eager=True).cast(pl.String)
    return pl.DataFrame({"id": ids.fill_null(made), "is_kept": ~covered})


def _outcomes(files: Events, ids: pl.Series) -> pl.DataFrame:
    column = files.spec.column("outcome") or "\0"
    kinds = files.table.get_column(column, default=pl.Series([None] * len(ids), dtype=pl.String))
    if files.unreachable:  # Like a refunded order, it never turns good.
        kinds = kinds.clone().scatter(list(files.unreachable), "refunded")
    return pl.DataFrame({"id": ids, "kind": kinds}).drop_nulls().with_columns(source=pl.lit("file"))


def _each_once(
    rows: pl.DataFrame, references: pl.DataFrame, notes: list[str]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows that stand, and the id that each other name leads to. Erased orders stay out."""
    served = rows.filter(c("decision").is_not_null())["id"].implode()
    aliases = references.filter(c("id").is_in(served), ~c("name").is_in(served))
    once = rows.unique("id", keep="last", maintain_order=True)
    once = once.filter(~c("id").is_in(aliases["name"].implode()))
    if repeats := len(rows) - len(once):
        notes.append(
            f"Counted {counted(repeats, 'order')} once that history and the store both hold."
        )
    names = references.filter(~c("name").is_in(once["id"].implode()))
    return once.filter("is_kept"), names.unique("name", keep="last")


def _dated(labels: pl.DataFrame, ids: pl.Series, times: pl.Series) -> pl.DataFrame:
    """As a file would date them: when each became known, though it may have been sent later.

    None may pass an earlier one about its event, which it corrects.
    """
    happened = c("id").replace_strict(ids, times, default=None, return_dtype=pl.Int64)
    known = pl.when(c("known").ne_missing(happened)).then(pl.min_horizontal("known", "time"))
    return labels.with_columns(time=known).select(
        c("time").cum_max().over("id").cast(MOMENT),
        fraud=c("kind") == "fraud",
        name="id",
        source="source",
    )


def _labels(labels: pl.DataFrame, ids: pl.Series) -> pl.DataFrame:
    """As ingest gives them. A dispute in a file outranks a verdict, and an import's 0."""
    disputed = labels.filter("fraud", c("source") == "file")["name"].implode()
    is_weak = (c("source") == VERDICT) | ((c("source") == "import") & c("time").is_null())
    labels = labels.filter(~is_weak | c("fraud") | ~c("name").is_in(disputed))
    places = pl.DataFrame({"name": ids, "row": np.arange(len(ids))})
    found = labels.join(places, "name", "left", maintain_order="left")
    return found.rename({"name": "reference"}).select(SCHEMA.names())


def _only(events: Events, kept: np.ndarray) -> Events:
    """Labels of the other events still name them, so they can reach a model's history."""
    places = pl.Series(np.cumsum(kept) - 1).set(pl.Series(~kept), None)
    unreachable = places.gather(pl.Series(events.unreachable, dtype=pl.Int64)).drop_nulls()
    return replace(
        events,
        table=events.table.filter(kept),
        labels=events.labels.with_columns(row=places.gather(events.labels["row"])),
        unreachable=tuple(unreachable),
    )
