"""Tables and curves as the plain data that the terminal and the report show."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tillwatch.featurize.words import counted
from tillwatch.ingest.log import listing
from tillwatch.studies.recipes.steps import Step

Axis = tuple[str, str]  # a name, and one of the formats: text, count, share, number or money
MOST_POINTS = 200


@dataclass
class Exhibits:
    made: list[dict[str, Any]] = field(default_factory=list)
    section: str = ""

    def add(self, kind: str, title: str, note: str, **content: Any) -> None:
        heading = {"kind": kind, "section": self.section, "title": title, "note": note.strip()}
        self.made.append(heading | _plain(content))

    def table(
        self,
        title: str,
        columns: Mapping[str, str],
        rows: Iterable[Sequence[Any]],
        note: str = "",
        headline: bool = False,
    ) -> None:
        named = [_axis(column) for column in columns.items()]
        self.add("table", title, note, columns=named, rows=list(rows), headline=headline)

    def curves(
        self,
        title: str,
        x: Axis,
        y: Axis,
        lines: Mapping[str, tuple[Any, Any]],
        note: str = "",
        marks: Mapping[str, tuple[float, float]] | None = None,
    ) -> None:
        self.add(
            "curves",
            title,
            note,
            x=_axis(x),
            y=_axis(y),
            lines=[{"name": n, "x": _few(xs), "y": _few(ys)} for n, (xs, ys) in lines.items()],
            marks=[{"name": n, "x": at, "y": up} for n, (at, up) in (marks or {}).items()],
        )

    def steps(self, steps: Iterable[Step], note: str = "") -> None:
        self.table(
            "What each step did to the training rows",
            {
                "Step": "text",
                "Rows": "count",
                "Frauds": "count",
                "Columns": "count",
                "Note": "text",
            },
            [
                (s.name[0].upper() + s.name[1:], len(s.after), s.after.fraud.sum(), *_effect(s))
                for s in steps
            ],
            f"Counts are of what each step left. No row that is judged is ever dropped. {note}",
        )


def _effect(step: Step) -> tuple[int, str]:
    before, after = step.before, step.after
    dropped = [name for name in before.names if name not in after.names]
    said = ""
    if step.skipped:
        said = f"Skipped: {step.skipped}."
    elif len(after) < len(before):
        said = f"Dropped {counted(len(before) - len(after), 'row')}."
    elif len(after.columns) < len(before.columns):
        said = f"Dropped {listing(dropped, 4)}."
    return len(after.columns), said


def _axis(axis: Axis) -> dict[str, str]:
    return {"name": axis[0], "format": axis[1]}


def _few(values: Any) -> Any:
    places = np.linspace(0, len(values) - 1, min(len(values), MOST_POINTS))
    return np.asarray(values)[places.round().astype(int)]


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {name: _plain(one) for name, one in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(one) for one in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
