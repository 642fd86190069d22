"""The tables and curves of the chargebacks study."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from tillwatch.featurize.source import Source
from tillwatch.featurize.words import counted, percent
from tillwatch.studies.recipes.exhibits import Exhibits
from tillwatch.studies.recipes.frame import Frame
from tillwatch.studies.recipes.measures import Ranking
from tillwatch.studies.recipes.selectors import information_gain
from tillwatch.studies.recipes.steps import Prepared
from tillwatch.windows import FRAUD, UNKNOWN

# Each technique's ranking of the test events, and the place of its honest cut-off.
Period = Mapping[str, tuple[Ranking, int]]

FIGURES = dict.fromkeys(("Precision", "Recall", "Rank", "Economic Efficiency"), "share")
AGREEMENTS = {"Compared": "text", "Agree": "count", "Rate if they agree": "share"}
AGREEMENTS |= {"Differ": "count", "Rate if they differ": "share"}
JUDGED = "the leaderboard's events"
LEAST_RANK_DRAWN, MONTHS_SHOWN = 0.08, 36


def efficiency(
    exhibits: Exhibits, months: Mapping[str, Period], judged: Period, margin: float
) -> None:
    def means(periods: list[Period], name: str) -> list[float | None]:
        cells = [period[name] for period in periods if name in period]
        pairs = [(ranking.efficiency.max(), ranking.efficiency[cut]) for ranking, cut in cells]
        return np.mean(pairs, axis=0).tolist() if pairs else [None, None]

    columns = ("Cut on the test", "Honest cut")
    by_month = [f"Months: {column.lower()}" for column in columns] if months else []
    exhibits.table(
        "Economic Efficiency",
        {"Technique": "text"} | dict.fromkeys([*columns, *by_month], "share"),
        [
            (name, *means([judged], name), *means([*months.values()], name)[: len(by_month)])
            for name in judged
        ],
        f"0% is approving everything and 100% is stopping only fraud, at a margin of "
        f"{percent(margin)}. The publication cuts each ranking where the test itself does best, "
        "which no shop can; the honest cut-off comes from the training folds. The first two "
        f"figures are on {JUDGED}."
        + f" The others are means over {counted(len(months), 'month')}, each trained on its first "
        "three weeks as if all their chargebacks had already arrived." * bool(months),
        headline=True,
    )
    periods = {**months, "Leaderboard": judged}
    cells = [(when, name, *cell) for when, own in periods.items() for name, cell in own.items()]
    heading = {"Period": "text", "Technique": "text"} | FIGURES
    exhibits.table(
        "Table II as published: the cut-off chosen on the test",
        heading,
        [(when, name, *ranking.figures(ranking.best)) for when, name, ranking, _ in cells],
        "Rank is the share of payments that is stopped.",
    )
    exhibits.table(
        "Table II with the cut-off chosen in the training folds",
        heading,
        [(when, name, *ranking.figures(cut)) for when, name, ranking, cut in cells],
    )
    when, last = [*months.items()][-1] if months else (JUDGED, judged)
    _curves(exhibits, when, {name: ranking for name, (ranking, _) in last.items()})


def _curves(exhibits: Exhibits, when: str, rankings: Mapping[str, Ranking]) -> None:
    reach = max(LEAST_RANK_DRAWN, *(1.5 * own.rank[own.best] for own in rankings.values()))
    ranks = np.linspace(0, min(reach, 1), 200)
    exhibits.curves(
        f"Economic Efficiency against rank: {when}",
        ("Share of payments stopped", "share"),
        ("Economic Efficiency", "share"),
        {name: (ranks, np.interp(ranks, r.rank, r.efficiency)) for name, r in rankings.items()},
    )


def payments(exhibits: Exhibits, source: Source, mature_until: int) -> None:
    """Of every mature, labelled event, not only of the sample."""
    spec, truth = source.events.spec, source.truth(mature_until)
    if spec.column("amount"):
        amounts = pl.Series(source.amounts(slice(None)), nan_to_null=True)
        fraud = amounts.filter(truth == FRAUD).drop_nulls().to_numpy()
        valid = amounts.filter((truth != FRAUD) & (truth != UNKNOWN)).drop_nulls().to_numpy()
        if min(len(fraud), len(valid)) > 1:
            _amounts(exhibits, {"Valid": valid, "Chargeback": fraud})
    if time := spec.column("time"):
        times = source.table(slice(None))[time].dt.convert_time_zone(spec.time_zone or "UTC")
        events = pl.DataFrame({"month": times.dt.truncate("1mo"), "fraud": truth == FRAUD})
        months = events.filter(truth != UNKNOWN).group_by("month")
        counts = months.agg(pl.len(), pl.sum("fraud"), rate=pl.mean("fraud")).sort("month")
        exhibits.table(
            "Chargeback rate by month",
            {"Month": "text", "Payments": "count", "Chargebacks": "count", "Rate": "share"},
            [(f"{month:%Y-%m}", *rest) for month, *rest in counts.tail(MONTHS_SHOWN).rows()],
            "Of the payments that are mature and labelled.",
        )


def _amounts(exhibits: Exhibits, classes: Mapping[str, np.ndarray]) -> None:
    def row(name: str, own: np.ndarray) -> tuple[object, ...]:
        mean, deviation = own.mean(), own.std(ddof=1)
        return name, len(own), mean, deviation, np.median(own), deviation / mean if mean else None

    exhibits.table(
        "Amounts by class",
        {"Class": "text", "Payments": "count"}
        | dict.fromkeys(("Mean", "Standard deviation", "Median"), "money")
        | {"Coefficient of variation": "number"},
        [row(*pair) for pair in classes.items()],
    )
    shares = np.linspace(0, 0.98, 99)
    exhibits.curves(
        "Cumulative distribution of amounts",
        ("Amount", "money"),
        ("Share of payments at or below it", "share"),
        {name: (np.quantile(own, shares), shares) for name, own in classes.items()},
    )


def agreements(frame: Frame) -> list[tuple[object, ...]]:
    """For each comparison of two columns, the events and their rate where they agree and differ."""
    rows: list[tuple[object, ...]] = []
    for column, values in zip(frame.columns, frame.values.T, strict=True):
        compared, _, measure = column.name.rpartition("_")
        if len(column.sources) > 1 and measure in ("match", "differ"):
            agreement = values if measure == "match" else 1 - values
            cells = []
            for side in (agreement >= 0.5, agreement < 0.5):
                events, frauds = (frame.weights[of].sum() for of in (side, side & frame.fraud))
                cells += [round(events), frauds / events if events else None]
            rows.append((compared, *cells))
    return rows


def selection(exhibits: Exhibits, prepared: Prepared) -> None:
    binned = prepared.step("information gain top 21").after
    chosen = {name: place + 1 for place, name in enumerate(prepared.training.names)}
    exhibits.table(
        "Information gain and forward stepwise selection",
        {"Attribute": "text", "Gain in bits": "number", "Added at step": "count"},
        [
            (name, gain, chosen.get(name))
            for name, gain in zip(binned.names, information_gain(binned), strict=True)
        ],
        "The techniques are given only the attributes that were added.",
    )
