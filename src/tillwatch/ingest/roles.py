"""Guessing each column's role from its name and its values."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from tillwatch.ingest import words as w
from tillwatch.ingest.currencies import UNITS_PER_DOLLAR
from tillwatch.ingest.meanings import label_meaning, outcome_meaning, plain
from tillwatch.ingest.profiles import Profile
from tillwatch.ingest.times import read_times

CURRENCY_CODES = frozenset(code.lower() for code in UNITS_PER_DOLLAR)
UNIQUE = 0.98
LATER = "written after the decision"
EDITABLE = "staff can edit it"
VERDICT = "another system's verdict"
LAST_DIGITS = "last digits would help to guess a card number"


@dataclass(frozen=True)
class Guess:
    role: str
    why: str = ""  # for "ignore"


def guess_roles(columns: Iterable[Profile], taken: Iterable[str]) -> dict[str, Guess]:
    """Roles for these columns. Those in `taken` that only one column can have are not given."""
    remaining, guesses = {column.name: column for column in columns}, {}
    taken = set(taken)
    for role, rank in SINGLE.items():
        ranked = [(fit, name) for name, c in remaining.items() if (fit := rank(c)) is not None]
        if ranked and role not in taken:
            name = min(ranked, key=lambda pair: pair[0])[1]
            guesses[name] = Guess(role)
            del remaining[name]
    timed = "time" in taken or Guess("time") in guesses.values()
    return guesses | {name: _guess(column, timed) for name, column in remaining.items()}


def label_rank(column: Profile) -> float | None:
    """Like the other ranks: lower fits better, and None does not fit."""
    if column.kind in ("nested", "clock", "number") or column.says(w.EARLIER):
        return None
    reasons = column.says({"reason"})
    if column.kind == "time" or (column.distinct > 12 and not reasons):
        return None
    values = {plain(value) for value in column.values.unique().head(100)}
    meanings = {label_meaning(value) for value in values}
    spelt_out = any(label_meaning(value) == "fraud" for value in values - {"0", "1"})
    understood = None not in meanings
    vocabulary = w.FRAUD | w.LABEL | w.GOOD_NEWS | w.LABEL_QUALIFIER
    rank = len(column.words) / 100 + (0 if understood else 5) + (column.kind == "empty") * 10
    if column.says_only(vocabulary):
        if column.says({"fraud", "isfraud", "fraude", "fraudulent", "label"}):
            return rank + column.says({"flagged"}) if len(values) <= 5 or reasons else None
        if column.says({"bot", "spam"}) and not understood:
            return None
        if column.says(w.FRAUD) and (understood or reasons):
            return rank + 1
        if column.says(w.LABEL | w.GOOD_NEWS - {"not", "non"}) and understood and len(values) > 1:
            return rank + 2
    return 3 if spelt_out and understood else None


def _label_time_rank(column: Profile) -> float | None:
    named = column.says(w.FRAUD | {"label", "labeled", "labelled", "reported", "known"})
    timely = column.kind == "time" or (
        column.kind in ("empty", "whole", "number") and column.says(w.TIME)
    )
    fits = named and timely and not column.says(w.EARLIER | w.STATISTIC | {"due", "last"})
    return len(column.words) if fits else None


def _time_rank(column: Profile) -> float | None:
    if column.says(w.LATER | w.FUTURE_DATE | {"birth", "dob", "born", "birthday", "due"}):
        return None
    named = column.says(w.TIME) and column.says_only(
        w.TIME | w.EVENT | {"epoch", "unix", "ms", "s"}
    )
    if column.kind in ("whole", "number"):
        if not column.says(w.TIME) or column.says(w.STATISTIC - {"seconds"} | w.OTHER_DATE):
            return None
        times = read_times(column.texts)
        elapsed = times.form == "seconds"
        long_enough = named and not column.says({"day", "date"}) and (column.numbers > 10_000).any()
        return (
            3 + elapsed if times.readable_share() > 0.5 and (long_enough or not elapsed) else None
        )
    if column.kind == "text" and named and column.share(r"\d.*[-/.: ].*\d") > 0.5:
        return 6  # Unreadable, which is better said than passed over.
    if column.kind != "time":
        return None
    if column.says(w.OTHER_DATE):
        return 5 if column.filled == 1 and not read_times(column.texts).values.has_nulls() else None
    return (
        (not named) + 4 * (1 - column.filled) + (column.share(":") < 0.5) / 2
        if named or column.filled > 0.9
        else None
    )


def _amount_rank(column: Profile) -> float | None:
    found = [w.AMOUNT.index(word) for word in column.words if word in w.AMOUNT]
    if not found or column.says(w.NOT_THE_AMOUNT - {"is"}) or column.is_code:
        return None
    exact = column.says_only(w.AMOUNT_QUALIFIER | CURRENCY_CODES | set(w.AMOUNT))
    unreadable = column.kind == "text" and exact and column.share(r"\d") > 0.5
    if column.kind not in ("whole", "number") and not unreadable:
        return None
    if exact:
        converted = column.says(CURRENCY_CODES | {"converted"})
        return min(found) - converted / 2 + len(column.words) / 100
    return 100 + min(found) if column.says({"amount", "amt", "price"}) else None


def names_an_event(column: Profile) -> bool:
    return (
        column.says_only(w.KEY | w.EVENT | {"de", "do", "da"})
        and not column.says({"fingerprint", "fp"})
        and column.words not in (("code",), ("item", "code"), ("payment", "code"))
    )


def _id_rank(column: Profile) -> float | None:
    if not names_an_event(column) or column.kind not in ("whole", "text", "flag"):
        return None
    sure = column.says({"id", "uuid"}) and not column.says({"item", "ad"})
    if column.uniqueness <= (0.5 if sure else 0.9) or column.filled < 0.7:
        return None
    if not column.says(w.KEY) and column.kind == "whole" and column.uniqueness < UNIQUE:
        return None
    own = column.words == ("id",) or column.says({"event"})
    return 10 * (1 - round(column.uniqueness * column.filled, 1)) + (not sure) + (not own) / 2


def _outcome_rank(column: Profile) -> float | None:
    if w.stop_named(column.name) and column.kind in ("flag", "time"):
        return 2
    if column.kind != "text" or column.distinct > 30 or not column.says(w.OUTCOME):
        return None
    known = sum(outcome_meaning(text) is not None for text in column.texts)
    if known < len(column.texts) / 2 or not column.says_only(w.OUTCOME | w.OUTCOME_OWNER):
        return None
    return 0 if column.says({"payment", "financial"}) else 1


SINGLE: dict[str, Callable[[Profile], float | None]] = {
    "label": label_rank,
    "label_time": _label_time_rank,
    "time": _time_rank,
    "amount": _amount_rank,
    "id": _id_rank,
    "outcome": _outcome_rank,
}


def _guess(column: Profile, timed: bool) -> Guess:
    if why := _why_unusable(column):
        return Guess("ignore", why)
    if column.kind in ("email", "ip", "card"):
        return Guess(column.kind)
    if column.kind == "time" or (column.says(w.OTHER_DATE) and _holds_epochs(column)):
        return Guess("date") if timed else Guess("ignore", "the events have no time to age it by")
    if (
        column.kind in ("flag", "whole", "number")
        and column.says_only(w.QUANTITY | w.EVENT | {"total", "items"})
        and column.says(w.QUANTITY)
    ):
        return Guess("quantity")
    if column.kind in ("flag", "number"):
        return Guess("number")
    if (
        column.kind == "whole"
        and not column.is_code
        and (
            column.says(w.STATISTIC)
            or column.words[:1] in (("num",), ("number",), ("total",), ("no",))
        )
    ):
        return Guess("number")
    return _by_name(column) or _by_values(column)


def _holds_epochs(column: Profile) -> bool:
    numeric = column.kind in ("whole", "number") and column.says(w.TIME | {"dob"})
    return numeric and not column.says(w.STATISTIC) and read_times(column.texts).form != "seconds"


def _why_unusable(column: Profile) -> str | None:
    if column.kind == "empty":
        return "empty"
    if column.kind == "nested":
        return "holds lists"
    if column.kind == "clock":
        return "a time of day alone"
    if column.says({"last"}) and ("4" in column.name or column.says({"four", "digits"})):
        return LAST_DIGITS
    if column.says({"cvv", "cvc", "password"}) and column.share(r"^\d{3,4}$") > 0.9:
        return "a security code"
    if column.says(w.EARLIER):
        return None
    if column.says({"risk", "radar"}) and column.says({"score", "level"}):
        return VERDICT
    if column.says(w.LATER) or (column.kind == "text" and _outcome_rank(column) is not None):
        return LATER
    return EDITABLE if column.says(w.EDITABLE) and column.kind == "text" else None


def _by_name(column: Profile) -> Guess | None:
    named = [word for word in column.words if word not in w.KEY | {"line", "metadata"}]
    head, keyed = named[-1] if named else "", column.says(w.KEY)
    is_text = column.kind == "text"
    if head in w.CURRENCY and is_text:
        return Guess("currency")
    if head in w.COUNTRY or (column.says(w.COUNTRY) and head in ("name", "iso")):
        return Guess("country")
    if head == "ip" or (column.says({"ip"}) and head in w.ADDRESS):
        return Guess("entity")  # The values are not addresses, so they stand in for them.
    if head in w.PHONE and column.share(r"\d{3}") > 0.5:
        return Guess("phone")
    if head == "email" or (column.says({"email"}) and head in w.ADDRESS):
        return Guess("email" if column.share("@") > 0.3 else "entity")
    if head in w.CARD and (keyed or column.distinct > 12 or column.share(r"\d{4}") > 0.5):
        return (
            Guess("ignore", LAST_DIGITS)
            if column.share(r"^\D*\d{4}$") > 0.9 and column.share(r"[*•]|[xX]{3}") > 0.9
            else Guess("card")
        )
    if head in w.ADDRESS:
        spelt_out = column.share(r"\S \S|[^\x00-\x7f]") > 0.3
        return Guess("address" if is_text and spelt_out and not keyed else _key_or_category(column))
    if head in w.NAME and is_text and column.says_only(w.NAME | w.NAME_OWNER):
        return Guess("name")
    if head in w.TEXT and is_text:
        return Guess("text")
    if (
        head in w.ACTOR
        or (not head and column.says(w.ACTOR))
        or (head == "name" and column.says(w.ACTOR))
    ):
        return Guess("entity" if keyed or not _has_few_kinds(column) else "category")
    if names_an_event(column) and column.uniqueness > 0.9 and (keyed or is_text):
        return Guess("reference")
    if head in w.CATEGORY:
        return Guess("category")
    if keyed and column.words[-1] in w.KEY:
        return _by_values(column, is_key=True)
    return None


def _has_few_kinds(column: Profile) -> bool:
    """A device column may hold kinds of device, not devices: then a few values fill it."""
    counts = column.texts.value_counts(sort=True, name="\0")["\0"]
    return len(column.texts) >= 100 and int(counts.head(5).sum()) > 0.8 * len(column.texts)


def _key_or_category(column: Profile) -> str:
    return "entity" if column.distinct > 50 or len(column.values) < 200 else "category"


def _by_values(column: Profile, is_key: bool = False) -> Guess:
    if column.is_counter:
        return Guess("ignore", "a row counter")
    if column.kind == "whole" and not (is_key or column.is_code):
        return Guess("number")
    if column.share(r"\S+ \S+ \S+ \S") > 0.5 and column.uniqueness > 0.3:
        return Guess("text")
    if column.uniqueness >= UNIQUE and len(column.values) >= 20:
        return Guess("ignore", "different in every row")
    if is_key:
        return Guess(_key_or_category(column))
    many = column.distinct > 1_000 or (column.distinct > 100 and column.uniqueness > 0.2)
    return Guess("entity" if many else "category")
