"""What the names in a condition stand for: the score, a column, a key inside one, or a feature."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from tillwatch.errors import InputError
from tillwatch.featurize.catalogue import plan_for
from tillwatch.featurize.event_signals import values_of
from tillwatch.featurize.keys import keys_of
from tillwatch.featurize.plan import Feature, Plan, signals_of
from tillwatch.featurize.words import unique_names
from tillwatch.spec import duration, identifier, microseconds
from tillwatch.spec.durations import PART
from tillwatch.spec.names import suggestion
from tillwatch.windows.labels import FAILURES, LABELS

SCORE = "score"
SCORE_COLUMN = "score column"  # the user's own column of that name
LATER = "is known only after the decision"
UNUSABLE = dict.fromkeys(["label", "label_time", "outcome", "reference"], LATER) | {
    "ignore": "is ignored. Give it a role in the spec, and train again"
}
WINDOWED = ("count", "share", *FAILURES, *LABELS)
OF_A_VALUE = ("sum", "mean", "spread", "ratio", "zscore", "trend")
SINCE = ("since_last", "since_first", "since_fraud", "since_good", "of_fraud")
WINDOW = re.compile(rf"_((?:{PART})+)$")


@dataclass(frozen=True)
class Field:
    """A column as rules see it, or a key inside a column."""

    column: str
    read: Callable[[pl.Series], pl.Series]
    sample: pl.Series


class Vocabulary:
    """Any key, measure and window make a feature's name, whether or not the plan has it."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._spec = plan, plan.spec
        self._keys, self._values = keys_of(plan.spec), values_of(plan.spec)
        self._names = unique_names(plan.spec.columns)
        self.features: dict[str, Feature] = {}  # those resolved so far
        self.fields = {
            SCORE_COLUMN if name == SCORE else name: self._field(column)
            for column, name in self._names.items()
            if plan.spec.columns[column] not in UNUSABLE
        }
        for name, key in self._keys.items():
            if name not in self._names.values():
                self.fields[name] = Field(key.column, key.derive, pl.Series(["1"]))

    def resolve(self, written: str, quoted: bool) -> str:
        is_column = quoted and written in self._names
        name = self._names[written] if is_column else identifier(written)
        if name == SCORE:
            return SCORE_COLUMN if is_column and SCORE_COLUMN in self.fields else SCORE
        if name in self.fields:
            return name
        for column, own in self._names.items():
            if own == name:
                raise InputError(f'column "{column}" {UNUSABLE[self._spec.columns[column]]}.')
        if (feature := self._known.get(name) or self._parsed(name)) is None:
            hint = suggestion(name, self._choices(name))
            hint += " Text goes in single quotes." * (quoted or not hint.endswith("?"))
            raise InputError(f'there is no column or feature "{written[:80]}". {hint}')
        self.features[name] = feature
        return name

    def _field(self, column: str) -> Field:
        role, zone = self._spec.columns[column], self._spec.time_zone or "UTC"
        if role in ("amount", "quantity", "number"):
            return Field(column, lambda v: v.cast(pl.Float64).fill_nan(None), pl.Series([1.0]))
        if role in ("time", "date"):
            return Field(
                column,
                lambda times: times.dt.convert_time_zone(zone).dt.replace_time_zone(None),
                pl.Series([0], dtype=pl.Datetime("us")),
            )
        # Always text: one file holds a key as 123 and the next as "123".
        return Field(column, lambda keys: keys.cast(pl.String), pl.Series(["1"]))

    @cached_property
    def _known(self) -> dict[str, Feature]:
        plan = self._plan
        signals = (Feature(name, "signal") for name in signals_of(self._spec, plan.gibberish))
        others = signals if plan.timing else plan_for(self._spec, None).features
        return {feature.name: feature for feature in (*others, *plan.features)}

    def _parsed(self, name: str) -> Feature | None:
        if (timing := self._plan.timing) is None:
            return None
        window = found[1] if (found := WINDOW.search(name)) else ""
        for key, rest in self._keyed(name.removesuffix(f"_{window}")):
            for measure, (kind, of) in self._measures(bool(window)).items():
                if measure != rest:
                    continue
                longest = timing.horizon - timing.delay * (kind in LABELS)
                if window and not 0 < microseconds(window) <= longest:
                    raise InputError(
                        f"the window of {name} must be above zero and at most {duration(longest)}."
                    )
                against = duration(timing.memory) if kind == "trend" else ""
                return Feature(name, kind, key, window, of, against)
        return None

    def _keyed(self, name: str, key: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str]]:
        """Each way to read the start of a name as a key, with what is left."""
        if key or name.startswith("all_"):
            yield key, name if key else name.removeprefix("all_")
        for part in self._keys:
            if name.startswith(f"{part}_") and part not in key and len(key) < 4:
                yield from self._keyed(name.removeprefix(f"{part}_"), (*key, part))

    def _measures(self, windowed: bool) -> dict[str, tuple[str, str]]:
        if windowed:
            pairs = [(kind, "") for kind in WINDOWED] + [("distinct", key) for key in self._keys]
            pairs += [(kind, value) for kind in OF_A_VALUE for value in self._values]
        else:
            pairs = [(f"seconds_{kind}", "") for kind in SINCE]
            pairs += [("last_fraud", value) for value in self._values]
        return {f"{kind}_{of}".rstrip("_"): (kind, of) for kind, of in pairs}

    def _choices(self, name: str) -> list[str]:
        choices = [SCORE, *self.fields, *self._known]
        if self._plan.timing:
            window = found[0] if (found := WINDOW.search(name)) else "_1h"
            measures = [*self._measures(False), *(m + window for m in self._measures(True))]
            keys = [key for key in self._keys if key[:1] == name[:1]][:20]
            choices += [f"{key}_{measure}" for key in ("all", *keys) for measure in measures[:300]]
        return choices
