"""Which features the roles imply, so that nobody has to write one."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product

from tillwatch.errors import InputError
from tillwatch.featurize.event_signals import values_of
from tillwatch.featurize.keys import keys_of
from tillwatch.featurize.naming import Naming
from tillwatch.featurize.pace import pace_of
from tillwatch.featurize.plan import Feature, Plan, signals_of
from tillwatch.featurize.words import unique_names
from tillwatch.ingest import Extent
from tillwatch.spec import ROLES, Spec, microseconds
from tillwatch.spec.names import suggestion
from tillwatch.windows import Timing

# Features of two keys grow with the square of the keys, so only the first few keys are paired.
PAIRED_ACTORS, PAIRED_GROUPS, PAIRED_NUMBERS = 8, 6, 4
# With fewer weeks than this, a weekday only names a stretch of the history.
WEEKDAYS_NEED = "28d"
ACCOUNT = "customer|user|account|buyer|seller|member|client"
WINDOW = r"_([1-9]\d{0,5}[smhdw])$"


@dataclass(frozen=True)
class Cast:
    """The names of the keys and values that play each part."""

    actors: list[str]
    groups: list[str]
    amount: list[str]  # one or none
    typical: list[str]  # values to set against what is usual in a group
    labelled: bool
    has_outcomes: bool


@dataclass(frozen=True)
class Lengths:
    every: Sequence[str]
    long: Sequence[str]
    sparse: Sequence[str]
    longest: Sequence[str]


def plan_for(spec: Spec, extent: Extent, only: Sequence[str] | None = None) -> Plan:
    """A name in `only` may ask for any window."""
    # So that the order of a file's columns changes nothing.
    spec = replace(spec, columns=dict(sorted(spec.columns.items(), key=_precedence)))
    cast, signals = _cast(spec), list(signals_of(spec))
    if spec.column("time") is None:
        if spec.windows:
            raise InputError('windows need a time column. Give one column the role "time".')
        timing, derived = None, list(_of_groups(cast))
    else:
        pace = pace_of(extent, spec.domain)
        every, longest = pace.windows, pace.windows[-1]
        lengths = Lengths(every, every[-4:], every[-3::-2][::-1], [longest])
        derived = [*_asked_for(spec), *_over_time(cast, lengths, longest, pace.is_busy)]
        if asked := sorted({m[1] for name in only or () if (m := re.search(WINDOW, name))}):
            derived += _over_time(cast, Lengths(asked, asked, asked, asked), longest, pace.is_busy)
        elif pace.span < microseconds(WEEKDAYS_NEED) and only is None:
            signals.remove("day_of_week")
        delay = microseconds(spec.labels.delay or "0s")
        reach = delay + max(microseconds(f.window or longest) for f in derived)
        horizon = max(microseconds(pace.horizon), reach)
        timing = Timing(delay, microseconds(longest), horizon)
    features: dict[str, Feature] = {}
    for feature in [*derived, *(Feature(name, "signal") for name in signals)]:
        features.setdefault(feature.name, feature)
    if timing and (others := [name for name in only or () if name not in features]):
        naming = Naming(spec, timing)
        features |= {name: found for name in others if (found := naming.feature(name))}
    plan = Plan(spec, timing, tuple(features.values()))
    return plan if only is None else plan.only(only)


def _precedence(entry: tuple[str, str]) -> tuple[bool, int, str]:
    """The buyer's account comes first, because every other key is paired with the first."""
    column, role = entry
    is_account = role == "entity" and re.search(ACCOUNT, column.lower())
    return not is_account, ROLES.index(role), column.lower()


def _cast(spec: Spec) -> Cast:
    keys, values, names = keys_of(spec), values_of(spec), unique_names(spec.columns)
    numbers = [names[column] for column in spec.having("number")]
    logarithms = [name for name in values if name not in names.values() and name != "unit_price"]
    return Cast(
        actors=[name for name, key in keys.items() if key.kind == "actor"],
        groups=[name for name, key in keys.items() if key.kind == "group"],
        amount=[names[column] for column in spec.having("amount")],
        typical=logarithms + (numbers if len(numbers) <= PAIRED_NUMBERS else []),
        labelled=spec.labels.unreported is not None,
        has_outcomes=spec.column("outcome") is not None,
    )


def _each(
    key: Sequence[str],
    kinds: str,
    windows: Iterable[str] = ("",),
    of: Iterable[str] = ("",),
    against: str = "",
) -> Iterator[Feature]:
    for kind, name, window in product(kinds.split(), of, windows):
        parts = [*(key or ["all"]), kind, name, window]
        yield Feature("_".join(filter(None, parts)), kind, tuple(key), window, name, against)


