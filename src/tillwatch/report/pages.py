"""The reports: each is one HTML file with no script, which opens offline and can be mailed."""

from collections.abc import Mapping
from typing import Any

from tillwatch.errors import InputError
from tillwatch.model import Model
from tillwatch.output import AnyPath, check_target, replace_file
from tillwatch.report import plots
from tillwatch.report.summary import suspicious_features
from tillwatch.report.templating import render
from tillwatch.report.wording import Terms

EXTENSIONS = (".html", ".htm")
# The key that only its data has, and the template of each report.
TEMPLATES = {"leaderboard": "comparison", "periods": "backtest", "trained_on": "training"}


def page(findings: Mapping[str, Any]) -> str:
    """The report of `model.report`, of a comparison or of a backtest."""
    keys = findings if isinstance(findings, Mapping) else ()
    name = next((name for key, name in TEMPLATES.items() if key in keys), None)
    if name is None:
        raise InputError("only a trained model, a comparison or a backtest has a report.")
    judged = findings["judged"]
    return str(
        render(
            f"{name}.html",
            report=findings,
            judged=judged,
            terms=Terms.of(judged),
            suspicious=suspicious_features(findings),
            plots=plots,
        )
    )


def write_report(findings: Model | Mapping[str, Any], path: AnyPath) -> None:
    """Write the HTML report of a trained model, a comparison or a backtest."""
    check_target(path, extensions=EXTENSIONS)
    text = page(findings.report if isinstance(findings, Model) else findings)
    replace_file(path, lambda draft: draft.write_text(text, "utf-8", "replace"))
