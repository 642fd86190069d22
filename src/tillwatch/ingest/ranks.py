"""How well a column fits each role that only one column can have.

Each function gives a rank, where lower fits better, or None for a column that does not fit.
"""

import re
from collections.abc import Callable, Mapping

from tillwatch.ingest import words as w
from tillwatch.ingest.currencies import CODE_WORDS
from tillwatch.ingest.meanings import label_meaning, plain
from tillwatch.ingest.outcomes import outcome_meaning
from tillwatch.ingest.profiles import Profile
from tillwatch.ingest.times import read_times

Rank = tuple[float, ...]
SURE_LABEL = frozenset(["fraud", "isfraud", "fraude", "fraudulent", "betrug", "label"])
WEAK_LABEL = (w.LABEL | w.GOOD_NEWS | {"bot", "spam", "fake"}) - SURE_LABEL - {"not", "non"}
NEVER_THE_TIME = w.LATER | w.FUTURE_DATE | {"birth", "dob", "born", "birthday", "due"}
TIME_UNITS = frozenset(["epoch", "unix", "ms", "s", "seconds"])


def label_rank(column: Profile) -> Rank | None:
    reasons = column.says(w.REASON)
    if column.kind not in ("flag", "whole", "text", "empty") or column.says(w.EARLIER):
        return None
    if not reasons and column.has_more_values_than(12):
        return None
    values = {plain(value) for value in column.values.unique(maintain_order=True).head(100)}
    understood = None not in map(label_meaning, values)
    named = column.says_only(w.FRAUD | w.LABEL | w.GOOD_NEWS | w.LABEL_QUALIFIER)
    if named and column.says(SURE_LABEL) and (len(values) <= 5 or reasons):
        tier = int(column.says({"flagged"}))
    elif named and column.says(w.FRAUD - WEAK_LABEL) and (understood or reasons):
        tier = 1
    elif named and column.says(WEAK_LABEL) and understood and len(values) > 1:
        tier = 2
    elif understood and any(re.match("fraud|charged? ?back", value) for value in values):
        tier = 3
    else:
        return None
    return (column.kind == "empty", not understood, tier, len(column.words))


def _label_time_rank(column: Profile, label: str) -> Rank | None:
    """Named for reports of fraud, or after the label: `confirmed_at` beside `confirmed_fraud`."""
    named = column.says(
        w.REPORTED | (set(w.words(label)) - w.EVENT - w.TIME - w.GOOD_NEWS - {"is"})
    )
    if not named or column.says(w.EARLIER | {"due", "last"}):
        return None
    timely = column.kind == "time" or (column.kind == "empty" and column.says(w.TIME))
    return (len(column.words),) if timely or column.holds_epochs else None


def _time_rank(column: Profile) -> Rank | None:
    if column.says(NEVER_THE_TIME):
        return None
    named = column.says(w.TIME) and column.says_only(w.TIME | w.EVENT | TIME_UNITS)
    if column.says(w.OTHER_DATE):
        # A sign-up is the event only where nothing else is, and every row has one.
        whole = column.kind == "time" and column.filled == 1
        return (2,) if whole and not read_times(column.texts).values.has_nulls() else None
    if (column.kind == "time" or column.holds_epochs) and (named or column.filled > 0.9):
        return (0, column.filled < 0.75, not named, column.share(":") < 0.5)
    if named and column.kind in ("whole", "number") and not column.says({"day", "date"}):
        return (1,) if (column.numbers > 10_000).any() else None  # seconds from some start
    if named and column.kind == "text" and column.share(r"\d.*[-/.: ].*\d") > 0.5:
        return (3,)  # unreadable, which is better said than passed over
    return None


def _amount_rank(column: Profile) -> Rank | None:
    found = [w.AMOUNT.index(word) for word in column.words if word in w.AMOUNT]
    if not found or column.says(w.NOT_THE_AMOUNT):
        return None
    named = column.says_only(w.AMOUNT_QUALIFIER | CODE_WORDS | set(w.AMOUNT))
    unreadable = named and column.kind == "text" and column.share(r"\d") > 0.5
    if column.kind not in ("whole", "number") and not unreadable:
        return None
    if not named and not column.says({"amount", "amt", "price"}):
        return None
    return (not named, not column.says(CODE_WORDS | {"converted"}), min(found), len(column.words))


def names_an_event(column: Profile) -> bool:
    named = column.says_only(w.KEY | w.EVENT)
    is_code = column.says({"code"}) and not column.says({"order", "transaction"})
    return named and not is_code and not column.says({"fingerprint", "fp"})


def _id_rank(column: Profile) -> Rank | None:
    """A column called an id is one though some repeat, so that the repeats get reported."""
    if not names_an_event(column) or column.kind not in ("whole", "text", "flag"):
        return None
    sure = column.says({"id", "uuid"}) and not column.says({"item", "ad"})
    least = 0.5 if sure else 0.9 if column.says(w.KEY) else 0.98
    if column.uniqueness <= least or column.filled < 0.7:
        return None
    own = column.words == ("id",) or column.says({"event"})
    return (-round(column.uniqueness * column.filled, 1), not sure, not own)


def outcome_rank(column: Profile) -> Rank | None:
    if w.stop_named(column.name) and column.kind in ("flag", "time"):
        return (2,)
    named = column.says(w.OUTCOME) and column.says_only(w.OUTCOME | w.OUTCOME_OWNER)
    if not named or column.kind != "text" or column.has_more_values_than(30):
        return None
    known = [text for text in column.texts.unique() if outcome_meaning(text) is not None]
    mostly = int(column.texts.is_in(known).sum()) >= len(column.texts) / 2
    if not any(map(outcome_meaning, known)) or (column.says({"state", "estado"}) and not mostly):
        return None  # "OK" is also Oklahoma.
    return (not column.says({"payment", "financial"}),)


def ranks_by_role(holders: Mapping[str, str]) -> dict[str, Callable[[Profile], Rank | None]]:
    """In the order in which roles are given. `holders` names the columns that got one so far."""
    return {
        "label": label_rank,
        "label_time": lambda column: _label_time_rank(column, holders.get("label", "")),
        "time": _time_rank,
        "amount": _amount_rank,
        "id": _id_rank,
        "outcome": outcome_rank,
    }
