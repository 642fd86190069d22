"""The spec's settings. Their annotations are the rules that a spec file is checked against."""

import codecs
import zoneinfo
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Annotated, Literal, Self, get_args

from tillwatch.errors import InputError
from tillwatch.spec.durations import microseconds
from tillwatch.spec.names import suggestion
from tillwatch.spec.tables import Within, from_toml, to_toml

Role = Literal[
    "id", "reference", "time", "label", "label_time", "outcome", "amount", "currency", "quantity",
    "entity", "card", "email", "name", "address", "ip", "phone", "country", "text", "date",
    "category", "number", "ignore",
]  # fmt: skip
ROLES: tuple[str, ...] = get_args(Role)
SINGLE_ROLES = ("id", "time", "amount", "label", "label_time", "outcome")
LARGEST_SPEC = 1_000_000

Domain = Literal["orders", "clicks", "listings"]
Decides = Literal["before payment", "before shipping"]
Outcome = Literal["paid", "failed", "declined", "cancelled", "refunded"]
Form = Literal["day-first", "month-first", "seconds", ".", ","]
LabelValue = bool | int | float | str
Money = Annotated[float, Within(0, 1e15, "an amount of zero or more")]
Price = Annotated[float, Within(1e-15, 1e15, "a number above zero")]
Share = Annotated[float, Within(0, 1, "a share from 0 to 1 (write 2% as 0.02)")]
Accuracy = Annotated[float, Within(0.5, 1, "a share from 0.5 to 1 (write 90% as 0.9)")]
Margin = Annotated[float, Within(1e-9, 1 - 1e-9, "a share between 0 and 1 (write 25% as 0.25)")]


@dataclass(frozen=True)
class Labels:
    """`fraud` alone makes every other value good. With `good` too, new values go by their words."""

    delay: str | None = None
    fraud: tuple[LabelValue, ...] | None = None
    good: tuple[LabelValue, ...] | None = None
    unknown: tuple[LabelValue, ...] = ()
    unreported: Literal["good", "unknown"] | None = None

    def __post_init__(self) -> None:
        if self.delay is not None:
            microseconds(self.delay)
        if self.fraud == ():
            raise InputError("fraud lists no value. Name those that mean fraud, or leave it out.")


@dataclass(frozen=True)
class Economics:
    margin: Margin | None = None
    chargeback_fee: Money | None = None
    review_cost: Money | None = None
    review_share: Share | None = None
    review_accuracy: Accuracy | None = None
    value: Price | None = None


@dataclass(frozen=True)
class Window:
    by: tuple[str, ...]
    over: tuple[str, ...]
    sum: tuple[str, ...] = ()
    distinct: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not self.by or not self.over:
            raise InputError('a window needs a key and a length: by = ["ip"] and over = ["1h"].')
        if not all(microseconds(length) for length in self.over):
            raise InputError("a window must be longer than zero.")


@dataclass(frozen=True)
class Rule:
    name: str
    when: str = ""
    action: Literal["approve", "review", "decline", "off"] = "review"
    shadow: bool = False


@dataclass(frozen=True)
class Formats:
    """How files are written. `dates`, `decimal` and `columns` settle what values leave open."""

    encoding: str | None = None
    sheet: str | None = None
    clock: str | None = None
    dates: Literal["day-first", "month-first"] | None = None
    decimal: Literal[".", ","] | None = None
    columns: dict[str, Form] = field(default_factory=dict)

    def __post_init__(self) -> None:
        try:
            "".encode(codecs.lookup(self.encoding or "utf-8").name)
        except LookupError:
            raise InputError(
                f'"{self.encoding}" is not an encoding. Try "utf-8", "cp1252" or "utf-16".'
            ) from None


@dataclass(frozen=True)
class Currency:
    """`rates` gives what one unit of each other currency is worth in `base`."""

    base: str | None = None
    rates: dict[str, Price] = field(default_factory=dict)


