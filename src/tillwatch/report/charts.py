"""Charts as SVG with no script and no inline style, so that they survive mail and a strict CSP.

leather chooses the scales and ticks. Marks are placed in percent, so a chart fills any width while
its text keeps its size. Colours come from the stylesheet, by tone.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import cycle, groupby
from typing import Any, Literal

import leather
from markupsafe import Markup

from tillwatch.report.templating import render

Format = Callable[[float], str]
Values = Sequence[float | None]
Range = tuple[float, float]

# Also "good", "warn", "bad" and "muted".
TONES = ("first", "second", "third", "fourth", "fifth", "sixth")
MOST_TICKS, LABEL_CHARACTERS = 6, 36
NOTHING = Markup('<p class="muted">Nothing to draw.</p>')


def compact(value: float) -> str:
    """1500 is 1.5k."""
    for size, suffix in ((1e12, "T"), (1e9, "bn"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size * 0.9995:
            return f"{value / size:.3g}{suffix}"
    return f"{value:z.3g}"


def share(value: float) -> str:
    """0.025 is 2.5%."""
    return f"{compact(value * 100)}%"


@dataclass(frozen=True)
class Series:
    """A missing or NaN value leaves a gap. Without `x`, the values stand at 0, 1, 2..."""

    name: str
    y: Values
    x: Values | None = None
    style: Literal["line", "dashed", "dots", "joined"] = "line"
    tone: str | None = None

    def points(self) -> list[tuple[float, float] | None]:
        pairs = zip(range(len(self.y)) if self.x is None else self.x, self.y, strict=True)
        return [(x, y) if _are_known(x, y) else None for x, y in pairs]  # type: ignore[misc]


@dataclass(frozen=True)
class Bar:
    label: str
    value: float
    low: float | None = None  # with `high`, an interval
    high: float | None = None
    note: str = ""
    tone: str = "first"


class Axis:
    def __init__(self, values: Iterable[float], shown: Format = compact) -> None:
        known = [float(value) for value in values] or [0.0]
        low, high = min(known), max(known)
        if math.isclose(low, high, rel_tol=1e-6, abs_tol=1e-12):
            low, high = min(low, 0), max(high, 0)
        self._unit = 10.0 ** math.floor(math.log10(max(abs(low), abs(high)) or 1))
        # As printed, 0.1 ends on a tick. As a binary fraction it lies just past it.
        ends = (Decimal(f"{end / self._unit:.9g}") for end in (low, high))
        self._scale, self.shown = leather.Linear(*ends), shown

    def at(self, value: float) -> float:
        """In percent from the low end."""
        return round(float(self._scale.project(float(value) / self._unit, 0, 100)), 2)

    def down(self, value: float) -> float:
        return round(100 - self.at(value), 2)

    def ticks(self) -> list[tuple[float, str]]:
        values = [float(tick) * self._unit for tick in self._scale.ticks()]
        step = math.ceil(len(values) / MOST_TICKS)
        start = values.index(0) % step if 0 in values else 0
        return [(self.at(value), self.shown(value)) for value in values[start::step]]


def lines(
    series: Sequence[Series],
    *,
    labels: Sequence[str] | None = None,
    x_title: str = "",
    y_title: str = "",
    x_format: Format = compact,
    y_format: Format = compact,
    x_range: Range | None = None,
    y_range: Range | None = (0, 0),
) -> Markup:
    """Lines and dots. `labels`, such as dates, name x = 0, 1, 2... An axis covers its range."""
    known = [point for one in series for point in one.points() if point]
    if not known:
        return NOTHING
    across = Axis([*(x for x, _ in known), *(x_range or ())], x_format)
    up = Axis([*(y for _, y in known), *(y_range or ())], y_format)

    def place(x: float) -> float:
        return _slot(x, labels) if labels else across.at(x)

    drawn = []
    for one, tone in zip(series, cycle(TONES)):
        runs = [[p for p in run if p] for is_run, run in groupby(one.points(), bool) if is_run]
        dotted = [p for r in runs if one.style in ("dots", "joined") or len(r) == 1 for p in r]
        paths = [" ".join(f"{place(x):g},{up.down(y):g}" for x, y in run) for run in runs]
        drawn.append(
            {
                "name": one.name,
                "tone": one.tone or tone,
                "style": one.style,
                "paths": [] if one.style == "dots" else paths,
                "dots": [
                    (place(x), up.down(y), labels[int(x)] if labels else x_format(x), y_format(y))
                    for x, y in dotted
                ],
                "boxes": [],
            }
        )
    x_ticks = _label_ticks(labels) if labels else across.ticks()
    return _plot(drawn, x_ticks, up, x_title, y_title)


def columns(
    labels: Sequence[str],
    values: Mapping[str, Values],
    *,
    tones: Sequence[str] = TONES,
    x_title: str = "",
    y_title: str = "",
    y_format: Format = compact,
) -> Markup:
    """A column for each label. Several series are stacked, each side of zero."""
    if not (labels and values):
        return NOTHING
    ends = {(at, is_up): 0.0 for at in range(len(labels)) for is_up in (True, False)}
    spans: dict[str, list[tuple[int, float, float]]] = {name: [] for name in values}
    for name, heights in values.items():
        for at, height in enumerate(heights):
            if height and _are_known(height):
                spans[name].append((at, ends[at, height > 0], height))
                ends[at, height > 0] += height
    up, width = Axis(ends.values(), y_format), round(80 / max(len(labels), 6), 2)
    drawn = [
        {
            "name": name,
            "tone": tone,
            "style": "box",
            "paths": [],
            "dots": [],
            "boxes": [
                (
                    round(_slot(at, labels) - width / 2, 2),
                    up.down(max(start, start + height)),
                    width,
                    round(abs(up.at(start + height) - up.at(start)), 2),
                    labels[at],
                    y_format(height),
                )
                for at, start, height in spans[name]
            ],
        }
        for name, tone in zip(values, cycle(tones))
    ]
    return _plot(drawn, _label_ticks(labels), up, x_title, y_title)


def bars(rows: Sequence[Bar], shown: Format = compact) -> Markup:
    """A labelled bar for each row. Labels are HTML text, so long ones wrap."""
    rows = [row for row in rows if _are_known(row.value)]
    if not rows:
        return NOTHING
    ends = [end or 0 for row in rows for end in (0, row.value, row.low, row.high)]
    low, span = min(ends), max(ends) - min(ends) or 1
    return render(
        "bars.html", rows=rows, shown=shown, at=lambda v: round((v - low) / span * 100, 2)
    )


def swarm(rows: Mapping[str, Sequence[tuple[float, float | None]]], x_title: str = "") -> Markup:
    """A strip of dots for each row. A dot is a position, and a shade from 0 to 1 or None."""
    if not rows:
        return NOTHING
    across = Axis([0, *(x for dots in rows.values() for x, _ in dots)])
    strips = {
        name: [
            # The golden ratio spreads the dots evenly, and the same way each time.
            (across.at(x), round(20 + 60 * (n * 0.618 % 1)), _shade(shade))
            for n, (x, shade) in enumerate(dots)
        ]
        for name, dots in rows.items()
    }
    return render(
        "swarm.html", strips=strips, zero=across.at(0), ticks=across.ticks(), x_title=x_title
    )


def _plot(
    drawn: list[dict[str, Any]],
    x_ticks: list[tuple[float, str]],
    up: Axis,
    x_title: str,
    y_title: str,
) -> Markup:
    return render(
        "plot.html", series=drawn, x_ticks=x_ticks, up=up, x_title=x_title, y_title=y_title
    )


def _slot(index: float, labels: Sequence[str]) -> float:
    return round(100 * (index + 0.5) / len(labels), 2)


def _label_ticks(labels: Sequence[str]) -> list[tuple[float, str]]:
    """As many as fit a phone."""
    room = max(2, LABEL_CHARACTERS // (max(map(len, labels)) + 1))
    step = math.ceil(len(labels) / room)
    return [(_slot(at, labels), labels[at]) for at in range((step - 1) // 2, len(labels), step)]


def _shade(shade: float | None) -> str:
    return "muted" if shade is None else ("low", "middle", "high")[min(int(shade * 3), 2)]


def _are_known(*values: float | None) -> bool:
    return all(value is not None and math.isfinite(value) for value in values)
