"""The window kernel: time-ordered events and labels in, point-in-time measures out."""

from tillwatch.windows.kernel import Windows
from tillwatch.windows.terms import (
    FAILED,
    FRAUD,
    GOOD,
    PAID,
    UNKNOWN,
    VOIDED,
    Chunk,
    Measure,
    Reports,
    Timing,
)

__all__ = [
    "FAILED",
    "FRAUD",
    "GOOD",
    "PAID",
    "UNKNOWN",
    "VOIDED",
    "Chunk",
    "Measure",
    "Reports",
    "Timing",
    "Windows",
]
