"""What columns mean, when labels mature, and what a decision is worth."""

from tillwatch.spec.durations import duration, microseconds
from tillwatch.spec.names import identifier
from tillwatch.spec.settings import (
    ROLES,
    SINGLE_ROLES,
    Currency,
    Economics,
    Formats,
    Labels,
    Rule,
    Spec,
    Window,
)

__all__ = [
    "ROLES",
    "SINGLE_ROLES",
    "Currency",
    "Economics",
    "Formats",
    "Labels",
    "Rule",
    "Spec",
    "Window",
    "duration",
    "identifier",
    "microseconds",
]
