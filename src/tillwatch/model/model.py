"""A trained model: scoring events with it, saving it and loading it."""

import hashlib
import logging
import os
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from tillwatch.featurize.builder import Builder
from tillwatch.featurize.groups import Groups
from tillwatch.featurize.plan import Feature, Plan
from tillwatch.featurize.source import Source, slices
from tillwatch.featurize.words import counted
from tillwatch.identity.mashing import GibberishModel
from tillwatch.ingest import Sources, read_events
from tillwatch.learn.trees import Trees
from tillwatch.model import folder
from tillwatch.model.continuation import Stretch, continuation
from tillwatch.model.engine import Engine
from tillwatch.model.history import History, fingerprints
from tillwatch.model.reasons import Reasons
from tillwatch.model.secret import Secret
from tillwatch.policy.costs import DECISIONS, Policy
from tillwatch.progress import Progress, silent
from tillwatch.spec import Spec
from tillwatch.windows import Reports, Timing
from tillwatch.windows.terms import Arrays, Ints

AnyPath = str | os.PathLike[str]
LOG = logging.getLogger("tillwatch")


@dataclass(frozen=True)
class Scored:
    table: pl.DataFrame
    notes: list[str]


@dataclass(frozen=True)
class Training:
    """What a model of a plain table keeps of its training rows."""

    groups: Groups
    fingerprints: Ints


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    plan: Plan
    trees: Trees
    policy: Policy
    past: History | Training
    secret: Secret
    report: dict[str, Any] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<Model {self.version}: {counted(len(self.plan.features), 'feature')}>"

    @property
    def spec(self) -> Spec:
        return self.plan.spec

    @cached_property
    def version(self) -> str:
        """The same for two models with the same features, trees and policy."""
        digest = hashlib.sha256(repr((self.plan.features, self.policy)).encode())
        for array in self.trees.arrays().values():
            digest.update(array.tobytes())
        return digest.hexdigest()[:12]

    def score(
        self, events: Sources, *, labels: Sources = (), joins: Sources = (), explain: bool = False
    ) -> pl.DataFrame:
        """`id`, `score`, `decision` and `reasons` for each event, in input order.

        Reviews and declines have reasons; with `explain`, every event has.
        """
        scored = self.scored(events, labels=labels, joins=joins, explain=explain)
        for note in scored.notes:
            LOG.info(note)
        return scored.table

    def scored(
        self,
        events: Sources,
        *,
        labels: Sources = (),
        joins: Sources = (),
        rejects: AnyPath | None = None,
        explain: bool = False,
        progress: Progress = silent,
    ) -> Scored:
        """As `score`, with the notes on gaps, overlaps and unmatched labels."""
        progress("Reading events", None)
        found = read_events(
            events,
            self.spec,
            labels=labels,
            joins=joins,
            rejects=rejects,
            secret=self.secret.key,
            purpose="score",
        )
        source, notes = Source(found, self.secret.key), list(found.notes)
        scores, actions = np.empty(len(source)), np.empty(len(source), np.uint8)
        explained, told = [], []
        for stretch in self._stretches(source, notes):
            engine = self.engine(stretch.state)
            windows, reports = engine.builder.windows, stretch.reports
            windows.report(replace(reports, event=reports.event + windows.events))
            for rows in slices(len(stretch.chunk), self.plan):
                progress("Scoring", rows.start / len(stretch.chunk))
                wanted = np.flatnonzero(stretch.scored[rows] >= 0)
                own = stretch.scored[rows][wanted]
                decided = engine.step(stretch.chunk[rows], source.table(own), wanted, explain)
                scores[own], actions[own] = decided.scores, decided.actions
                explained.append(own[decided.explained])
                told += decided.reasons
        reasons = np.full(len(source), len(told))
        reasons[np.concatenate(explained)] = np.arange(len(told))
        ids = found.table.get_column(self.spec.column("id") or "\0", default=None)
        table = {
            "id": np.arange(1, len(source) + 1) if ids is None else ids,
            "score": scores[source.numbers],
            "decision": pl.Series(DECISIONS).gather(actions[source.numbers]),
            "reasons": pl.Series([*told, None], dtype=pl.String).gather(reasons[source.numbers]),
        }
        return Scored(pl.DataFrame(table), notes)

    def engine(self, state: Arrays | None) -> Engine:
        """An engine that goes on from a state of the history, or starts cold."""
        builder = Builder(self.plan, self.past.groups if isinstance(self.past, Training) else None)
        if state:
            builder.windows.restore(state)
        return Engine(builder, self.trees, self.policy, self._reasons)

    @cached_property
    def _reasons(self) -> Reasons:
        return Reasons(self.plan, self.trees)

    def _stretches(self, source: Source, notes: list[str]) -> list[Stretch]:
        if isinstance(self.past, History):
            return continuation(self.past, self.plan, source, notes)
        prints = fingerprints(source.events.table, self.spec, source.secret)
        if trained := int(np.isin(prints, self.past.fingerprints).sum()):
            notes.append(
                f"Rows like those trained on in every field flatter the model: {trained:,}."
            )
        return [Stretch(None, source.chunk(self.plan), Reports.none(), source.numbers)]

    def save(self, path: AnyPath) -> None:
        """Write the model folder. An earlier model there is replaced whole or not at all."""
        plan, past = self.plan, self.past
        manifest = {
            "version": self.version,
            "spec": plan.spec.to_toml(),
            "timing": plan.timing and asdict(plan.timing),
            "policy": asdict(self.policy),
            "report": self.report,
            "features": [asdict(feature) for feature in plan.features],
        }
        parts = {"trees": self.trees.arrays()}
        if isinstance(past, History):
            parts |= past.arrays()
        else:
            parts |= {"groups": past.groups.tables, "rows": {"fingerprints": past.fingerprints}}
        if plan.gibberish:
            parts["gibberish"] = asdict(plan.gibberish)
        folder.write_folder(Path(path), manifest, parts, self.secret)

    @classmethod
    def load(cls, path: AnyPath) -> Self:
        """Read a model folder. It holds only data, so loading runs no code."""
        place = Path(path)
        manifest = folder.read_manifest(place)
        try:
            parts = folder.read_parts(place, manifest)
            plan = Plan(
                Spec.from_toml(manifest["spec"]),
                manifest["timing"] and Timing(**manifest["timing"]),
                tuple(Feature(**f | {"key": tuple(f["key"])}) for f in manifest["features"]),
                GibberishModel(**parts["gibberish"]) if "gibberish" in parts else None,
            )
            trees, policy = Trees(**parts["trees"]), Policy(**manifest["policy"])
            past = (
                History.from_arrays(parts)
                if plan.timing
                else Training(Groups(plan, parts["groups"]), parts["rows"]["fingerprints"])
            )
            if not trees.is_sound(len(plan.features)):
                raise folder.damaged(place, "its trees do not fit its features")
            secret = Secret.find(place, manifest["secret"])
            return cls(plan, trees, policy, past, secret, manifest["report"])
        except (KeyError, TypeError, IndexError, AttributeError) as error:
            raise folder.damaged(place, "its parts do not fit together") from error
