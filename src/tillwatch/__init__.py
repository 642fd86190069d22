"""Fraud detection for online commerce: from an export to explained decisions."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tillwatch.errors import InputError
    from tillwatch.identity import gibberish, name_email_match
    from tillwatch.library import backtest, compare, culprits, features, health, load, train
    from tillwatch.live import Service
    from tillwatch.model import Model
    from tillwatch.report.pages import write_report
    from tillwatch.spec import Spec
    from tillwatch.studies.recipes import write_lists

__all__ = [
    "InputError",
    "Model",
    "Service",
    "Spec",
    "backtest",
    "compare",
    "culprits",
    "features",
    "gibberish",
    "health",
    "load",
    "name_email_match",
    "train",
    "write_lists",
    "write_report",
]

# Imported on first use, so that the command line starts quickly.
_HOMES = {
    "InputError": "errors",
    "Model": "model",
    "Service": "live",
    "Spec": "spec",
    "backtest": "library",
    "compare": "library",
    "culprits": "library",
    "features": "library",
    "gibberish": "identity",
    "health": "library",
    "load": "library",
    "name_email_match": "identity",
    "train": "library",
    "write_lists": "studies.recipes",
    "write_report": "report.pages",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return globals()[name]
