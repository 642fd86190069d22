"""A ring as a graph: events are dots, joined to the keys that they share."""

from dataclasses import dataclass

import numpy as np

from tillwatch.console.events import Stored
from tillwatch.console.rings import Ring, RingKey
from tillwatch.windows.terms import Floats

Point = tuple[float, float]  # in percent of the drawing, so that text keeps its size
ROUNDS = 60
# In pixels, for a drawing of about this size.
SIZE, DOT, LETTER, MARGIN = np.array([440.0, 340.0]), 11.0, 3.4, np.array([12.0, 6.0])
LONGEST_LABEL = 22


@dataclass(frozen=True)
class Hub:
    """Keys that join the same events are one node, as a buyer's card and e-mail often are."""

    keys: list[RingKey]
    label: str
    at: Point

    @property
    def width(self) -> float:
        return 2 * _half_width(self.label)


@dataclass(frozen=True)
class Drawing:
    dots: list[tuple[Stored, Point]]
    hubs: list[Hub]
    lines: list[tuple[Point, Point, bool]]  # and whether it joins the suggested ring


def draw(ring: Ring) -> Drawing | None:
    groups: dict[tuple[int, ...], list[RingKey]] = {}
    for key in ring.keys:
        if len(key.events) > 1:
            groups.setdefault(tuple(key.events), []).append(key)
    if not groups:
        return None
    node = {event.number: place for place, event in enumerate(ring.events)}
    edges = [(node[n], len(node) + hub) for hub, numbers in enumerate(groups) for n in numbers]
    labels = [_label(keys) for keys in groups.values()]
    halves = np.array([(DOT, DOT)] * len(node) + [(_half_width(text), 12) for text in labels])
    points = _apart(_placed(len(halves), edges), halves)
    at: list[Point] = [(x, y) for x, y in (100 * points / SIZE).round(1).tolist()]
    return Drawing(
        list(zip(ring.events, at, strict=False)),
        [Hub(*hub) for hub in zip(groups.values(), labels, at[len(node) :], strict=True)],
        [(at[one], at[hub], ring.events[one].number in ring.suggested) for one, hub in edges],
    )


def _label(keys: list[RingKey]) -> str:
    label = ", ".join(key.noun for key in keys)
    if len(label) > LONGEST_LABEL:
        label = keys[0].noun[:LONGEST_LABEL] + f" +{len(keys) - 1}" * (len(keys) > 1)
    return label


def _half_width(label: str) -> float:
    return round(9 + LETTER * len(label), 1)


def _placed(nodes: int, edges: list[tuple[int, int]]) -> Floats:
    """By stress majorization: distances on the page follow those in the graph."""
    hops = np.full((nodes, nodes), 6.0)
    for one, other in edges:
        hops[one, other] = hops[other, one] = 1
    for via in range(nodes):
        hops = np.minimum(hops, hops[:, via, None] + hops[via])
    weights = hops**-2 * (1 - np.eye(nodes))
    points = np.random.default_rng(0).normal(size=(nodes, 2)) @ np.array([1, 1j])
    laplacian = np.linalg.inv(np.diag(weights.sum(axis=1)) - weights + 1 / nodes)
    for _ in range(ROUNDS):
        apart = points[:, None] - points
        points = laplacian @ (weights * hops * apart / (np.abs(apart) + 1e-9)).sum(axis=1)
    points *= np.exp(-0.5j * np.angle((points**2).sum()))  # The long axis lies across.
    plane = np.column_stack([points.real, points.imag])
    plane -= (plane.max(axis=0) + plane.min(axis=0)) / 2
    room = SIZE * (1 - 2 * MARGIN / 100)
    scale = np.minimum(room / (np.ptp(plane, axis=0) + 1e-9), 110)
    placed: Floats = SIZE / 2 + plane * scale
    return placed


def _apart(points: Floats, halves: Floats) -> Floats:
    """Push nodes off each other, each pair the shorter way."""
    needed, others = halves[:, None] + halves, 1 - np.eye(len(points))[:, :, None]
    for _ in range(ROUNDS):
        apart = points[:, None] - points
        overlap = np.maximum(needed - np.abs(apart), 0) * others
        shorter = overlap * (overlap <= overlap[:, :, ::-1])
        if shorter.max() < 1:
            break
        points = np.clip(points + (np.sign(apart) * shorter).sum(axis=1) / 2, halves, SIZE - halves)
    return points
