"""A column after reading, and how its one format is chosen."""

from dataclasses import dataclass, replace

import polars as pl

EMPTY_WORDS = [
    "", "-", "--", "–", "—", "?", ".", "\\n", "#n/a", "n/a", "na", "n.a.", "<na>", "nan", "nat",
    "nil", "none", "null", "(null)", "(none)", "(blank)", "undefined", "unknown", "missing",
]  # fmt: skip


@dataclass(frozen=True)
class Parsed:
    """The masks mark rows; None stands for no row."""

    values: pl.Series
    bad: pl.Series | None = None
    form: str | None = None  # the format that the values proved, or that was assumed
    ambiguous: pl.Series | None = None  # rows that no value and no setting settles
    mixed: pl.Series | None = None  # rows in a second format, too many to be slips
    signs: pl.Series | None = None  # currency signs that stood beside numbers
    note: str | None = None

    def refusing(self, rows: pl.Series) -> "Parsed":
        bad = rows.fill_null(False)
        return replace(self, bad=some(bad if self.bad is None else bad | self.bad))

    def readable_share(self) -> float:
        bad = 0 if self.bad is None else int(self.bad.sum())
        return 1 - bad / max(1, bad + self.values.count())


@dataclass(frozen=True)
class Verdict:
    form: str | None
    ambiguous: pl.Series | None = None
    mixed: pl.Series | None = None


def settle(proofs: dict[str, pl.Series], either: pl.Series, assumed: str | None) -> Verdict:
    """Choose a format from the rows that only one format can read; `either` marks the others."""
    votes = {form: int(rows.sum()) for form, rows in proofs.items()}
    winner, second = sorted(votes, key=lambda form: (-votes[form], form != assumed))[:2]
    if not votes[winner]:
        undecided = assumed is None and either.any()
        return Verdict(assumed if either.any() else None, either if undecided else None)
    if assumed in votes and not votes[second] and votes[winner] < int(either.sum()) / 10:
        return Verdict(assumed)  # A few slips do not overturn a setting.
    is_mixed = votes[second] > max(1, votes[winner] / 20)
    return Verdict(winner, mixed=proofs[second] if is_mixed else None)


def some(mask: pl.Series) -> pl.Series | None:
    return mask.fill_null(False) if mask.any() else None
