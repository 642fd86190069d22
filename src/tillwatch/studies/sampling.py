"""Counting the events that can be learnt from, and choosing a weighted sample of them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tillwatch.errors import InputError
from tillwatch.featurize.plan import Plan
from tillwatch.featurize.timeline import Timeline
from tillwatch.featurize.words import counted, lasting
from tillwatch.progress import Progress
from tillwatch.windows import FRAUD, GOOD
from tillwatch.windows.terms import Floats, Ints, Marks

FEWEST_OF_A_CLASS = 10
# Every row of the rare class is kept. More of the common class than this teaches little.
COMMON_ROWS, COMMON_PER_RARE = 100_000, 4
# So that the sample fits in memory, however long the files are.
MOST_RARE, MOST_COMMON = 500_000, 1_000_000
RECENT_EVENTS = 10_000


@dataclass(frozen=True)
class Census:
    events: int
    mature_until: int  # the time of the last event that can be mature
    frauds: int  # of the mature events
    goods: int
    reported: int  # frauds, mature or not

    @classmethod
    def of(cls, plan: Plan, timeline: Timeline, progress: Progress) -> Self:
        extent = timeline.extent
        until = extent.last - (plan.timing.delay if plan.timing else 0)
        events = frauds = goods = reported = 0
        for part in timeline.parts():
            progress("Counting labels", events / extent.events)
            truth = part.truth(until)
            events += len(part)
            frauds += int(np.count_nonzero(truth == FRAUD))
            goods += int(np.count_nonzero(truth == GOOD))
            reported += int(np.count_nonzero(part.knowledge.truth() == FRAUD))
        census = cls(events, until, frauds, goods, reported)
        census.check(plan, extent.span)
        return census

    def check(self, plan: Plan, span: int) -> None:
        """Refuse to train on too few of either class."""
        frauds, goods, reported, labels = self.frauds, self.goods, self.reported, plan.spec.labels
        if min(frauds, goods) >= FEWEST_OF_A_CLASS:
            return
        needs = f"and training needs at least {FEWEST_OF_A_CLASS}"
        longer = "Export a longer period, or set a shorter [labels] delay in a spec."
        if plan.timing and span < plan.timing.delay:
            raise InputError(
                f"no event is mature: the events span {lasting(span / 1e6)}, and the delay is "
                f"{labels.delay}. {longer}"
            )
        if frauds < FEWEST_OF_A_CLASS <= reported:
            raise InputError(
                f"only {frauds} of the {reported:,} frauds are older than the delay of "
                f"{labels.delay}, {needs}. {longer}"
            )
        if frauds < FEWEST_OF_A_CLASS:
            raise InputError(
                f"the events hold {counted(reported, 'fraud') if reported else 'no fraud'}, "
                f"{needs}. Export a longer period, add disputes with --labels, or list the values "
                "that mean fraud under [labels] fraud in a spec."
            )
        raise InputError(
            f"{counted(goods, 'mature event')} {'is' if goods == 1 else 'are'} known to be good, "
            f"{needs}. Export all events, not only the frauds. If an event with no label is good, "
            'set [labels] unreported = "good" in a spec.'
        )


def recent_sample(events: int) -> Ints:
    """The numbers of an even sample of the later half of the events, whatever their labels."""
    half = events // 2
    size = min(events - half, RECENT_EVENTS)
    return half + np.sort(np.random.default_rng(0).choice(events - half, size, replace=False))


class Sample:
    """Chosen by each event's rank in its class, so it is the same however the events are cut."""

    def __init__(self, census: Census) -> None:
        counts = {FRAUD: census.frauds, GOOD: census.goods}
        rare, common = sorted(counts, key=counts.__getitem__)
        wanted = min(max(COMMON_ROWS, COMMON_PER_RARE * counts[rare]), MOST_COMMON)
        self.ranks: dict[int, Ints] = {}
        self.weights = np.zeros(FRAUD + 1)
        for mark, most in ((rare, MOST_RARE), (common, wanted)):
            size = min(counts[mark], most)
            ranks = np.random.default_rng(0).choice(counts[mark], size, replace=False)
            self.ranks[mark], self.weights[mark] = np.sort(ranks), counts[mark] / size
        self.seen = dict.fromkeys(counts, 0)  # of each class, in the events before the next

    def next(self, truth: Marks) -> tuple[Ints, Floats]:
        """Which of the next events are in the sample, and how many events each stands for."""
        found = []
        for mark, ranks in self.ranks.items():
            own, seen = np.flatnonzero(truth == mark), self.seen[mark]
            start, end = np.searchsorted(ranks, [seen, seen + len(own)])
            found.append(own[ranks[start:end] - seen])
            self.seen[mark] += len(own)
        chosen = np.sort(np.concatenate(found))
        return chosen, self.weights[truth[chosen]]
