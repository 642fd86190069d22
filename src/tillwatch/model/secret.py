"""The secret under which a model's identifiers are hashed."""

import hashlib
import os
import secrets
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from tillwatch.errors import InputError
from tillwatch.hashing import SECRET_BYTES

VARIABLE = "TILLWATCH_SECRET"
SHORTEST = 16


@dataclass(frozen=True)
class Secret:
    text: str = field(repr=False)
    in_environment: bool  # then it is never written down

    @classmethod
    def new(cls) -> Self:
        return cls.from_environment() or cls(secrets.token_hex(32), in_environment=False)

    @classmethod
    def from_environment(cls) -> Self | None:
        text = os.environ.get(VARIABLE, "").strip()
        if 0 < len(text) < SHORTEST:
            raise InputError(
                f"{VARIABLE} is short enough to guess. Use at least {SHORTEST} random characters."
            )
        return cls(text, in_environment=True) if text else None

    @classmethod
    def find(cls, folder: Path, check: str) -> Self:
        """The secret that the model in this folder was trained with."""
        given, path = cls.from_environment(), folder / file_name(check)
        if given and given.check == check:
            return given
        try:
            kept = cls(path.read_bytes().decode(errors="replace").strip(), in_environment=False)
        except FileNotFoundError:
            raise InputError(
                f"{folder}: the model was trained with a secret that is not "
                f"{f'the one in {VARIABLE}' if given else 'at hand'}. Set {VARIABLE} to it, "
                f"or put back the file {path.name}."
            ) from None
        except OSError as error:
            raise InputError(
                f"{path}: cannot read the model's secret ({error.strerror}). "
                f"Run as the folder's owner, or set {VARIABLE} to what that file holds."
            ) from None
        if kept.check != check:
            raise InputError(f"{path} is damaged. Restore it from a backup, or train again.")
        return kept

    @property
    def key(self) -> bytes:
        return self._digest(b"key", SECRET_BYTES)

    @property
    def check(self) -> str:
        """Tells one secret from another, and nothing about either."""
        return self._digest(b"check", 6).hex()

    def _digest(self, purpose: bytes, size: int) -> bytes:
        return hashlib.blake2b(os.fsencode(self.text), digest_size=size, person=purpose).digest()


def file_name(check: str) -> str:
    return f"secret-{check}"