def _asked_for(spec: Spec) -> Iterator[Feature]:
    names = unique_names(spec.columns)

    def named(columns: Sequence[str], usable: Iterable[str], wanted: str) -> list[str]:
        fitting = [column for column in spec.columns if names[column] in set(usable)]
        for column in columns:
            if column not in fitting:
                role = spec.columns.get(column)
                why = f'its role is "{role}"' if role else "there is no such column"
                raise InputError(
                    f'a window cannot use "{column}" as {wanted}: {why}. '
                    + suggestion(column, fitting)
                )
        return [names[column] for column in columns]

    for window in spec.windows:
        key = named(window.by, keys_of(spec), "a key")
        summed = named(window.sum, values_of(spec), "a number")
        yield from _each(key, "count", window.over)
        yield from _each(key, "sum mean spread", window.over, summed)
        yield from _each(
            key, "distinct", window.over, named(window.distinct, keys_of(spec), "a key")
        )
        yield from _each(key, "seconds_since_last seconds_since_first")


def _over_time(cast: Cast, over: Lengths, longest: str, is_busy: bool) -> Iterator[Feature]:
    actors, groups = cast.actors[:PAIRED_ACTORS], cast.groups[:PAIRED_GROUPS]
    for actor in cast.actors:
        key = [actor]
        yield from _each(key, "count", over.every)
        yield from _each(key, "seconds_since_last seconds_since_first")
        yield from _each(key, "sum", over.sparse, cast.amount)
        yield from _each(key, "mean ratio", over.long, cast.amount)
        yield from _each(key, "spread zscore", over.longest, cast.amount)
        yield from _each(key, "zscore", over.longest, [f"log_{name}" for name in cast.amount])
        yield from _each(key, "spread", over.sparse[-1:], cast.amount)
        shorter = [window for window in over.long if window != longest]
        yield from _each(key, "trend", shorter, cast.amount, against=longest)
        yield from _each(key, "swing", over.sparse[-1:], cast.amount, against=longest)
        if cast.labelled:
            yield from _each(key, "fraud_count fraud_rate", over.long)
            yield from _each(key, "good_count", over.longest)
            yield from _each(key, "seconds_since_fraud seconds_since_good seconds_of_fraud")
            yield from _each(key, "last_fraud", of=cast.amount)
        if cast.has_outcomes:
            yield from _each(key, "failed_count", [*over.sparse, *over.longest])
    for actor in actors:
        others = [other for other in actors + groups if other != actor]
        yield from _each([actor], "distinct", [*over.sparse[-1:], *over.longest], others)
        for amount in cast.amount:
            yield from _each([actor, amount], "count", over.longest)
            yield from _each([actor], "distinct", over.longest, [amount])
    for pair in product([] if is_busy else actors[:1], actors[1:] + groups):
        yield from _each(pair, "seconds_since_first")
    for pair in product(actors[:1], actors[1:] if cast.labelled else ()):
        # A fraud that was odd for its customer tells against the customer, not against its device.
        for key in (list(pair), list(pair[::-1])):
            yield from _each(key, "last_fraud_ratio", over.longest, cast.amount)
    for group in cast.groups + cast.amount:
        key = [group]
        yield from _each(key, "count", over.sparse[:1])
        yield from _each(key, "share", [*over.sparse[-1:], *over.longest])
        yield from _each(key, "seconds_since_last")
        if group in cast.groups:
            yield from _each(key, "zscore", over.longest, cast.typical)
        if cast.labelled:
            yield from _each(key, "fraud_lift", [*over.sparse[-1:], *over.longest])
            yield from _each(key, "fraud_rate", over.longest)
        if cast.has_outcomes:
            yield from _each(key, "failed_count", over.sparse[:1])
    for pair in combinations(groups, 2):
        yield from _each(pair, "share", over.longest)
        if cast.labelled:
            yield from _each(pair, "fraud_lift", over.longest)
    yield from _each([], "count", over.every[:2])
    if cast.has_outcomes:
        yield from _each([], "failed_count", over.every[:2])


def _of_groups(cast: Cast) -> Iterator[Feature]:
    paired = cast.actors[:PAIRED_ACTORS] + cast.groups[:PAIRED_GROUPS]
    for name in cast.actors + cast.groups:
        yield from _each([name], "count")
        yield from _each([name], "offset zscore", of=cast.typical)
        if cast.labelled:
            yield from _each([name], "fraud_count good_count fraud_rate")
        if name in paired:
            yield from _each([name], "distinct", of=[other for other in paired if other != name])
    for pair in product(paired[:1], paired[1:]):
        yield from _each(pair, "count")
        yield from _each(pair, "offset", of=cast.typical)
        if cast.labelled:
            yield from _each(pair, "fraud_rate")
