"""The one error that users can cause."""


class InputError(ValueError):
    """A mistake in what the user gave. The message says where, what, and what to do."""
