"""What the latest events show at once: a field that has gone empty, and a burst from one key."""

from collections.abc import Iterator

import numpy as np

from tillwatch.featurize.keys import keys_of
from tillwatch.featurize.words import lasting, moment, percent
from tillwatch.hashing import MISSING
from tillwatch.ingest.log import quoted
from tillwatch.model import Model
from tillwatch.monitor.findings import Finding
from tillwatch.monitor.traffic import WANTED_EVENTS, Traffic
from tillwatch.studies.baseline import BURST, Usual, is_filled
from tillwatch.windows.terms import Ints

# How many filled cells must have been expected, for a field to be called all but empty, and half.
LOOKS = ((40, 0.1), (400, 0.5))
SMALLEST_BURST, LARGE_BURST, MOST_BURSTS = 20, 100, 5


def empty_fields(usual: Usual, traffic: Traffic) -> Iterator[Finding]:
    for column, share in usual.filled.items():
        filled = is_filled(traffic.latest[column])
        for expected, part in LOOKS if share else ():
            events = int(np.ceil(expected / share))
            if part == LOOKS[-1][1]:
                events = max(events, min(WANTED_EVENTS, len(filled)))
            if events <= len(filled) and (now := filled[-events:].mean()) < part * share:
                text = (
                    f"The field {quoted(column)} has gone empty: {percent(now)} of the last "
                    f"{events:,} events have it, against at least {percent(share)} in training."
                )
                yield Finding("empty", column, text)
                break


def bursts(model: Model, usual: Usual | None, traffic: Traffic) -> Iterator[Finding]:
    """The keys of one burst make one finding. It names an event, never the key's value."""
    keys, table, time = keys_of(model.spec), traffic.latest, traffic.latest_time
    actors = {name: (BURST, 0.0) for name, key in keys.items() if key.kind == "actor"}
    found = []
    for name, (window, largest) in (usual.bursts if usual else actors).items():
        hashes = keys[name].hashes(table, model.secret.key)
        limit = _limit(largest) if usual else LARGE_BURST
        counts = _counts(hashes, time, window) * (time >= traffic.bursts_since)
        over = np.flatnonzero(counts > limit)
        peaks = over[np.argsort(-counts[over], kind="stable")]
        for peak in peaks[np.sort(np.unique(hashes[peaks], return_index=True)[1])][:MOST_BURSTS]:
            own = (hashes == hashes[peak]) & (time > time[peak] - window) & (time <= time[peak])
            column = model.spec.column("id") or ""
            example = f", such as {quoted(table[column][int(peak)])}" if column in table else ""
            text = (
                f"A burst from one {keys[name].noun}: {counts[peak]:,} events within "
                f"{lasting(window / 1e6)}, up to {moment(time[peak])}{example}."
            ) + f" The most in training was {largest:,.0f}." * bool(usual)
            found.append((own, Finding("burst", f"{name} {hashes[peak]}", text)))
    told = np.zeros(len(time), bool)
    for own, finding in sorted(found, key=lambda one: -one[0].sum())[: 4 * MOST_BURSTS]:
        if told[own].mean() < 0.5:
            yield finding
        told |= own


def _limit(largest: float) -> float:
    """A small largest burst says less about the next than a large one does."""
    return max(SMALLEST_BURST, min(10 * largest, LARGE_BURST), 3 * largest)


def _counts(hashes: Ints, time: Ints, window: int) -> Ints:
    """For each event, its key's events within the window that it ends."""
    events = len(time)
    owners = np.unique(hashes, return_inverse=True)[1] * events
    places = np.sort(owners + np.arange(events))
    first = np.searchsorted(places, owners + np.searchsorted(time, time - window, "right"))
    counts = np.searchsorted(places, owners + np.arange(events), "right") - first
    return np.where(hashes == MISSING, 0, counts)
