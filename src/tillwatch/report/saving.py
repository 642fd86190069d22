"""A model's folder, with its report beside it."""

from pathlib import Path

from tillwatch.model import Model
from tillwatch.report.pages import write_report

REPORT = "report.html"


def save_with_report(model: Model, out: Path) -> None:
    model.save(out)
    if model.is_trained:
        write_report(model, out / REPORT)
    else:
        (out / REPORT).unlink(missing_ok=True)
