"""What a check finds."""

from msgspec import Struct

KINDS = ("drift", "score", "empty", "burst", "fraud_rate", "labels", "queue")


class Finding(Struct):
    """Findings of one kind and subject, in checks that follow each other, are one incident."""

    kind: str
    subject: str
    text: str


class Shift(Struct):
    name: str
    size: float
    limit: float
    text: str


class Figure(Struct):
    """A share, what it was in training, and its 95% interval."""

    name: str
    title: str
    value: float
    usual: float | None = None
    low: float | None = None
    high: float | None = None


class Health(Struct):
    checked: int
    model: str
    events: int = 0
    period: str = ""
    alerts: list[Finding] = []
    shifts: list[Shift] = []
    figures: list[Figure] = []
    notes: list[str] = []
