"""The model folder: one JSON manifest that names files of plain arrays.

A file's name holds its checksum, so a new model's files never clash with the old one's. Replacing
the manifest is the single step that switches from one whole model to the other.
"""

import hashlib
import io
import json
import os
import re
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from tillwatch.errors import InputError
from tillwatch.model.secret import Secret, file_name
from tillwatch.output import replace_file
from tillwatch.windows.terms import Arrays

FORMAT = 1
MANIFEST = "model.json"
OWN_FILES = re.compile(r"[a-z]+-[0-9a-f]{16}\.npz|secret-[0-9a-f]{12}")
Manifest = dict[str, Any]


def check_folder(folder: Path) -> None:
    """Refuse, before any long work, a place that holds something other than a model."""
    try:
        existing = next(path for path in [folder, *folder.resolve().parents] if path.exists())
        if not existing.is_dir():
            raise InputError(f"{existing} is a file. A model is a folder: choose another name.")
        if not os.access(existing, os.W_OK | os.X_OK):
            raise InputError(f"cannot write in {existing}. Choose another folder.")
        names = [path.name for path in folder.iterdir()] if folder.exists() else []
    except OSError as error:
        raise InputError(f"{folder}: cannot write there ({error.strerror}).") from None
    if not any(map(OWN_FILES.fullmatch, names)) and any(name[0] != "." for name in names):
        raise InputError(
            f"{folder} holds other files and no model, so it is left alone. Choose a new folder."
        )


def inherited_secret(folder: Path) -> Secret:
    """The secret of the model that a new one will replace, so that their hashes agree."""
    with suppress(InputError):
        return Secret.from_environment() or Secret.find(folder, read_manifest(folder)["secret"])
    return Secret.new()


def write_folder(
    folder: Path, manifest: Manifest, parts: Mapping[str, Arrays], secret: Secret
) -> None:
    check_folder(folder)
    before = set(folder.iterdir()) if folder.exists() else set()
    files = {}
    try:
        for part, arrays in parts.items():
            content = _packed(arrays)
            files[part] = f"{part}-{_checksum(content)}.npz"
            _write(folder / files[part], content)
        if not secret.in_environment:
            _write(folder / file_name(secret.check), secret.text.encode(), private=True)
        manifest = {"format": FORMAT, **manifest, "files": files, "secret": secret.check}
        manifest["checksum"] = _checksum(json.dumps(manifest).encode())
        _write(folder / MANIFEST, json.dumps(manifest, indent=1).encode())
    except InputError:
        _remove(set(folder.glob("*")) - before)
        raise
    needed = {*files.values(), file_name(secret.check)}
    _remove({path for path in before if path.name not in needed})


def read_manifest(folder: Path) -> Manifest:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        version = int(manifest["format"])
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(
            f"{folder} is not a model: it has no {MANIFEST}. `tillwatch train` makes one."
        ) from None
    except OSError as error:
        raise InputError(f"{folder}: cannot read the model ({error.strerror}).") from None
    except (ValueError, TypeError, KeyError, RecursionError):
        raise damaged(folder, f"{MANIFEST} cannot be read") from None
    if version > FORMAT:
        raise InputError(f"{folder} was made by a newer tillwatch (format {version}). Upgrade.")
    if manifest.pop("checksum", None) != _checksum(json.dumps(manifest).encode()):
        raise damaged(folder, f"{MANIFEST} was changed after training")
    return dict(manifest)


def read_parts(folder: Path, manifest: Manifest) -> dict[str, Arrays]:
    parts = {}
    for part, name in manifest["files"].items():
        try:
            content = (folder / name).read_bytes() if OWN_FILES.fullmatch(name) else b""
            if name != f"{part}-{_checksum(content)}.npz":
                raise damaged(folder, f"{name} is cut short or was changed")
            with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
                parts[part] = dict(arrays)
        except (OSError, zipfile.BadZipFile) as error:
            raise damaged(folder, f"{name} is missing or cannot be read") from error
    return parts


def damaged(folder: Path, why: str) -> InputError:
    return InputError(
        f"{folder}: the model is damaged ({why}). Copy the whole folder again, or train again."
    )


def _packed(arrays: Mapping[str, Any]) -> memoryview:
    content = io.BytesIO()
    np.savez(content, allow_pickle=False, **arrays)
    return content.getbuffer()


def _checksum(content: bytes | memoryview) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _write(path: Path, content: bytes | memoryview, private: bool = False) -> None:
    def fill(draft: Path) -> None:
        if private:  # made anew, so that it was never open to others
            draft.unlink()
            draft.touch(0o600, exist_ok=False)
        draft.write_bytes(content)

    replace_file(path, fill)


def _remove(paths: set[Path]) -> None:
    for path in paths:
        if OWN_FILES.fullmatch(path.name):
            path.unlink(missing_ok=True)
