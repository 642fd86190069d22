"""A model's folder, with its report beside it."""

from pathlib import Path

from tillwatch.model import Model
from tillwatch.output import replace_file
from tillwatch.report.summary import full_text

REPORT = "report.txt"


def save_with_report(model: Model, out: Path) -> None:
    model.save(out)
    if model.is_trained:
        text = full_text(model.report)
        replace_file(out / REPORT, lambda draft: draft.write_text(text, "utf-8"))
    else:
        (out / REPORT).unlink(missing_ok=True)
