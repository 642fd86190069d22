"""Guessing each column's role from its name and its values."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from tillwatch.ingest import words as w
from tillwatch.ingest.profiles import Profile
from tillwatch.ingest.ranks import names_an_event, outcome_rank, ranks_by_role

LATER = "written after the decision"
EDITABLE = "staff can edit it"
VERDICT = "another system's verdict"
UNIQUE = "different in every row"
LAST_DIGITS = "last digits would help to guess a card number"
UNUSABLE_KINDS = {"empty": "empty", "nested": "holds lists", "clock": "a time of day alone"}
COUNTING = ("num", "number", "total", "no")
NUMERIC = ("flag", "whole", "number")


@dataclass(frozen=True)
class Guess:
    role: str
    why: str = ""  # for "ignore"


def guess_roles(columns: Iterable[Profile], known: Mapping[str, str]) -> dict[str, Guess]:
    """Roles for these columns. `known` gives the column that already has a role, by role."""
    remaining, holders, guesses = {column.name: column for column in columns}, dict(known), {}
    for role, rank_of in ranks_by_role(holders).items():
        if role in holders:
            continue
        ranks = {n: rank for n, c in remaining.items() if (rank := rank_of(c)) is not None}
        if ranks:
            name = holders[role] = min(ranks, key=ranks.__getitem__)
            guesses[name] = Guess(role)
            del remaining[name]
    return guesses | {name: _guess(c, "time" in holders) for name, c in remaining.items()}


def _guess(column: Profile, timed: bool) -> Guess:
    if why := _why_unusable(column):
        return Guess("ignore", why)
    if column.kind in ("email", "ip", "card"):
        return Guess(column.kind)
    if column.holds_currencies:
        return Guess("currency")
    if column.kind == "time" or column.holds_epochs:
        return Guess("date") if timed else Guess("ignore", "the events have no time to age it by")
    if role := _as_measure(column) or _as_personal(column):
        return Guess(role)
    return _as_code(column, timed) or _by_values(column)


def _why_unusable(column: Profile) -> str | None:
    if column.kind in UNUSABLE_KINDS:
        return UNUSABLE_KINDS[column.kind]
    if column.says({"last"}) and ("4" in column.name or column.says({"four", "digits"})):
        return LAST_DIGITS
    if column.says({"cvv", "cvc"}) and column.share(r"^\d{3,4}$") > 0.9:
        return "a security code"
    if column.says(w.EARLIER):
        return None
    if column.says({"risk", "radar"}) and column.says({"score", "level"}):
        return VERDICT
    if column.says({"review", "moderation"}) and column.says(w.OUTCOME):
        return LATER
    if column.says(w.LATER) or outcome_rank(column) is not None:
        return LATER
    return EDITABLE if column.says(w.EDITABLE) and column.kind == "text" else None


def _head(column: Profile) -> str:
    """The word that says what a column holds: "customer" in `customer_id`, "zip" in `ship_zip`."""
    named = [word for word in column.words if word not in w.KEY | w.AFTER_THE_HEAD]
    return named[-1] if named else ""


def _as_measure(column: Profile) -> str | None:
    if column.kind not in NUMERIC:
        return None
    if column.says(w.QUANTITY) and column.says_only(w.QUANTITY | w.EVENT | {"total", "items"}):
        return "quantity"
    measured = column.says(w.STATISTIC) or next(iter(column.words), "") in COUNTING
    if column.kind == "number":
        is_code = _head(column) in ("version", "os") or column.says_only(w.ADDRESS | {"ip"})
        return None if is_code and not measured else "number"
    return "number" if column.kind == "flag" or (measured and not column.is_code) else None


def _as_personal(column: Profile) -> str | None:
    head, is_text = _head(column), column.kind == "text"
    if head in w.ADDRESS and column.says({"ip", "email"}):
        head = "ip" if column.says({"ip"}) else "email"
    if head in ("ip", "email"):
        # Hashes and numbers that stand in for addresses still link events.
        return "email" if column.share("@") > 0.3 else "entity"
    if head in w.COUNTRY or (column.says(w.COUNTRY) and head in ("name", "iso")):
        return "country"
    if head in w.PHONE and column.share(r"\d{3}") > 0.5:
        return "phone"
    if head in w.CARD and (
        column.says(w.KEY) or column.has_more_values_than(12) or column.share(r"\d{4}")
    ):
        return "card"
    if head in w.ADDRESS:
        spelt_out = is_text and column.share(r"\S \S|[^\x00-\x7f]") > 0.3
        return "address" if spelt_out and not column.says(w.KEY) else _key_or_category(column)
    if is_text and column.says(w.NAME) and column.says_only(w.NAME | w.NAME_OWNER):
        return "name"
    return "text" if is_text and head in w.TEXT else None


def _as_code(column: Profile, timed: bool) -> Guess | None:
    head, keyed = _head(column), column.says(w.KEY)
    if head in w.CURRENCY and column.kind == "text":
        return Guess("currency")
    if head in w.ACTOR or (head in ("", "name") and column.says(w.ACTOR)):
        if column.uniqueness == 1 and len(column.cells) >= 200:
            # In a plain table of sellers or publishers, labels may name them by this.
            return Guess("ignore", UNIQUE) if timed else Guess("reference")
        return Guess("entity" if keyed or not _has_few_kinds(column) else "category")
    if names_an_event(column) and column.uniqueness > 0.9 and (keyed or column.kind == "text"):
        return Guess("reference")
    if head in w.CATEGORY:
        return Guess("category")
    return _by_values(column, is_key=True) if keyed and column.words[-1] in w.KEY else None


def _has_few_kinds(column: Profile) -> bool:
    """A device column may hold kinds of device, not devices: then a few values fill it."""
    commonest = column.texts.unique_counts().top_k(5)
    return len(column.texts) >= 100 and int(commonest.sum()) > 0.8 * len(column.texts)


def _key_or_category(column: Profile) -> str:
    return "entity" if len(column.cells) < 200 or column.has_more_values_than(50) else "category"


def _by_values(column: Profile, is_key: bool = False) -> Guess:
    if column.is_counter:
        return Guess("ignore", "a row counter")
    if column.kind == "whole" and not (is_key or column.is_code):
        return Guess("number")
    if column.share(r"\S+ \S+ \S+ \S") > 0.5 and column.uniqueness > 0.3:
        return Guess("text")
    if column.uniqueness >= 0.98 and len(column.cells) >= 20:
        return Guess("ignore", UNIQUE)
    if is_key:
        return Guess(_key_or_category(column))
    many = column.distinct > 1_000 or (column.distinct > 100 and column.uniqueness > 0.2)
    return Guess("entity" if many else "category")
