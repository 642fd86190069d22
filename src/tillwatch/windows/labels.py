"""Loops over the second stream: what has become known of earlier events, by each event's time.

`settle` turns maturity and reports into changes of what is known. `tally` applies those changes
to one key's windows. Outcomes take the same road with no delay: failed in the place of fraud,
and stopped by the shop in the place of good.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tillwatch.jit import count_up_to, in_place, inline, jit
from tillwatch.windows.activity import SCALE
from tillwatch.windows.keys import NOBODY
from tillwatch.windows.terms import (
    FAILED,
    FRAUD,
    GOOD,
    PAID,
    SECOND,
    UNKNOWN,
    VOIDED,
    Ints,
    Marks,
    Matrix,
    Rows,
)

LABELS = ("fraud_count", "good_count", "fraud_rate", "fraud_lift")
LATEST_KNOWN = ("seconds_since_good", "seconds_since_fraud", "seconds_of_fraud", "last_fraud")
FAILURES = ("failed_count", "stopped_count")
# A rate starts as if this many events at the shop-wide rate had been seen.
PRIOR_EVENTS = 2.0
# How long an event is stopped: a failed payment may be tried again under the same id.
UNTIL_PAID, FOR_EVER = 1, 2


class Changes(NamedTuple):
    """Changes `upto[i]` to `upto[i + 1]` take effect just before the chunk's event i."""

    upto: Ints
    row: Ints
    mark: Marks


@inline
def _room_for(events: int, changes: int) -> Changes:
    return Changes(
        np.zeros(events + 1, np.int64), np.empty(changes, np.int64), np.empty(changes, np.uint8)
    )


@inline
def _note(changes: Changes, i: int, row: int, mark: int) -> None:
    at = changes.upto[i + 1]
    changes.row[at], changes.mark[at] = row, mark
    changes.upto[i + 1] += 1


@inline
def _learn(changes: Changes, i: int, row: int, mark: int, known: Marks, totals: Ints) -> None:
    if known[row] != mark:
        totals[known[row]] -= 1
        totals[mark] += 1
        known[row] = mark
        _note(changes, i, row, mark)


@inline
def _standing(row: int, verdicts: Marks, stopped: Marks) -> int:
    return UNKNOWN if stopped[row] and verdicts[row] == GOOD else int(verdicts[row])


@jit
def settle(
    time: Ints,
    first: int,
    begin: int,
    mature: Rows,
    oldest: Rows,
    reports: tuple[Ints, Ints, Marks],
    verdicts: Marks,
    stopped: Marks,
    known: Marks,
    totals: Ints,
) -> tuple[Changes, Changes, NDArray[np.float64], int]:
    """Returns changes of labels and of failures, the shop's fraud rate so far, and reports used.

    Rows before `mature[i + 1]` are mature for event i; those before `oldest[i + 1]` count no more.
    """
    report_time, report_event, report_kind = reports
    events = len(mature) - 1
    due = count_up_to(report_time, time[begin + events - 1])
    labels = _room_for(events, due + int(np.int64(mature[-1] - mature[0])))
    failures, prior, used = _room_for(events, due), np.empty(events), 0
    for i in range(events):
        now = begin + i
        labels.upto[i + 1], failures.upto[i + 1] = labels.upto[i], failures.upto[i]
        while used < due and report_time[used] <= time[now] and report_event[used] - first < now:
            row, kind = report_event[used] - first, report_kind[used]
            used += 1
            if row < oldest[i + 1]:
                continue
            if kind == FAILED:
                _note(failures, i, row, FRAUD)
            elif kind == VOIDED and not stopped[row]:
                _note(failures, i, row, GOOD)
            is_label = kind in (GOOD, FRAUD)
            is_revived = kind == PAID and stopped[row] == UNTIL_PAID
            if is_label:
                verdicts[row] = kind
            elif is_revived:
                stopped[row] = UNKNOWN
                _note(failures, i, row, UNKNOWN)
            elif kind != PAID:
                stopped[row] = max(stopped[row], UNTIL_PAID if kind == FAILED else FOR_EVER)
            if is_label or known[row] == GOOD or (is_revived and row < mature[i]):
                _learn(labels, i, row, _standing(row, verdicts, stopped), known, totals)
        for row in range(mature[i], mature[i + 1]):
            _learn(labels, i, row, _standing(row, verdicts, stopped), known, totals)
        stopped[now] = known[now] = UNKNOWN
        prior[i] = (totals[FRAUD] + 0.5) / (totals[FRAUD] + totals[GOOD] + 1)
    return labels, failures, prior, used


