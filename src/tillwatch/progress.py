"""How long work tells whoever started it how far it has come."""

from collections.abc import Callable

# The stage, and the share of it that is done, if that is known.
Progress = Callable[[str, float | None], None]


def silent(stage: str, done: float | None) -> None:
    """Tell nobody."""
