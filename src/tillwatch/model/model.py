"""A trained model: scoring events with it, saving it and loading it."""

import hashlib
import logging
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from tillwatch.featurize.builder import Builder
from tillwatch.featurize.groups import Groups
from tillwatch.featurize.plan import Feature, Plan
from tillwatch.featurize.timeline import Timeline
from tillwatch.featurize.words import counted
from tillwatch.identity.mashing import GibberishModel
from tillwatch.ingest import Given, Sources, open_events
from tillwatch.learn.scorers import SCORERS, Scorer
from tillwatch.model import day_one, folder, scoring
from tillwatch.model.additions import BothBuilders, Spare, tracking, untracked
from tillwatch.model.engine import Engine
from tillwatch.model.history import History
from tillwatch.model.reasons import Reasons
from tillwatch.model.secret import Secret
from tillwatch.output import AnyPath
from tillwatch.policy.book import RuleBook
from tillwatch.policy.costs import Policy
from tillwatch.policy.rules import Rules, features_named
from tillwatch.policy.starters import first_book
from tillwatch.progress import Progress, silent
from tillwatch.spec import Spec
from tillwatch.windows import Timing
from tillwatch.windows.terms import Arrays, Ints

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
    scorer: Scorer | None  # None on day one
    policy: Policy
    past: History | Training
    secret: Secret
    report: dict[str, Any] = field(default_factory=dict)
    book: RuleBook = field(default_factory=RuleBook)
    spare: Spare = field(default_factory=Spare)
    baseline: Arrays = field(default_factory=dict)  # what monitoring takes as usual

    @classmethod
    def from_spec(cls, spec: Spec, secret: Secret | None = None) -> "Model":
        """A model for day one. Every score is 0, so only rules and lists decide."""
        plan = day_one.first_plan(spec)
        policy = Policy.of(plan.spec.economics, np.empty(0))
        model = cls(plan, None, policy, day_one.no_history(), secret or Secret.new())
        return model.with_book(first_book(plan))

    @property
    def is_trained(self) -> bool:
        return self.scorer is not None

    @property
    def has_rules(self) -> bool:
        """Whether a rule or a list is in force."""
        return bool(self._rules)

    def with_book(self, book: RuleBook) -> "Model":
        """Check the book. The plan stays the same object unless a rule names a new feature."""
        plan, past, spare = self.plan, self.past, self.spare
        if new := [f for f in features_named(book.in_force, plan) if f not in plan.features]:
            if isinstance(past, History):
                plan, past, spare = tracking(plan, past, spare, new)
            elif grouped := [feature for feature in new if feature.kind != "signal"]:
                raise untracked(grouped[0], "it is learnt from the training rows")
            else:
                plan = plan.tracking(new)
        model = replace(self, plan=plan, past=past, spare=spare, book=book)
        model._rules  # noqa: B018  # refuses a list whose key the spec lacks
        return model

    def with_rules(self, path: AnyPath) -> "Model":
        """With the rules and lists of a file. A rule replaces the model's own of that name."""
        return self.with_book(self.book.with_file(Path(path), self.spec, self.secret.key))

    def __repr__(self) -> str:
        return f"<Model {self.version}: {counted(len(self.plan.features), 'feature')}>"

    @property
    def spec(self) -> Spec:
        return self.plan.spec

    @cached_property
    def version(self) -> str:
        """The same for two models with the same features, scorer and policy."""
        digest = hashlib.sha256(repr((self.plan.features, self.policy)).encode())
        for array in self.scorer.arrays().values() if self.scorer else ():
            digest.update(array.tobytes())
        return digest.hexdigest()[:12]

    def score(
        self,
        events: Sources,
        *,
        spec: Spec | AnyPath | None = None,
        labels: Sources = (),
        label: str | None = None,
        joins: Sources = (),
        explain: bool = False,
        reasons: bool = True,
    ) -> pl.DataFrame:
        """`id`, `score`, `decision` and `reasons` for each event, in input order.

        Reviews and declines have reasons: with `explain` every event has, and without `reasons`
        none. With a rule or a list in force, `rules` names the matches. `spec` says how these
        files are written.
        """
        scored = self.scored(
            events,
            spec=spec,
            labels=labels,
            label=label,
            joins=joins,
            explain=explain,
            reasons=reasons,
        )
        for note in scored.notes:
            LOG.info(note)
        return scored.table

    def scored(
        self,
        events: Sources,
        *,
        spec: Spec | AnyPath | None = None,
        labels: Sources = (),
        label: str | None = None,
        joins: Sources = (),
        rejects: AnyPath | None = None,
        explain: bool = False,
        reasons: bool = True,
        progress: Progress = silent,
    ) -> Scored:
        """As `score`, with the notes on gaps, overlaps and unmatched labels."""
        notes: list[str] = []
        given = Given(events, labels, label, joins, rejects)
        timeline = self.open(given, notes, spec=spec, progress=progress)
        table = pl.concat(self.decisions(timeline, notes, explain, reasons, progress))
        return Scored(table, timeline.events.notes + notes)

    def open(
        self,
        given: Given,
        notes: list[str],
        *,
        spec: Spec | AnyPath | None = None,
        progress: Progress = silent,
    ) -> Timeline:
        """Events read as this model reads them."""
        reading = self.spec_to_read(Spec.given(spec), notes)
        found = open_events(
            given, reading, secret=self.secret.key, purpose="score", progress=progress
        )
        return Timeline(found, self.secret.key)

    def spec_to_read(self, given: Spec | None, notes: list[str]) -> Spec:
        """The model's own, for files that are written as the given one says."""
        if given and set(given.rules) - {*self.spec.rules, *self.book.rules}:
            notes.append("The spec has rules that the model lacks. To apply them, use --rules.")
        return self.spec.reading_as(given) if given else self.spec

    def decisions(
        self,
        timeline: Timeline,
        notes: list[str],
        explain: bool = False,
        reasons: bool = True,
        progress: Progress = silent,
    ) -> Iterator[pl.DataFrame]:
        """What `score` gives, a part at a time. `notes` is complete once the last is taken."""
        return scoring.decisions(self, timeline, notes, explain, reasons, progress)

    def engine(self, state: Arrays | None) -> Engine:
        """An engine that goes on from a state of the history, or starts cold."""
        groups = self.past.groups if isinstance(self.past, Training) else None
        builder = BothBuilders(self.plan) if self.plan.added else Builder(self.plan, groups)
        if state:
            builder.windows.restore(state)
        return Engine(builder, self.scorer, self.policy, self._reasons, self._rules)

    def engine_from(self, running: Engine) -> Engine:
        """The running engine with this model's rules and lists. Their plans must be the same."""
        if running.builder.plan.features != self.plan.features:
            raise ValueError("the running engine tracks other features")
        return replace(running, rules=self._rules)

    @cached_property
    def _reasons(self) -> Reasons | None:
        return Reasons(self.plan, self.scorer) if self.scorer else None

    @cached_property
    def _rules(self) -> Rules:
        return Rules(self.book, self.plan, self.secret.key)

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
            "added": plan.added,
            "book": self.book.as_dict(),
        }
        parts = {self.scorer.kind: self.scorer.arrays()} if self.scorer else {}
        if isinstance(past, History):
            parts |= past.arrays() | {
                "sparekeys": self.spare.keys,
                "sparevalues": self.spare.values,
            }
        else:
            parts |= {"groups": past.groups.tables, "rows": {"fingerprints": past.fingerprints}}
        if self.baseline:
            parts["baseline"] = self.baseline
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
                manifest["added"],
            )
            kind = next((kind for kind in SCORERS if kind in parts), None)
            scorer = SCORERS[kind].from_arrays(parts[kind]) if kind else None
            policy = Policy(**manifest["policy"])
            past = (
                History.from_arrays(parts)
                if plan.timing
                else Training(Groups(plan, parts["groups"]), parts["rows"]["fingerprints"])
            )
            if scorer and not scorer.is_sound(len(plan.features)):
                raise folder.damaged(place, "its scorer does not fit its features")
            secret = Secret.find(place, manifest["secret"])
            book = RuleBook.from_dict(manifest["book"])
            spare = Spare(parts.get("sparekeys", {}), parts.get("sparevalues", {}))
            report, baseline = manifest["report"], parts.get("baseline", {})
            return cls(plan, scorer, policy, past, secret, report, book, spare, baseline)
        except (KeyError, TypeError, IndexError, AttributeError) as error:
            raise folder.damaged(place, "its parts do not fit together") from error
