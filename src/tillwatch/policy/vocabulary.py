"""What the names in a condition stand for: the score, a column, a key inside one, or a feature."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from tillwatch.errors import InputError
from tillwatch.featurize.catalogue import plan_for
from tillwatch.featurize.keys import keys_of
from tillwatch.featurize.naming import Naming
from tillwatch.featurize.plan import Feature, Plan, signals_of
from tillwatch.featurize.words import unique_names
from tillwatch.ingest import Extent
from tillwatch.spec import identifier
from tillwatch.spec.names import suggestion

SCORE = "score"
SCORE_COLUMN = "score column"  # the user's own column of that name
LATER = "is known only after the decision"
UNUSABLE = dict.fromkeys(["label", "label_time", "outcome", "reference"], LATER) | {
    "ignore": "is ignored. Give it a role in the spec, and train again"
}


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
        self._naming = Naming(plan.spec, plan.timing) if plan.timing else None
        self._names = unique_names(plan.spec.columns)
        self.features: dict[str, Feature] = {}  # those resolved so far
        self.fields = {
            SCORE_COLUMN if name == SCORE else name: self._field(column)
            for column, name in self._names.items()
            if plan.spec.columns[column] not in UNUSABLE
        }
        for name, key in keys_of(plan.spec).items():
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
        naming = self._naming
        feature = self._known.get(name) or (naming.feature(name) if naming else None)
        if feature is None:
            others = naming.like(name) if naming else []
            hint = suggestion(name, [SCORE, *self.fields, *self._known, *others])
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
        others = signals if plan.timing else plan_for(self._spec, Extent()).features
        return {feature.name: feature for feature in (*others, *plan.features)}
