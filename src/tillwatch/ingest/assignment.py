"""Which column plays which role in a reading."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from tillwatch.errors import InputError
from tillwatch.ingest import words as w
from tillwatch.ingest.log import Log, quoted
from tillwatch.ingest.profiles import Profile, profiles, spread
from tillwatch.ingest.recognition import AFTER_PAYMENT
from tillwatch.ingest.roles import CURRENCY_CODES, Guess, guess_roles
from tillwatch.ingest.sheet import Sheet, header_key
from tillwatch.ingest.times import is_clock, is_day
from tillwatch.spec import SINGLE_ROLES, Spec
from tillwatch.spec.names import suggestion

ALWAYS_READ = ("id", "reference", "time", "label", "label_time", "outcome")
MAY_BE_ABSENT = ("id", "reference", "label", "label_time", "outcome")
CLOCK_WORDS = frozenset(
    ["time", "hora", "horario", "hour", "uhrzeit", "zeit", "heure", "ora", "tijd"]
)


@dataclass(frozen=True)
class Assignment:
    roles: dict[str, str]
    guessed: frozenset[str] = frozenset()
    left_out: dict[str, str] = field(default_factory=dict)


def with_label(spec: Spec, label: str, sheets: Sequence[Sheet]) -> Spec:
    """The spec after `--label`. A column of dates, such as `chargeback_date`, is a label too."""
    sheet = next((sheet for sheet in sheets if sheet.find(label)), None)
    if sheet is None:
        return spec
    column = str(sheet.find(label))
    name = next((name for name in spec.columns if sheet.find(name) == column), column)
    values = sheet.cells[column]
    role = (
        "label_time"
        if Profile(name, values, spread(values.drop_nulls())).kind == "time"
        else "label"
    )
    replaced = dict.fromkeys(spec.having("label", role), "ignore")
    return replace(spec, columns=spec.columns | replaced | {name: role})


def assign_roles(sheets: Sequence[Sheet], spec: Spec, log: Log) -> Assignment:
    """The spec's roles, then those of known exports, then guesses for the rest."""
    names = _names(sheets, spec)
    guesses: dict[str, Guess] = {}
    for name, (sheet, column) in names.items():
        if name not in spec.columns and column in sheet.roles:
            guess = Guess(sheet.roles[column], sheet.left_out.get(column, ""))
            rivals = [*spec.columns.values(), *(other.role for other in guesses.values())]
            if guess.role in SINGLE_ROLES and guess.role in rivals:
                guess = Guess("reference") if guess.role == "id" else Guess("ignore", "not needed")
            guesses[name] = guess
    unknown = [name for name in names if name not in spec.columns and name not in guesses]
    by_sheet = {id(names[name][0]): names[name][0] for name in unknown}
    sampled = {key: profiles(sheet) for key, sheet in by_sheet.items()}
    columns = [replace(sampled[id(names[n][0])][names[n][1]], name=n) for n in unknown]
    taken = [*spec.columns.values(), *(guess.role for guess in guesses.values())]
    if spec.column("label_time") and not spec.column("label"):
        taken += ["label"] * bool(w.FRAUD & set(w.words(str(spec.column("label_time")))))
    guessed = _in_context(guess_roles(columns, taken), spec)
    guesses |= guessed
    roles = {name: spec.columns.get(name) or guesses[name].role for name in names} | spec.columns
    for name in spec.having("id", "reference", "entity", "category", "number", "quantity"):
        if name in names and _holds_card_numbers(*names[name]):
            roles[name] = _as_card(name, roles[name], log)
    left_out = {name: guess.why for name, guess in guesses.items() if guess.role == "ignore"}
    return Assignment(roles, frozenset(guessed), left_out)


def columns_to_read(
    sheets: Sequence[Sheet],
    assigned: Assignment,
    only: Collection[str] | None,
    lenient: Collection[str],
    log: Log,
) -> dict[str, str]:
    """The columns to type, after checking that they are there. `lenient` roles may be absent."""
    needs_currency = only is None or any(assigned.roles.get(name) == "amount" for name in only)
    wanted = {
        name: role
        for name, role in assigned.roles.items()
        if role != "ignore"
        and (
            only is None
            or name in only
            or role in ALWAYS_READ
            or (role == "currency" and needs_currency)
        )
    }
    whole = [sheet for sheet in sheets if not sheet.partial]
    for name, role in list(wanted.items()):
        lacking = [sheet for sheet in whole if sheet.find(name) is None]
        if len(lacking) == len(whole) and role in lenient:
            del wanted[name]
        elif lacking and (role == "id" or role not in MAY_BE_ABSENT or len(lacking) == len(whole)):
            if "guessed" in lenient and len(lacking) < len(whole) and role not in SINGLE_ROLES:
                log.note(f"{lacking[0].name} has no column {quoted(name)}, so it is empty there.")
            else:
                raise _missing(name, role, lacking[0], assigned, "guessed" in lenient)
    return wanted


def clock_beside(sheet: Sheet, day: str, remembered: str | None, required: bool) -> str | None:
    """The column that holds the time of day, where `day` holds only dates."""
    days = spread(sheet.cells[day].head(100_000).drop_nulls())
    if not is_day(days):
        return None
    if remembered and (column := sheet.find(remembered)):
        return column
    names = sheet.cells.columns
    nearest = sorted(names, key=lambda name: abs(names.index(name) - names.index(day) - 0.1))[1:]
    for name in nearest:
        plainly_named = w.TIME | w.EVENT | CLOCK_WORDS | set(w.words(day)) >= set(w.words(name))
        if plainly_named and is_clock(spread(sheet.cells[name].head(100_000).drop_nulls())):
            return name
    if remembered and required:
        raise InputError(
            f"{sheet.name}: column {quoted(day)} holds only dates, and the column with the time "
            f"of day, {quoted(remembered)}, is missing. Export it too."
        )
    return None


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
    converted = not (CURRENCY_CODES | {"converted"}).isdisjoint(w.words(amount))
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
    values = sheet.cells[column].head(200).drop_nulls()
    return Profile(column, values, values).holds_card_numbers and values.n_unique() >= 3


def _as_card(name: str, role: str, log: Log) -> str:
    if role == "id":
        raise InputError(
            f"column {quoted(name)} holds full card numbers, which must not be written out as "
            'ids. Give it the role "card".'
        )
    log.note(f'Column {quoted(name)} holds full card numbers, so its role is "card".')
    return "card"


def _missing(
    name: str, role: str, sheet: Sheet, assigned: Assignment, training: bool
) -> InputError:
    used = {sheet.find(other) for other in assigned.roles if other not in assigned.guessed}
    spare = [column for column in sheet.cells.columns if column not in used]
    hint = suggestion(name, spare)
    hint = f" {hint}" if hint.endswith("?") else ""
    if training:
        fix = (
            "Rename the column, or correct [columns] in the spec. All files need the same columns."
        )
    else:
        fix = "Export it too, or give the file that has it with --join."
    return InputError(f'{sheet.name} has no column {quoted(name)} (role "{role}").{hint} {fix}')
