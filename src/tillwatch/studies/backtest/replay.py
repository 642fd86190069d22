"""Deciding every event of the periods, and not only the sample, as it would have been decided."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from tillwatch.featurize.builder import Builder
from tillwatch.featurize.plan import Plan
from tillwatch.featurize.source import amounts_of
from tillwatch.featurize.timeline import Timeline
from tillwatch.policy.book import RuleBook
from tillwatch.policy.rules import Rules, features_named
from tillwatch.progress import Progress
from tillwatch.studies.backtest.periods import Period
from tillwatch.studies.hindsight import Matches
from tillwatch.windows.terms import Ints


@dataclass(frozen=True)
class Replay:
    table: pl.DataFrame  # the events' own columns
    decisions: pl.DataFrame  # time, truth, worth, score, by_the_model and action
    matches: dict[str, Ints]


def replayed(
    timeline: Timeline,
    whole: Plan,
    periods: Sequence[Period],
    book: RuleBook,
    columns: Sequence[str],
    progress: Progress,
) -> Replay:
    """One more pass over the events, for just the features that some model or rule reads."""
    used = np.unique(np.concatenate([period.used for period in periods]))
    plan = whole.only(whole.names[row] for row in used)
    plan = plan.tracking(features_named(book.in_force, whole))
    builder, rules = Builder(plan), Rules(book, plan, timeline.secret)
    until = periods[-1].end - 1
    tables, decisions, matches, done = [], [], defaultdict(list), 0
    for part in timeline.parts():
        builder.windows.report(part.reports)
        truth = part.knowledge.truth()
        for batch in part.batches(plan, end=part.mature(until)):
            progress("Replaying", (part.first + batch.at) / timeline.extent.events)
            time = batch.chunk.time
            skipped = int(np.searchsorted(time, periods[0].start))
            wanted = np.arange(skipped, len(time))
            matrix = builder.step(batch.chunk, batch.table[skipped:], wanted)
            for period in periods:
                rows = period.within(time[skipped:])
                if not len(own := wanted[rows]):
                    continue
                table, features = batch.table[own], matrix[:, rows]
                amounts = amounts_of(plan.spec, table)
                scores = period.scores(features[np.searchsorted(used, period.used)])
                actions = period.policy.decide(scores, amounts)
                ruling = rules.apply(batch.chunk, own, table, features, scores, actions)
                for name, events in Matches.of(book, ruling).events.items():
                    matches[name].append(events + done)
                decided = {
                    "time": time[own],
                    "truth": truth[batch.at + own],
                    "worth": period.policy.worth(amounts),
                    "score": scores,
                    "by_the_model": actions,
                    "action": ruling.actions,
                }
                tables.append(table.select(pl.selectors.by_name(columns, require_all=False)))
                decisions.append(pl.DataFrame(decided))
                done += len(own)
    joined = {name: np.concatenate(events) for name, events in matches.items()}
    return Replay(pl.concat(tables), pl.concat(decisions), joined)
