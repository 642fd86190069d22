"""The frozen plan: what each feature is. Training makes it, and everything later follows it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from tillwatch.errors import InputError
from tillwatch.featurize.event_signals import Value, event_signals, values_of
from tillwatch.featurize.identity_signals import identity_signals
from tillwatch.featurize.keys import Key, keys_of
from tillwatch.featurize.signal import Signal
from tillwatch.featurize.words import unique_names
from tillwatch.identity.mashing import GibberishModel
from tillwatch.spec import Spec
from tillwatch.spec.names import suggestion
from tillwatch.windows import Timing


@dataclass(frozen=True)
class Feature:
    """`kind` is "signal", one of the kernel's, a quotient of two of those, or a group statistic."""

    name: str
    kind: str
    key: tuple[str, ...] = ()
    window: str = ""
    of: str = ""
    against: str = ""  # the longer window that a quotient compares with


@dataclass(frozen=True)
class Plan:
    spec: Spec
    timing: Timing | None  # None for a plain table, which has no time column
    features: tuple[Feature, ...]
    gibberish: GibberishModel | None = None  # the user's own, in place of the one that ships
    added: int = 0  # how many features, the last ones, came with rules after training
    is_wide: bool = False

    @cached_property
    def wide(self) -> "Plan":
        """The plan that also encodes what a later rule may use: actors, groups and the amount."""
        return replace(self, is_wide=True)

    @cached_property
    def _amounts(self) -> set[str]:
        names = unique_names(self.spec.columns)
        return {names[column] for column in self.spec.having("amount") if self.is_wide}

    @cached_property
    def keys(self) -> dict[str, Key]:
        """The keys that the features use."""
        used = {name for feature in self.features for name in feature.key}
        used |= {feature.of for feature in self.features if feature.kind == "distinct"}
        if self.is_wide:
            used |= self._amounts | {n for n, k in keys_of(self.spec).items() if k.kind != "plain"}
        return {name: key for name, key in keys_of(self.spec).items() if name in used}

    @cached_property
    def values(self) -> dict[str, Value]:
        used = {feature.of for feature in self.features if feature.kind != "distinct"}
        used |= self._amounts
        return {name: value for name, value in values_of(self.spec).items() if name in used}

    @cached_property
    def signals(self) -> dict[str, Signal]:
        used = {feature.name for feature in self.features if feature.kind == "signal"}
        signals = signals_of(self.spec, self.gibberish) if used else {}
        return {name: signal for name, signal in signals.items() if name in used}

    @cached_property
    def columns(self) -> set[str]:
        """The columns that the features are made from."""
        return {key.column for key in self.keys.values()}.union(
            *(value.columns for value in self.values.values()),
            *(signal.columns for signal in self.signals.values()),
        )

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    def tracking(self, features: Iterable[Feature]) -> "Plan":
        """With these features too, after its own, so that trees read the same rows."""
        return replace(self, features=tuple(dict.fromkeys([*self.features, *features])))

    def only(self, names: Iterable[str]) -> "Plan":
        known = {feature.name: feature for feature in self.features}
        wanted = list(dict.fromkeys(names))
        for name in wanted:
            if name not in known:
                raise InputError(f'there is no feature "{name}". {suggestion(name, list(known))}')
        return replace(self, features=tuple(known[name] for name in wanted))


def signals_of(spec: Spec, gibberish: GibberishModel | None = None) -> dict[str, Signal]:
    signals: dict[str, Signal] = {}
    for signal in event_signals(spec) + identity_signals(spec.columns, gibberish):
        signals.setdefault(signal.name, signal)
    return signals
