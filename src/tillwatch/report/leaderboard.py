"""A comparison as plain text."""

from collections.abc import Iterator, Sequence
from typing import Any

from tillwatch.featurize.words import counted
from tillwatch.report.summary import text_table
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
            yield from (f"{exhibit['title']}:", *text_table(columns, exhibit["rows"]), "")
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
    return text_table(columns, cells)
