"""Training a challenger, and setting it against the live model."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from tillwatch.errors import InputError
from tillwatch.featurize.source import amounts_of
from tillwatch.featurize.words import counted, lasting, moment
from tillwatch.hashing import hash_keys
from tillwatch.ingest import Events
from tillwatch.ingest.reach import TOO_MANY_TO_LACK
from tillwatch.learn.methods import Method
from tillwatch.model import Model
from tillwatch.model.day_one import no_history
from tillwatch.model.history import History
from tillwatch.policy.rules import features_named
from tillwatch.policy.starters import first_book
from tillwatch.progress import Progress, silent
from tillwatch.retraining.censoring import Censoring
from tillwatch.retraining.comparison import (
    FEWEST_FRAUDS,
    Comparison,
    Side,
    compare,
    shadowed,
    uncompared,
)
from tillwatch.retraining.gathering import Gathered, gather
from tillwatch.retraining.registry import Registry
from tillwatch.store import audit
from tillwatch.store.database import Database
from tillwatch.store.versions import Version
from tillwatch.studies import train
from tillwatch.studies.examples import Examples
from tillwatch.studies.fitting import calibrated
from tillwatch.studies.splits import rarer
from tillwatch.windows import FRAUD, UNKNOWN
from tillwatch.windows.terms import Ints

# Of the events that the live model has not seen, the last third is judged: less once it holds this
# many frauds, so that the trial is not stale.
JUDGED_FRAUDS = 200


def retrain(
    folder: Path,
    database: Database,
    files: Events | None = None,
    *,
    hurry: bool = False,
    who: str | None = None,
    progress: Progress = silent,
) -> Version:
    """Keep a challenger beside the live model, with its comparison. Nothing goes live."""
    registry = Registry(folder, database)
    with registry.retraining():
        live = Model.load(folder)
        progress("Reading the store", None)
        model, comparison = challenge(live, _gathered(live, database, files), hurry, progress)
        progress("Saving", None)
        return registry.add(model, comparison | {"against": live.version}, who or audit.operator())


def challenge(
    live: Model, gathered: Gathered, hurry: bool = False, progress: Progress = silent
) -> tuple[Model, Comparison]:
    """A trial is fitted without the latest mature events and judged on them. The challenger is
    then fitted in the same way on all."""
    timeline, (seen, delay) = gathered.timeline, _seen(live)
    time = timeline.whole.time
    if not len(time) or not np.any((time > seen) & (time <= time[-1] - delay)):
        raise InputError(
            "there is nothing new to learn: no event is mature that the live model has not seen. "
            f"An event matures once the store holds another that is {lasting(delay / 1e6)} later."
        )
    until, method = int(time[-1]) - delay, Method.of(live.report)
    censoring = Censoring.of(gathered, live.policy, until)
    _check_labelled(live, gathered, censoring)
    plan = train.plan_of(live.spec, timeline.extent, live.plan.gibberish)
    book = live.book
    if not live.is_trained:
        book = first_book(plan, timeline.recent).with_entries(book.entries)
    wider = plan.tracking(features_named(book.in_force, plan))
    examples = censoring.weighed(Examples.of(wider, timeline, progress, censoring.needed))

    seen = max(seen, int(time[0]) - 1)
    unseen = time[(time > seen) & (time <= until)]
    start = _judging_starts(unseen, time[censoring.truth == FRAUD], delay)
    earlier = examples.as_known_by(start)
    can_part = until - seen >= 3 * delay and rarer(earlier.fraud) >= FEWEST_FRAUDS
    if not (is_apart := can_part and not hurry):
        earlier = examples[examples.time <= start]
    earlier = replace(earlier, plan=plan, matrix=earlier.matrix[: len(plan.features)])
    comparison = _tried(live, gathered, censoring, earlier, method, (time > start), progress)
    if comparison["gain"] and not is_apart:
        why = (
            "as asked"
            if hurry
            else f"which takes {lasting(3 * delay / 1e6)} of new, labelled events"
        )
        comparison["notes"].append(
            f"The gain is optimistic: no delay was left between fitting and judging, {why}."
        )
    comparison["notes"] += [*gathered.events.notes, *_missing_history(live, time)]

    fitted = train.fit(examples, progress, method, book, len(plan.features))
    if believed := int(np.count_nonzero(censoring.believed > 0)):
        fitted.report["judged"]["optimistic"] = fitted.report["judged"]["optimistic"] or (
            f"{counted(believed, 'event')} were turned away, and count by their old scores."
        )
    model = train.assembled(
        fitted, examples, book, live.secret, lambda own: History.of(own, timeline, progress)
    )
    return _with_ids(model, gathered), comparison


def follow(folder: Path, database: Database, version: str | None = None) -> Version:
    """Replay the events since a challenger was trained, and compare on those that are mature."""
    registry, live = Registry(folder, database), Model.load(folder)
    known = registry.challenger(version)
    model, gathered = registry.load(known.version), _gathered(live, database, None)
    time, table = gathered.timeline.whole.time, gathered.events.table
    if not len(time):
        raise InputError("the store holds no event to compare the models on.")
    (seen, delay), (own_seen, own_delay) = _seen(live), _seen(model)
    old, new = (Side(gathered.scores(one), one.policy) for one in (live, model))
    later = (time > own_seen + own_delay) & np.isfinite(old.scores + new.scores)
    amounts = amounts_of(live.spec, table)[later]
    shadowing = shadowed(*(side.policy.decide(side.scores[later], amounts) for side in (old, new)))
    censoring = Censoring.of(gathered, live.policy, int(time[-1]) - delay)
    found = compare(gathered, censoring, later & (time > seen + delay), old, new)
    before = known.comparison
    if before is None or before["against"] != live.version:
        before = uncompared("too few frauds have matured since both were trained")
    # Later evidence takes over once it is as plentiful as the earlier, or leaves no doubt.
    if found and (
        found["frauds"] >= before["frauds"] or found["is_better"] or found["gain"]["high"] < 0
    ):
        before = found
    return registry.note(known.version, before | {"against": live.version}, shadowing)


def _gathered(live: Model, database: Database, files: Events | None) -> Gathered:
    if live.plan.timing is None:
        raise InputError(
            "this model has no time column, so no event can mature. Use `tillwatch export` and "
            "`tillwatch train`."
        )
    with database.frozen() as connection:
        return gather(live, connection, files)


def _seen(model: Model) -> tuple[int, int]:
    """Up to when it was trained on events, and the delay."""
    assert model.plan.timing
    assert isinstance(model.past, History)
    return model.past.clock - model.plan.timing.delay, model.plan.timing.delay


def _check_labelled(live: Model, gathered: Gathered, censoring: Censoring) -> None:
    """History that lacks its labels would be learnt as good, frauds and all."""
    rows = np.flatnonzero(
        gathered.served["decision"].is_null().to_numpy() & (censoring.truth != UNKNOWN)
    )
    edges = np.r_[-1, np.flatnonzero(censoring.truth[rows] == FRAUD), len(rows)]
    at = int(np.diff(edges).argmax())
    quiet = rows[edges[at] + 1 : edges[at + 1]]
    expected = len(quiet) * live.report.get("frauds", 0) / live.report.get("trained_on", 1)
    if expected >= TOO_MANY_TO_LACK and len(quiet) >= len(rows) / 10:
        first, last = gathered.timeline.whole.time[quiet[[0, -1]]]
        raise InputError(
            f"the history has no fraud among {len(quiet):,} mature events from {moment(first)} to "
            f"{moment(last)}, where about {expected:,.0f} would be usual, so their labels seem to "
            "be missing. Give the disputes with --labels or `tillwatch labels`, or export the "
            "label column too."
        )


def _judging_starts(unseen: Ints, frauds: Ints, delay: int) -> int:
    """Both are times of mature events. Judging takes those after this one."""
    third, until = int(unseen[len(unseen) * 2 // 3]) - 1, int(unseen[-1])
    enough = int(frauds[-JUDGED_FRAUDS]) if len(frauds) >= JUDGED_FRAUDS else third
    return max(third, min(enough, until - delay))


def _tried(
    live: Model,
    gathered: Gathered,
    censoring: Censoring,
    earlier: Examples,
    method: Method,
    judged: np.ndarray,
    progress: Progress,
) -> Comparison:
    frauds = int(np.count_nonzero(censoring.truth[judged] == FRAUD))
    before = int(np.count_nonzero(censoring.truth[np.unique(earlier.events)] == FRAUD))
    since = moment(gathered.timeline.whole.time[judged][0])
    too_few = uncompared(
        f"that takes {FEWEST_FRAUDS} mature frauds on either side of {since}. There are "
        f"{before:,} before and {frauds:,} after"
    )
    if min(frauds, rarer(earlier.fraud)) < FEWEST_FRAUDS:
        return too_few
    found = calibrated(earlier, method, lambda _, done: progress("Fitting a trial", done))
    trial = Model(found.plan, found.scorer, found.policy, no_history(), live.secret)
    progress("Comparing", None)
    sides = (Side(gathered.scores(model), model.policy) for model in (live, trial))
    return compare(gathered, censoring, judged, *sides) or too_few


def _missing_history(live: Model, time: Ints) -> list[str]:
    had, held = live.report.get("events", 0), int(np.count_nonzero(time <= sum(_seen(live))))
    if held >= 0.9 * had:
        return []
    return [
        f"The challenger learnt from only {held:,} of the {had:,} events behind the live model. "
        "Name their files after the model, or add them once with `tillwatch import`."
    ]


def _with_ids(model: Model, gathered: Gathered) -> Model:
    """Where the spec has no id, the store's own ids let later labels find these events."""
    past = model.past
    assert isinstance(past, History)
    if model.spec.column("id"):
        return model
    ids = hash_keys(gathered.served["id"].tail(len(past.events)), model.secret.key)
    return replace(model, past=replace(past, ids=ids))