@in_place
def tally(
    changes: Changes,
    prior: NDArray[np.float64],
    marks: Marks,
    slots: Rows,
    begin: int,
    starts: Rows,
    spans: Ints,
    tallies: NDArray[np.int32],
    out: Matrix,
    at: int,
    outputs: Ints,
) -> None:
    """A key's tally for window w counts its rows from that window's start by their `marks`."""
    for i in range(starts.shape[1] - 1):
        for w, span in enumerate(spans):
            for old in range(starts[span, i], starts[span, i + 1]):
                tallies[w, slots[old], marks[old]] -= 1
        for change in range(changes.upto[i], changes.upto[i + 1]):
            row, mark = changes.row[change], changes.mark[change]
            for w, span in enumerate(spans):
                if row >= starts[span, i + 1]:
                    tallies[w, slots[row], marks[row]] -= 1
                    tallies[w, slots[row], mark] += 1
            marks[row] = mark
        slot, marks[begin + i] = slots[begin + i], UNKNOWN
        for w in range(len(spans)):
            tallies[w, slot, UNKNOWN] += 1
            frauds = np.nan if slot == NOBODY else tallies[w, slot, FRAUD]
            goods = np.nan if slot == NOBODY else tallies[w, slot, GOOD]
            labelled = frauds + goods if frauds + goods else np.nan
            odds = prior[i] / (1 - prior[i])
            rate = (frauds + PRIOR_EVENTS * prior[i]) / (labelled + PRIOR_EVENTS)
            # The key's odds of fraud over the shop's, shrunk by one event of the rarer class.
            lift = (frauds + max(1, odds)) / (goods * odds + max(1, odds))
            for kind, value in enumerate((frauds, goods, rate, lift)):
                if outputs[w, kind] >= 0:
                    out[outputs[w, kind], at + i] = value


@in_place
def latest_known(
    changes: Changes,
    marks: Marks,
    back: Rows,
    ahead: Rows,
    time: Ints,
    values: NDArray[np.float64],
    first: int,
    slots: Rows,
    begin: int,
    oldest: Rows,
    latest: Ints,
    out: Matrix,
    at: int,
    outputs: Ints,
) -> None:
    """`latest[slot, mark]` is 1 + the number of the key's latest event with that mark.

    Under UNKNOWN it is the key's latest event of any kind. `back` and `ahead` link a key's events:
    to find the fraud or good event before one that is corrected, and the event after the last good
    one, with which a run of frauds began.
    """
    for i in range(len(oldest) - 1):
        edge, now = np.int64(oldest[i + 1]), begin + i
        for change in range(changes.upto[i], changes.upto[i + 1]):
            row, mark = changes.row[change], changes.mark[change]
            slot, was = slots[row], marks[row]
            marks[row] = mark
            if mark != UNKNOWN:
                latest[slot, mark] = max(latest[slot, mark], first + row + 1)
            if was != UNKNOWN and latest[slot, was] == first + row + 1 and slot != NOBODY:
                while row >= edge and marks[row] != was:
                    row -= back[row]
                latest[slot, was] = first + row + 1 if row >= edge else 0
        slot, marks[now] = slots[now], UNKNOWN
        previous = max(latest[slot, UNKNOWN] - 1 - first, -1)
        back[now], ahead[now], latest[slot, UNKNOWN] = now - previous, 0, first + now + 1
        if previous >= 0:
            ahead[previous] = now - previous
        good, fraud = latest[slot, GOOD] - 1 - first, latest[slot, FRAUD] - 1 - first
        has_good, has_fraud = good >= edge and slot != NOBODY, fraud >= edge and slot != NOBODY
        found = (
            (time[now] - time[good]) / SECOND if has_good else np.nan,
            (time[now] - time[fraud]) / SECOND if has_fraud else np.nan,
            (time[now] - time[good + ahead[good]]) / SECOND
            if has_good and fraud > good
            else np.nan,
            values[fraud] / SCALE if has_fraud and len(values) else np.nan,
        )
        for kind, value in enumerate(found):
            if outputs[kind] >= 0:
                out[outputs[kind], at + i] = value
