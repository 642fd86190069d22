"""A comparison as plain text."""

from collections.abc import Iterator, Sequence
from typing import Any

from tillwatch.featurize.words import counted
from tillwatch.report.wording import cell
from tillwatch.studies.comparison import Comparison

FIGURES = {
    "economic_efficiency": ("Efficiency", "share"),
    "recall": ("Recall", "share"),
    "precision": ("Precision", "share"),
    "auc": ("AUC", "number"),
}


def comparison_lines(comparison: Comparison) -> Iterator[str]:
    for exhibit in comparison["exhibits"]:
        if exhibit.get("headline"):
            columns = [(column["name"], column["format"]) for column in exhibit["columns"]]
            yield from (f"{exhibit['title']}:", *_table(columns, exhibit["rows"]), "")
    judged = comparison["judged"]
    period = " to ".join(judged["period"] or ())
    yield (
        f"Judged on {counted(judged['events'], 'event')} "
        f"{f'from {period}' if period else 'held out at random'}, "
        f"{judged['frauds']:,} of them fraud:"
    )
    yield from _leaderboard(comparison["leaderboard"])
    yield "  = marks the leader, and those within noise of it."
    if judged["optimistic"]:
        yield f"  These figures are optimistic: {judged['optimistic']}"
    by_reason: dict[str, list[str]] = {}
    for skipped in comparison["skipped"]:
        by_reason.setdefault(skipped["reason"], []).append(skipped["name"])
    for reason, names in by_reason.items():
        yield f"Skipped, because {reason}: {'; '.join(names)}."
    yield from ("", *comparison["verdict"], "")
    winner = comparison["winner"]["name"]
    is_first = winner == comparison["leaderboard"][0]["name"]
    yield f"To train {'the winner' if is_first else 'the best that can be served'} ({winner}):"
    yield f"  {comparison['command']}"


def _leaderboard(rows: Sequence[dict[str, Any]]) -> list[str]:
    columns = [("", "text"), ("Money saved", "money"), ("±", "money"), *FIGURES.values()]
    cells = [
        [
            f"{'=' if row['within_noise'] else ' '} {row['name']}",
            (saved := row["money_saved"])["value"],
            (saved["high"] - saved["low"]) / 2,
            *(row[name] for name in FIGURES),
        ]
        for row in rows
    ]
    return _table(columns, cells)


def _table(columns: Sequence[tuple[str, str]], rows: Sequence[Sequence[Any]]) -> list[str]:
    """`columns` are titles and formats."""
    shown = []
    for place, (title, format_) in enumerate(columns):
        cells = [_printable(text) for text in (title, *(cell(row[place], format_) for row in rows))]
        align = str.ljust if format_ == "text" else str.rjust
        shown.append([align(text, max(map(len, cells))) for text in cells])
    return ["  ".join(["", *line]).rstrip() for line in zip(*shown, strict=True)]


def _printable(text: str) -> str:
    """Text from the user's file must not steer the terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text)