@dataclass(frozen=True)
class Spec:
    """Everything that a user may settle. What is left out is inferred in training."""

    domain: Domain | None = None
    time_zone: str | None = None
    decides: Decides | None = None
    incumbent: str | None = None
    columns: dict[str, str] = field(default_factory=dict)
    labels: Labels = Labels()
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    economics: Economics = Economics()
    formats: Formats = field(default_factory=Formats)
    currency: Currency = field(default_factory=Currency)
    windows: tuple[Window, ...] = ()
    rules: tuple[Rule, ...] = ()

    def __post_init__(self) -> None:
        for name, role in self.columns.items():
            if role not in ROLES:
                raise InputError(f'column "{name}": "{role}" is no role. {suggestion(role, ROLES)}')
        for role in SINGLE_ROLES:
            if len(names := self.having(role)) > 1:
                raise InputError(
                    f'"{names[0]}" and "{names[1]}" both have the role "{role}", which only one '
                    "column can have. Give the other another role."
                )
        names = [rule.name for rule in self.rules]
        if twice := [name for name in names if names.count(name) > 1]:
            raise InputError(f'two rules are named "{twice[0]}". Rename one.')
        if self.time_zone not in (None, "UTC"):
            _check_zone(str(self.time_zone))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        try:
            with Path(path).open(encoding="utf-8-sig") as file:
                text = file.read(LARGEST_SPEC + 1)
            if len(text) > LARGEST_SPEC:
                raise InputError("this is too large for a spec. Is it the right file?")
            return cls.from_toml(text)
        except OSError as error:
            raise InputError(
                f"{path}: cannot read the spec ({error.strerror}). `tillwatch init` writes one."
            ) from None
        except UnicodeDecodeError:
            raise InputError(f"{path}: a spec must be text saved as UTF-8.") from None
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    @classmethod
    def given(cls, spec: "Spec | str | PathLike[str] | None") -> "Spec | None":
        """The spec behind an argument, which may be a spec, a path or nothing."""
        if isinstance(spec, str | PathLike):
            return cls.load(spec)
        if spec is not None and not isinstance(spec, Spec):
            raise InputError(f"a spec is a tillwatch.Spec or a path, not a {type(spec).__name__}.")
        return spec

    @classmethod
    def from_toml(cls, text: str) -> Self:
        return from_toml(cls, text)

    def to_toml(self) -> str:
        return to_toml(self)

    def reading_as(self, other: "Spec") -> Self:
        """This spec, for files that are written as `other` says, and with its newer rates."""
        given = {name: value for name, value in vars(other.formats).items() if value}
        overruled = {"day-first", "month-first"} if other.formats.dates else set()
        overruled |= {".", ","} if other.formats.decimal else set()
        kept = {name: form for name, form in self.formats.columns.items() if form not in overruled}
        given["columns"] = kept | other.formats.columns
        if other.currency.base not in (None, self.currency.base):
            raise InputError(
                f'the model counts in "{self.currency.base}", so [currency] base cannot change.'
            )
        return replace(
            self,
            formats=replace(self.formats, **given),
            currency=replace(self.currency, rates=self.currency.rates | other.currency.rates),
            outcomes=self.outcomes | other.outcomes,
        )

    def having(self, *roles: str) -> list[str]:
        """The columns with any of these roles, in the spec's order."""
        return [name for name, role in self.columns.items() if role in roles]

    def column(self, role: str) -> str | None:
        """The first column with this role."""
        return next(iter(self.having(role)), None)


def _check_zone(name: str) -> None:
    try:
        zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        zones = sorted(zoneinfo.available_timezones())
        city = [zone for zone in zones if zone.lower().endswith("/" + name.lower())]
        hint = f'Did you mean "{city[0]}"?' if city else suggestion(name, zones)
        hint = hint if hint.endswith("?") else 'Write a name such as "Europe/Berlin".'
        raise InputError(f'time_zone: "{name}" is not a time zone. {hint}') from None
