"""Starter rules against card testing. No label teaches it: failed charges are never disputed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tillwatch.featurize.builder import Builder
from tillwatch.featurize.keys import keys_of
from tillwatch.featurize.plan import Plan
from tillwatch.featurize.source import Source, encode, slices
from tillwatch.featurize.words import unique_names
from tillwatch.policy.book import LONGEST_NAME, RuleBook
from tillwatch.policy.rules import features_named
from tillwatch.spec import Rule, microseconds
from tillwatch.windows import FAILED, FRAUD, GOOD
from tillwatch.windows.terms import Ints

# A count must reach twice what 99 in 100 of the shop's paid, undisputed events stay within. Any
# further into the tail, and the attempts that succeeded in past attacks would set the bar.
USUAL, HEADROOM = 0.99, 2
SURGE = 4  # times the average pace. An outage makes payments fail too, but brings no such crowd.
SCALED_ON_EVENTS, MOST_KEYS = 500_000, 4


@dataclass(frozen=True)
class Starter:
    """It matches where `count` reaches a floor, never below `least`, and `also` holds."""

    name: str
    count: str
    least: int
    also: tuple[str, ...] = ()
    declines: bool = False

    def rule(self, floor: int, can_review: bool) -> Rule:
        when = " AND ".join([f"{self.count} >= {max(floor, self.least)}", *self.also])
        if self.declines:
            return Rule(self.name, when, "decline")
        return Rule(self.name, when, "review", shadow=not can_review)


def first_book(plan: Plan, source: Source | None = None) -> RuleBook:
    """The starter rules, scaled to the events where there are some, and then the spec's rules."""
    can_review, rules = bool(plan.spec.economics.review_share), []
    if _takes_payments(plan):
        drafts = _starters(plan, _failure_rate(source) if source else 0)
        starters = [starter for starter in drafts if _is_sound(starter, plan)]
        usual = _usual_counts(starters, plan, source) if source else [0.0] * len(starters)
        for starter, count in zip(starters, usual, strict=True):
            # A count that is never known, such as a BIN's where cards are tokens, needs no rule.
            rule = starter.rule(0 if np.isnan(count) else int(HEADROOM * count), can_review)
            rules.append(replace(rule, action="off") if np.isnan(count) else rule)
    return RuleBook(tuple(rules)).with_rules(plan.spec.rules)


def _is_sound(starter: Starter, plan: Plan) -> bool:
    """Not where the user's columns hide a feature of the same name, or make the name too long."""
    named = set(re.findall(r"\w+_\w+_\w+", " ".join([starter.count, *starter.also])))
    names = unique_names(plan.spec.columns)
    columns = {name for column, name in names.items() if plan.spec.columns[column] != "amount"}
    return len(starter.name) <= LONGEST_NAME and not named & columns


def _takes_payments(plan: Plan) -> bool:
    spec = plan.spec
    has_outcomes = spec.domain == "orders" and spec.having("outcome") and spec.having("amount")
    return bool(plan.timing and (spec.having("card") or has_outcomes))


def _starters(plan: Plan, failure_rate: float) -> Iterator[Starter]:
    assert plan.timing
    spec, keys, names = plan.spec, keys_of(plan.spec), unique_names(plan.spec.columns)
    cards = [names[column] for column in spec.having("card")[:1]]
    buyers = [names[c] for role in ("ip", "entity", "email") for c in spec.having(role)][:MOST_KEYS]

    def failures(key: str, where: str, window: str, least: int, *also: str) -> Starter:
        # Attempts that the shop stopped never get to fail. Were they counted, a rule that worked
        # would turn itself off.
        failed = f"{key}_failed_count_{window}"
        tried = f"({key}_count_{window} - {key}_stopped_count_{window})"
        mostly = f"{failed} >= {(1 + failure_rate) / 2:.2f} * {tried}"
        return Starter(f"card testing: failures {where}", failed, least, (mostly, *also), True)

    for key in buyers + cards:
        yield failures(key, f"per {key}", "1h", 12)
    # Strangers share a BIN and the shop. So these spare known buyers and dearer orders, and one
    # buyer's retries do not set them off.
    who = cards or buyers[-1:]
    is_new = [f"COALESCE({key}_seconds_since_first, 0) < 3600" for key in who]

    def like_the_rest(key: str, crowd: int) -> list[str]:
        amounts = [names[column] for column in spec.having("amount")]
        many = [f"{key}_distinct_{one}_10m >= {crowd}" for one in who]
        return is_new + many + [f'COALESCE("{a}" <= 2 * {key}_mean_{a}_10m, TRUE)' for a in amounts]

    bins = [f"{card}_bin" for card in cards if keys[f"{card}_bin"].kind == "group"]
    for key in bins:
        yield failures(key, "per BIN", "10m", 5, *like_the_rest(key, 5))
    usual = "7d" if plan.timing.memory >= microseconds("7d") else "1d"
    surge = f"all_count_10m >= {SURGE} * all_count_{usual} / {microseconds(usual) // 600_000_000}"
    yield failures("all", "across the shop", "10m", 10, surge, *like_the_rest("all", 10))

    # With no failures to go by, a crowd may be an office or a bank's promotion: so only review.
    for card in cards:
        for key in buyers:
            yield Starter(f"card testing: cards per {key}", f"{key}_distinct_{card}_10m", 8)
        for key in bins:
            crowd = (f"{key}_share_10m >= 0.5",)
            yield Starter("card testing: cards per BIN", f"{key}_distinct_{card}_10m", 15, crowd)


def _failure_rate(source: Source) -> float:
    """That of the median day, which an attack leaves as it is."""
    reports = source.knowledge.reports
    failed = np.zeros(len(source), bool)
    failed[reports.event[reports.kind == FAILED]] = True
    days = pl.DataFrame({"day": source.time // microseconds("1d"), "failed": failed})
    return float(np.median(days.group_by("day").agg(pl.mean("failed"))["failed"].to_numpy()))


def _usual_counts(starters: list[Starter], plan: Plan, source: Source) -> list[float]:
    """NaN for a count that no event has."""
    rules = [Rule(starter.name, f"{starter.count} > 0", "review") for starter in starters]
    plan = replace(plan, features=tuple(features_named(rules, plan)))
    first, known = max(0, len(source) - SCALED_ON_EVENTS), source.knowledge
    builder, reports = Builder(plan), known.reports[known.reports.event >= first]
    builder.windows.report(replace(reports, event=reports.event - first))
    parts = []
    for rows in slices(len(source) - first, plan):
        rows = slice(first + rows.start, first + rows.stop)
        table, time = source.table(rows), source.time[rows]
        parts.append(
            builder.advance(encode(plan, table, time, known.verdicts[rows], source.secret))
        )
    honest = known.truth()[first:] != FRAUD
    stopped: Ints = reports.event[(reports.kind != GOOD) & (reports.kind != FRAUD)]
    honest[stopped - first] = False
    counts = np.concatenate(parts, axis=1)
    usual = []
    for starter in starters:
        row = counts[plan.names.index(starter.count)]
        own = row[honest & ~np.isnan(row)]
        usual.append(float(np.quantile(own, USUAL)) if len(own) else np.nan)
    return usual
