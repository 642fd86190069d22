"""What both kinds of signature share."""

import hmac
from collections.abc import Iterable

from tillwatch.errors import InputError


class BadSignature(InputError):  # noqa: N818
    """The webhook cannot be shown to come from its sender."""


def digest(secret: str, signed: bytes) -> bytes:
    if not secret:
        raise BadSignature("no signing secret is set, so no webhook can be trusted.")
    return hmac.digest(secret.encode(), signed, "sha256")


def check(expected: bytes, offered: Iterable[str]) -> None:
    if not any(hmac.compare_digest(expected, one.encode(errors="replace")) for one in offered):
        raise BadSignature(
            "the signature does not match. Check the signing secret, and that nothing on the way "
            "changes the body."
        )
