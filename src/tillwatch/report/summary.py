"""A model's report as plain text."""

from collections.abc import Callable
from typing import Any

from tillwatch.featurize.words import counted, percent

Report = dict[str, Any]
SUSPICIOUS_SHARE = 0.3


def summary(report: Report) -> list[str]:
    """What `train` prints."""
    judged = report["judged"]
    period = f"from {judged['period'][0]} to {judged['period'][1]}" if judged["period"] else ""
    lines = [
        f"Judged on {counted(judged['events'], 'event')} {period or 'held out at random'}, "
        f"{judged['frauds']:,} of them fraud, by a model that saw none of them:",
        *_figures(judged),
        f"  Declined {judged['declined']:,} ({judged['good_declined']:,} of them good), and "
        f"sent {judged['reviewed']:,} to review. Approving all would have lost "
        f"{money(judged['fraud_loss'])}.",
    ]
    if judged["reviewed"]:
        lines.append(
            f"  Reviews are assumed to be right {judged['review_accuracy']:.0%} of the time."
        )
    if judged["optimistic"]:
        lines.append(f"  These figures are optimistic: {judged['optimistic']}")
    for name, share in report["top_features"].items():
        if share >= SUSPICIOUS_SHARE:
            lines.append(
                f"  {name} carries {share:.0%} of the weight. If its column is filled in after the "
                'decision, these figures are false: give it the role "ignore".'
            )
    return [
        *lines,
        "",
        f"Then fitted on all {counted(report['trained_on'], 'labelled, mature event')} "
        f"({report['frauds']:,} fraud), with {report['features_used']:,} of "
        f"{counted(report['features_built'], 'feature')}.",
    ]


def full_text(report: Report) -> str:
    """What the model folder keeps."""
    lines = [*report["assumed"], "", *summary(report), "", "The features that weigh most:"]
    lines += [f"  {share:4.0%}  {name}" for name, share in report["top_features"].items()]
    if report["match_bands"]:
        lines += ["", "Fraud by how well name and e-mail address match:"]
        lines.append(f"  {'':24}{'events':>10}{'fraud':>9}{'of the money':>14}")
        for band in report["match_bands"]:
            by_money = band["fraud_rate_by_amount"]
            lines.append(
                f"  {band['band']:24}{band['orders']:>10,}{percent(band['fraud_rate']):>9}"
                f"{'' if by_money is None else percent(by_money):>14}"
            )
    return "\n".join(lines) + "\n"


def money(amount: float) -> str:
    return f"{amount:,.{0 if abs(amount) >= 100 or not amount else 2}f}"


FIGURES: dict[str, tuple[str, Callable[[float], str]]] = {
    "money_saved": ("Money saved", money),
    "economic_efficiency": ("Economic Efficiency", "{:z.0%}".format),
    "recall": ("Frauds flagged (recall)", percent),
    "recall_on_first_fraud": ("  a buyer's first fraud", percent),
    "precision": ("Flags right (precision)", percent),
    "average_precision": ("Average precision", "{:.3f}".format),
    "auc": ("AUC", "{:.3f}".format),
}


def _figures(judged: Report) -> list[str]:
    def line(title: str, value: str, interval: str, approve: str, decline: str) -> str:
        return f"  {title:24}{value:>10}  {interval:22}{approve:>11}  {decline:>11}".rstrip()

    lines = [line("", "tillwatch", "95% interval", "approve all", "decline all")]
    for name, (title, shown) in FIGURES.items():
        # Where nearly everything is fraud, any ranking has an average precision near 1.
        says_little = name == "average_precision" and judged["frauds"] > 0.9 * judged["events"]
        if (found := judged[name]) and not says_little:
            interval = f"{shown(found['low'])} to {shown(found['high'])}"
            others = [judged[policy].get(name) for policy in ("approve_all", "decline_all")]
            beside = ["" if other is None else shown(other) for other in others]
            lines.append(line(title, shown(found["value"]), interval, *beside))
    return lines
