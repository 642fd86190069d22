"""The charts of the reports, from their plain data. The templates call these."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

from markupsafe import Markup

from tillwatch.featurize.words import counted, percent
from tillwatch.report.charts import Bar, Series, bars, columns, compact, lines, share, swarm
from tillwatch.report.wording import FORMATS, Terms, about, day, money, rate
from tillwatch.spec import microseconds

Data = Mapping[str, Any]
MOST_LEADERS = 10


def money_bridge(judged: Data, terms: Terms) -> Markup:
    saved = judged["money_saved"]
    rows = [
        Bar("Fraud losses prevented", judged["fraud_prevented"], tone="good"),
        Bar(f"Margin lost on good {terms.event}s", -judged["sales_lost"], tone="bad"),
        *[Bar("Cost of reviews", -judged["review_costs"], tone="bad")] * bool(judged["reviewed"]),
        Bar("Saved", saved["value"], saved["low"], saved["high"]),
    ]
    return bars(rows, about)


def money_by_threshold(judged: Data) -> Markup:
    curves, saved = judged["curves"], judged["money_saved"]["value"]
    # Declining nearly everything loses so much that it would flatten the rest.
    floor = -0.5 * (max(*curves["money"], saved, 0) or judged["fraud_loss"] or float("inf"))
    kept = list(zip(curves["threshold"], curves["money"], strict=True))
    kept = [pair for pair in kept if pair[1] >= floor] or kept
    x, y = zip(*kept, strict=True)
    return lines(
        [
            Series("One threshold for all", y, x),
            Series("tillwatch's decisions", [saved] * 2, [min(x), max(x)], "dashed", "good"),
        ],
        x_title="Decline from this chance of fraud up",
        y_title="Money saved",
        x_format=share,
    )


def precision_recall(judged: Data) -> Markup:
    series = [Series(name, own["precision"], own["recall"]) for name, own in _rankings(judged)]
    usual = judged["frauds"] / judged["events"]
    series.append(Series("Chance", [usual] * 2, [0, 1], "dashed", "muted"))
    if judged["precision"] and judged["recall"]:
        y, x = ([judged[name]["value"]] for name in ("precision", "recall"))
        series.append(Series("Declined or reviewed", y, x, "dots", "good"))
    y_range = (1, 1) if usual > 0.5 else (0, 1)
    return _shares(series, "Share of fraud flagged (recall)", "Flags that are right", y_range)


def roc(judged: Data) -> Markup:
    series = [
        Series(name, [0, *own["recall"]], [0, *own["false_rate"]])
        for name, own in _rankings(judged)
    ]
    series.append(Series("Chance", [0, 1], [0, 1], "dashed", "muted"))
    return _shares(series, f"Share of good {judged['event']}s flagged", "Share of fraud flagged")


def calibration(judged: Data) -> Markup:
    said, seen = (judged["calibration"][name] for name in ("predicted", "observed"))
    ends = [min(said + seen), max(said + seen)] if said else []
    return lines(
        [
            Series("Bands of the score", seen, said, "joined"),
            Series("Ideal", ends, ends, "dashed", "muted"),
        ],
        x_title="Predicted chance of fraud",
        y_title="Share that was fraud",
        x_format=share,
        y_format=share,
        y_range=None,
    )


def segments(segmenting: Data) -> Markup:
    rows = [
        Bar(
            row["name"] or "other or none",
            row["rate"],
            row["low"],
            # A segment of three events could be anything, and would flatten the rest.
            min(row["high"], 3 * max(one["rate"] for one in segmenting["rows"])),
            f"{row['turned_away']:,.{0 if row['turned_away'] >= 10 else 1}f} of {row['goods']:,}",
        )
        for row in segmenting["rows"]
    ]
    return bars(rows, rate)


def top_features(report: Data) -> Markup:
    rows = [
        Bar(one["name"], report["top_features"][one["name"]], note=f"as in: {one['as_in']}")
        for one in report["shap"]
    ]
    return bars(rows, percent)


def shap_summary(features: Sequence[Data]) -> Markup:
    dots = {
        one["name"]: [
            (added, value)
            for added, value in zip(one["contributions"], one["values"], strict=True)
            if added is not None
        ]
        for one in features
    }
    return swarm(dots, "← lowers the risk · raises it →")


def signal_bands(bands: Sequence[Data], terms: Terms, size: str = "events") -> Markup:
    rows = [Bar(b["band"], b["fraud_rate"], note=counted(b[size], terms.event)) for b in bands]
    return bars(rows, rate)


def money_by_period(backtest: Data) -> Markup:
    periods = backtest["periods"]
    saved = [period["money_saved"]["value"] for period in periods]
    missed = [p["fraud_loss"] - max(own, 0) for p, own in zip(periods, saved, strict=True)]
    values = {"Saved": saved, "The rest of what fraud cost": missed}
    return columns(_starts(backtest), values, tones=("good", "faint"))


def detection_by_period(backtest: Data) -> Markup:
    periods, top = backtest["periods"], backtest["top_keys"]
    series = [
        Series(title, [p[name] and p[name]["value"] for p in periods], style="joined")
        for name, title in (("recall", "Fraud flagged"), ("precision", "Flags that are right"))
    ]
    if top:
        title = f"Right among the top {top['top']} a day"
        series.append(Series(title, [p["top_precision"] for p in periods], style="joined"))
    return lines(series, labels=_starts(backtest), y_format=share, y_range=(0, 1))


def retraining(backtest: Data) -> Markup:
    names = {"retrained": "Retrained each period", "never_retrained": "The first model, kept"}
    series = [
        Series(title, list(accumulate(backtest["staleness"][name])), style="joined")
        for name, title in names.items()
    ]
    return lines(series, labels=_starts(backtest), y_title="Money saved so far")


def leaders(leaderboard: Sequence[Data]) -> Markup:
    rows = [
        Bar(
            row["name"],
            **row["money_saved"],
            tone="first" if row["within_noise"] else "faint",
        )
        for place, row in enumerate(leaderboard)
        if place < MOST_LEADERS or row["is_default"]
    ]
    return bars(rows, money)


def exhibit_curves(exhibit: Data) -> Markup:
    series = [Series(line["name"], line["y"], line["x"]) for line in exhibit["lines"]]
    series += [
        Series(f"Chosen: {m['name']}", [m["y"]], [m["x"]], "dots") for m in exhibit.get("marks", ())
    ]
    x, y = exhibit["x"], exhibit["y"]
    return lines(
        series,
        x_title=x["name"],
        y_title=y["name"],
        x_format=share if x["format"] == "share" else compact,
        y_format=share if y["format"] == "share" else compact,
        y_range=None,
    )


def exhibit_bars(exhibit: Data) -> Markup:
    rows = [Bar(*pair) for pair in zip(exhibit["names"], exhibit["values"], strict=True)]
    return bars(rows, FORMATS[exhibit["format"]])


def _rankings(judged: Data) -> list[tuple[str, Data]]:
    ours, theirs = ("tillwatch", judged["curves"]), judged["incumbent"]
    return [ours, (theirs["column"], theirs["curves"])] if theirs else [ours]


def _shares(
    series: list[Series], x_title: str, y_title: str, y_range: tuple[float, float] = (0, 1)
) -> Markup:
    return lines(
        series,
        x_title=x_title,
        y_title=y_title,
        x_format=share,
        y_format=share,
        x_range=(0, 1),
        y_range=y_range,
    )


def _starts(backtest: Data) -> list[str]:
    with_time = microseconds(backtest["every"]) < microseconds("1d")
    with_year = backtest["judged"]["days"] > 365
    return [day(period["period"][0], with_time, with_year) for period in backtest["periods"]]
