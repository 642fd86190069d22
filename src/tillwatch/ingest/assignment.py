"""Which column plays which role in a reading."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from tillwatch.errors import InputError
from tillwatch.ingest import words as w
from tillwatch.ingest.currencies import CODE_WORDS
from tillwatch.ingest.log import Log, quoted
from tillwatch.ingest.profiles import Profile, profile, profiles
from tillwatch.ingest.recognition import AFTER_PAYMENT, UNNEEDED
from tillwatch.ingest.roles import Guess, guess_roles
from tillwatch.ingest.sheet import Sheet, header_key
from tillwatch.spec import SINGLE_ROLES, Spec
from tillwatch.spec.names import suggestion

ALWAYS_READ = ("id", "reference", "time", "label", "label_time", "outcome")
MAY_BE_ABSENT = ("id", "reference", "label", "label_time", "outcome")


@dataclass(frozen=True)
class Assignment:
    roles: dict[str, str]
    guessed: frozenset[str] = frozenset()
    left_out: dict[str, str] = field(default_factory=dict)


def with_label(
    spec: Spec, label: str, sheets: Sequence[Sheet], label_files: Sequence[Sheet]
) -> Spec:
    """The spec after `--label`. A column of dates, such as `chargeback_date`, is a label too."""
    sheet = next((sheet for sheet in sheets if sheet.find(label)), None)
    if sheet is None:
        if any(other.find(label) for other in label_files):
            return spec
        hint = suggestion(label, [c for s in (*sheets, *label_files) for c in s.cells.columns])
        raise InputError(f"--label: {sheets[0].name} has no column {quoted(label)}. {hint}")
    values = sheet.cells[str(sheet.find(label))]
    name = next((name for name in spec.columns if sheet.find(name) == values.name), values.name)
    dated = profile(values).kind == "time"
    role = "label_time" if dated and _names_fraud(name) else "label"
    replaced = dict.fromkeys(spec.having("label", role), "ignore")
    return replace(spec, columns=spec.columns | replaced | {name: role})


def assign_roles(sheets: Sequence[Sheet], spec: Spec, log: Log) -> Assignment:
    """The spec's roles, then those of known exports, then guesses for the rest."""
    names = _names(sheets, spec)
    roles, left_out = dict(spec.columns), {}
    for name, (sheet, column) in names.items():
        if name not in roles and (role := sheet.roles.get(column)):
            if role in SINGLE_ROLES and role in roles.values():
                role = "reference" if role == "id" else "ignore"
            roles[name] = role
            if role == "ignore":
                left_out[name] = sheet.left_out.get(column, UNNEEDED)
    holders = {role: name for name, role in roles.items()}
    if dates_are_labels(spec):
        holders["label"] = holders["label_time"]
    unknown = {name: place for name, place in names.items() if name not in roles}
    guesses = _in_context(guess_roles(_profiles(unknown), holders), spec)
    roles |= {name: guess.role for name, guess in guesses.items()}
    left_out |= {name: guess.why for name, guess in guesses.items() if guess.role == "ignore"}
    for name in spec.having("id", "reference", "entity", "category", "number", "quantity"):
        if name in names and _holds_card_numbers(*names[name]):
            roles[name] = _as_card(name, roles[name], log)
    in_file_order = {name: roles[name] for name in names} | roles
    return Assignment(in_file_order, frozenset(guesses), left_out)


def check_ids_are_no_cards(sheets: Sequence[Sheet], spec: Spec) -> None:
    """Ids are written out again, and in scoring it is too late to give the column another role."""
    for sheet in sheets:
        if (column := sheet.find(spec.column("id") or "")) and _holds_card_numbers(sheet, column):
            raise InputError(
                f"{sheet.name}, column {quoted(column)}: these ids are card numbers, which must "
                "not be written out. Export the events with ids of their own."
            )


def column_of(table: pl.DataFrame, spec: Spec, role: str) -> pl.Series | None:
    name = spec.column(role)
    return None if name is None else table.get_column(name, default=None)


def dates_are_labels(spec: Spec) -> bool:
    """Whether a column such as `chargeback_date` marks the frauds merely by being filled."""
    return spec.column("label") is None and _names_fraud(spec.column("label_time") or "")


def _names_fraud(header: str) -> bool:
    return not (w.FRAUD | {"reported"}).isdisjoint(w.words(header))


