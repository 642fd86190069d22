"""Whether analysts are sent more than they can look at."""

from dataclasses import dataclass

import numpy as np

from tillwatch.featurize.words import counted, percent
from tillwatch.ingest.times import DAY
from tillwatch.model import Model
from tillwatch.monitor.findings import Figure, Finding, Health
from tillwatch.monitor.traffic import Decided, window_start
from tillwatch.policy.costs import REVIEW

TIMES_CAPACITY, DEVIATIONS = 1.5, 3.3
DAYS_OF_BACKLOG, FEWEST_LATE = 3, 10


@dataclass(frozen=True)
class Backlog:
    waiting: int
    timed_out: int  # in the last day


def check_queue(
    health: Health, model: Model, decided: Decided, clustering: float, backlog: Backlog | None
) -> None:
    if not (capacity := model.policy.review_share):
        return
    start = window_start(decided.time) if model.plan.timing else 0
    time, reviews = decided.time[start:], int(np.count_nonzero(decided.actions[start:] == REVIEW))
    room, share = capacity * len(time), reviews / len(time)
    health.figures.append(Figure("reviewed", "Sent to review", share, capacity))
    daily = room / max(1, (time[-1] - time[0]) / DAY)
    is_sure = 2 * (reviews**0.5 - room**0.5) > DEVIATIONS * clustering**0.5
    if is_sure and reviews > TIMES_CAPACITY * room:
        why = f"{percent(share)} of events go to review, and there is room for {percent(capacity)}"
    elif backlog and backlog.waiting > max(FEWEST_LATE, DAYS_OF_BACKLOG * daily):
        why = f"{backlog.waiting:,} reviews wait, and there is room for {np.ceil(daily):,.0f} a day"
    elif backlog and backlog.timed_out > max(FEWEST_LATE, daily / 2):
        why = f"{counted(backlog.timed_out, 'review')} reached their deadline in the last day"
    else:
        return
    health.alerts.append(Finding("queue", "", f"The queue is past its capacity: {why}."))
