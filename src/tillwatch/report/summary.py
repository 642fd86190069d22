"""What `train`, `backtest` and `culprits` print."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tillwatch.featurize.words import counted, percent
from tillwatch.report.wording import cell, money, rate
from tillwatch.studies.discretion import printable
from tillwatch.studies.figures import is_nearly_all_fraud

Data = Mapping[str, Any]
SUSPICIOUS_SHARE = 0.3
FIGURES: dict[str, tuple[str, Callable[[float], str]]] = {
    "money_saved": ("Money saved", money),
    "economic_efficiency": ("Economic Efficiency", "{:z.0%}".format),
    "recall": ("Frauds flagged (recall)", percent),
    "recall_on_first_fraud": ("  a buyer's first fraud", percent),
    "precision": ("Flags right (precision)", percent),
    "average_precision": ("Average precision", "{:.3f}".format),
    "auc": ("AUC", "{:.3f}".format),
}


def summary(report: Data) -> list[str]:
    method = report["method"]
    is_default = (method["learner"], method["resampler"]) == ("default", "none")
    return [
        *_judgement(report, "a model that saw none of them"),
        "",
        f"Then fitted {'' if is_default else method['title'] + ' '}on all "
        f"{counted(report['trained_on'], 'labelled, mature event')} "
        f"({report['frauds']:,} fraud), with {report['features_used']:,} of "
        f"{counted(report['features_built'], 'feature')}.",
        *method["adapted"],
    ]


def backtest_summary(backtest: Data) -> list[str]:
    top, stale, rules = backtest["top_keys"], backtest["staleness"], backtest["judged"]["rules"]
    columns = {
        "start": ("From", "text"),
        "events": ("Events", "count"),
        "frauds": ("Frauds", "count"),
        "money_saved": ("Money saved", "money"),
        "recall": ("Recall", "share"),
        "precision": ("Precision", "share"),
    } | ({"top_precision": (f"Top {top['top']} a day", "share")} if top else {})
    periods = [period | {"start": period["period"][0]} for period in backtest["periods"]]
    lines = [f"Retrained every {backtest['every']}:", *_table(columns, periods), ""]
    lines += _judgement(backtest, "models that knew only the past")
    if top:
        riskiest = counted(top["top"], f"riskiest {printable(top['noun'])}").removeprefix("1 ")
        lines.append(
            f"  Checking the {riskiest} each day, "
            f"{percent(top['precision'])} had fraud (at best {percent(top['at_best'])})."
        )
    if stale:
        lines.append(
            f"  Retraining gained {_between(stale['gain_from_retraining'])} over keeping the "
            "first model."
        )
    if matched := [rule for rule in rules if rule["frauds"] + rule["goods"] + rule["unlabelled"]]:
        counts = {"frauds": "Frauds", "goods": "Good", "unlabelled": "No label"}
        amounts = {"caught": "Caught", "cost": "Cost", "added": "Adds"}
        columns = {"name": ("Rule", "text")} | {n: (t, "count") for n, t in counts.items()}
        lines += ["", *_table(columns | {n: (t, "money") for n, t in amounts.items()}, matched)]
    if idle := len(rules) - len(matched):
        lines.append(f"  {counted(idle, 'rule')} matched nothing, starter rules included.")
    return lines


def culprits_summary(worst: Sequence[Data], noun: str, keys: int) -> list[str]:
    columns = {
        "key": (noun, "text"),
        "risk": ("Risk", "share"),
        "events": ("Events", "count"),
        "flagged": ("Flagged", "count"),
        "known_frauds": ("Known frauds", "count"),
        "money_at_risk": ("Money at risk", "money"),
    }
    return [f"The worst {len(worst):,} of {counted(keys, noun)}:", *_table(columns, worst)]


def suspicious_features(report: Data) -> dict[str, float]:
    """Those that weigh so much that they may give the label away."""
    shares = report.get("top_features", {})
    return {name: share for name, share in shares.items() if share >= SUSPICIOUS_SHARE}


def _judgement(report: Data, judges: str) -> list[str]:
    judged = report["judged"]
    period = f"from {judged['period'][0]} to {judged['period'][1]}" if judged["period"] else ""
    lines = [
        f"Judged on {counted(judged['events'], 'event')} {period or 'held out at random'}, "
        f"{judged['frauds']:,} of them fraud, by {judges}:",
        *_figures(judged),
        f"  Declined {judged['declined']:,} ({judged['good_declined']:,} of them good), and "
        f"sent {judged['reviewed']:,} to review. Approving all would have lost "
        f"{money(judged['fraud_loss'])}.",
    ]
    if (before := judged["fraud_rate_before"]) and (after := judged["fraud_rate_after"]):
        lines.append(
            f"  The fraud rate goes from {rate(before['value'])} to {rate(after['value'])}."
        )
    if stopped := judged["already_stopped"]:
        lines.append(f"  No saving is claimed for {counted(stopped, 'fraud')} already stopped.")
    if theirs := judged["incumbent"]:
        lines.append(
            f'  Saved beyond "{printable(theirs["column"])}" at its best threshold: '
            f"{_between(theirs['ahead_by'])}."
        )
    if judged["reviewed"]:
        lines.append(
            f"  Reviews are assumed to be right {judged['review_accuracy']:.0%} of the time."
        )
    if judged["optimistic"]:
        lines.append(f"  These figures are optimistic: {judged['optimistic']}")
    return lines + [
        f"  {name} carries {share:.0%} of the weight. If its column is filled in after the "
        'decision, these figures are false: give it the role "ignore".'
        for name, share in suspicious_features(report).items()
    ]


def _figures(judged: Data) -> list[str]:
    def line(title: str, value: str, interval: str, approve: str, decline: str) -> str:
        return f"  {title:24}{value:>10}  {interval:22}{approve:>11}  {decline:>11}".rstrip()

    lines = [line("", "tillwatch", "95% interval", "approve all", "decline all")]
    for name, (title, shown) in FIGURES.items():
        says_little = name == "average_precision" and is_nearly_all_fraud(judged)
        if (found := judged[name]) and not says_little:
            interval = f"{shown(found['low'])} to {shown(found['high'])}"
            others = [judged[policy].get(name) for policy in ("approve_all", "decline_all")]
            beside = ["" if other is None else shown(other) for other in others]
            lines.append(line(title, shown(found["value"]), interval, *beside))
    return lines


def _between(estimate: Data) -> str:
    return f"{money(estimate['value'])} ({money(estimate['low'])} to {money(estimate['high'])})"


def _table(columns: Mapping[str, tuple[str, str]], rows: Sequence[Data]) -> list[str]:
    """`columns` gives the title and the format of each field to show."""
    return text_table(list(columns.values()), [[row[name] for name in columns] for row in rows])


def text_table(columns: Sequence[tuple[str, str]], rows: Sequence[Sequence[Any]]) -> list[str]:
    """`columns` are titles and formats. Text from the user's file cannot steer the terminal."""
    aligned = []
    for place, (title, form) in enumerate(columns):
        cells = [printable(text) for text in (title, *(cell(row[place], form) for row in rows))]
        align = str.ljust if form == "text" else str.rjust
        aligned.append([align(text, max(map(len, cells))) for text in cells])
    return ["  ".join(["", *line]).rstrip() for line in zip(*aligned, strict=True)]