def columns_to_read(roles: dict[str, str], only: Collection[str] | None) -> dict[str, str]:
    needed = {*ALWAYS_READ}
    if only is not None and any(roles.get(name) == "amount" for name in only):
        needed.add("currency")
    return {
        name: role
        for name, role in roles.items()
        if role != "ignore" and (only is None or name in only or role in needed)
    }


def present_columns(
    sheets: Sequence[Sheet],
    roles: dict[str, str],
    optional: Collection[str],
    training: bool,
    log: Log,
) -> dict[str, str]:
    """The columns that are there. Only those with an `optional` role may be absent altogether."""
    whole, present = [sheet for sheet in sheets if not sheet.partial], {}
    for name, role in roles.items():
        lacking = [sheet for sheet in whole if sheet.find(name) is None]
        if len(lacking) == len(whole):
            if role in optional:
                continue
            raise _missing(name, role, lacking[0], roles, training)
        if lacking and (role in ("id", "time", "amount") or not (training or role in optional)):
            raise _missing(name, role, lacking[0], roles, training)
        if lacking and training:
            log.note(f"{lacking[0].name} has no column {quoted(name)}, so it is empty there.")
        present[name] = role
    return present


def _profiles(columns: dict[str, tuple[Sheet, str]]) -> list[Profile]:
    sheets = {id(sheet): sheet for sheet, _ in columns.values()}
    sampled = {
        key: profiles(sheet, (column for own, column in columns.values() if own is sheet))
        for key, sheet in sheets.items()
    }
    return [replace(sampled[id(s)][column], name=name) for name, (s, column) in columns.items()]


def _names(sheets: Sequence[Sheet], spec: Spec) -> dict[str, tuple[Sheet, str]]:
    """Every column under one spelling, the spec's if it has one, with the sheet that says most."""
    names: dict[str, tuple[Sheet, str]] = {}
    for sheet in sheets:
        spelt = {sheet.find(name): name for name in [*names, *spec.columns]}
        spelt |= {name: name for name in spec.columns if name in sheet.cells}
        for column in sheet.cells.columns:
            name = spelt.get(column, column)
            best, there = names.get(name, (sheet, column))
            fuller = sheet.cells[column].count() > best.cells[there].count() and not sheet.partial
            names[name] = (sheet, column) if fuller else (best, there)
    return names


def _in_context(guesses: dict[str, Guess], spec: Spec) -> dict[str, Guess]:
    """Corrections that depend on other columns and on the rest of the spec."""
    amount = spec.column("amount") or next(
        (n for n, g in guesses.items() if g.role == "amount"), ""
    )
    converted = not (CODE_WORDS | {"converted"}).isdisjoint(w.words(amount))
    summed = {header_key(name) for window in spec.windows for name in window.sum}
    keys = {header_key(name) for window in spec.windows for name in window.by + window.distinct}
    for name, guess in guesses.items():
        if guess.role == "currency" and converted:
            guesses[name] = Guess("category")
        elif header_key(name) in keys and guess.role in ("ignore", "reference"):
            guesses[name] = Guess("entity")
        elif header_key(name) in summed and guess.role not in ("amount", "quantity"):
            guesses[name] = Guess("number")
        elif spec.decides == "before payment" and w.AFTER_PAYMENT & set(w.words(name)):
            guesses[name] = Guess("ignore", AFTER_PAYMENT)
    return guesses


def _holds_card_numbers(sheet: Sheet, column: str) -> bool:
    first = profile(sheet.cells[column].head(200))
    return first.holds_card_numbers and first.distinct >= 3


def _as_card(name: str, role: str, log: Log) -> str:
    if role == "id":
        raise InputError(
            f"column {quoted(name)} holds full card numbers, which must not be written out as "
            'ids. Give it the role "card".'
        )
    log.note(f'Column {quoted(name)} holds full card numbers, so its role is "card".')
    return "card"


def _missing(
    name: str, role: str, sheet: Sheet, roles: dict[str, str], training: bool
) -> InputError:
    used = {sheet.find(other) for other in roles} if not training else set()
    hint = suggestion(name, [column for column in sheet.cells.columns if column not in used])
    hint = f" {hint}" if hint.endswith("?") else ""
    if training:
        fix = "Correct [columns] in the spec, or export every file with the same columns."
    else:
        fix = "The model needs it: export it too, or give the file that has it with --join."
    return InputError(f'{sheet.name} has no column {quoted(name)} (role "{role}").{hint} {fix}')
