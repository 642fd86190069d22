"""The detector of keyboard mashing, and its model."""

import io
import zipfile
import zlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from itertools import compress
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from tillwatch.errors import InputError
from tillwatch.identity import ngrams
from tillwatch.identity.columns import Texts, as_texts, code_points, in_chunks
from tillwatch.identity.emails import split_email
from tillwatch.identity.letters import SCRIPTS, SYMBOLS, words_in
from tillwatch.identity.tables import shipped_table
from tillwatch.identity.text_evidence import PART, SCORE, START, STOP, WHOLE, text_evidence
from tillwatch.identity.word_evidence import FEATURES, HIDDEN, TOP_LEVEL, TYPISTS

Kind = Literal["address", "name", "email"]

FLAGGED_AT = 0.5
VOCABULARY_SLOTS = 1 << 19
# For each kind of text: the fewest letters that can be flagged, and the extra evidence it takes.
# Initials are no address, but they are a fine name or handle.
_ALLOWANCES = {"address": (0, 0.0), "name": (4, 1.0), "email": (6, 3.0)}
_LAYOUT = {
    "language": ((SCRIPTS, SYMBOLS**4), np.uint8),
    "typists": ((SYMBOLS**3, TYPISTS), np.uint8),
    "vocabulary": ((VOCABULARY_SLOTS,), np.uint16),
    "network": ((FEATURES + 3, HIDDEN), np.float32),
    "bars": ((2,), np.float64),
}


@dataclass(frozen=True, eq=False, repr=False)
class GibberishModel:
    """Plain arrays, described in `word_evidence`. `bars` flags a whole text, and a part of one."""

    language: NDArray[np.uint8]
    typists: NDArray[np.uint8]
    vocabulary: NDArray[np.uint16]
    network: NDArray[np.float32]
    bars: NDArray[np.float64]

    def __post_init__(self) -> None:
        # The kernels do not check their bounds.
        for name, layout in _LAYOUT.items():
            array = getattr(self, name)
            if (array.shape, array.dtype) != layout:
                raise InputError(f'The gibberish model\'s "{name}" has the wrong shape or type.')

    @staticmethod
    @cache
    def shipped() -> "GibberishModel":
        return GibberishModel(**{name: shipped_table(name) for name in _LAYOUT})

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        try:
            with zipfile.ZipFile(path) as archive:
                return cls(**{name: _read_array(archive, name) for name in _LAYOUT})
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from error
        except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, EOFError) as error:
            raise InputError(
                f"{path} is not a gibberish model. Make one with `tillwatch check learn`."
            ) from error

    def save(self, path: str | PathLike[str]) -> None:
        with Path(path).open("wb") as file:
            np.savez_compressed(file, **vars(self))

    def retrained(self, real: Texts, mashed: Texts = ()) -> Self:
        """A model that has also learnt from these real texts, and from these mashed ones.

        A word must occur in two different texts to count as real, so that the odd mashed address
        among the real ones teaches nothing. Of a mashed text, only the worst stretch is learnt,
        because the rest may be a real street.
        """
        counts = _word_counts(as_texts(real))
        real_words = sorted((w for w in counts if counts[w] > 1), key=lambda w: (-counts[w], w))
        texts = as_texts(mashed)
        spans = self.evidence(texts)[:, [START, STOP]].astype(int)
        worst = [text[start:stop] for text, (start, stop) in zip(texts, spans, strict=True)]
        suspects = sorted(_word_counts(worst).keys() - counts.keys())
        mashed_words = list(compress(suspects, ngrams.levels(self.vocabulary, suspects) <= 0))
        levels = dict.fromkeys(mashed_words, 0) | dict.fromkeys(real_words, TOP_LEVEL)
        return replace(
            self,
            language=ngrams.language_with(self.language, real_words),
            typists=ngrams.typists_with(self.typists, mashed_words),
            vocabulary=ngrams.with_words(self.vocabulary, levels),
        )

    def evidence(self, texts: list[str], kind: Kind = "address") -> NDArray[np.float64]:
        """The columns of `text_evidence` for each text."""
        tables = self.language, self.typists, self.vocabulary, self.network, self.bars
        fewest, extra = _ALLOWANCES[kind]

        def read(chunk: list[str]) -> NDArray[np.float64]:
            codes, lengths = code_points(chunk)
            return text_evidence(
                codes, lengths, shipped_table("characters"), *tables, fewest, extra
            )

        return in_chunks(read, texts)


def gibberish(
    texts: Texts, kind: Kind = "address", model: GibberishModel | None = None
) -> NDArray[np.float64]:
    """How much each text looks like keyboard mashing, from 0 to 1; NaN where it is empty.

    0.5 and above is flagged. `kind` is "address", "name" or "email" (which reads the local part).
    """
    return (model or GibberishModel.shipped()).evidence(_typed(texts, kind), kind)[:, SCORE].copy()


def mashed_parts(
    texts: Texts, kind: Kind = "address", model: GibberishModel | None = None
) -> list[str | None]:
    """The offending part of each flagged text, and None for the others."""
    typed = _typed(texts, kind)
    found = (model or GibberishModel.shipped()).evidence(typed, kind)
    parts: list[str | None] = [None] * len(typed)
    for row in np.flatnonzero(found[:, SCORE] >= FLAGGED_AT):
        text, at = typed[row], found[row]
        parts[row] = text if at[WHOLE] >= at[PART] else text[int(at[START]) : int(at[STOP])]
    return parts


def _typed(texts: Texts, kind: Kind) -> list[str]:
    if kind not in _ALLOWANCES:
        raise InputError(f'The kind of text must be "address", "name" or "email", not {kind!r}.')
    if kind == "email":
        return [split_email(text)[0].partition("+")[0] for text in as_texts(texts)]
    return list(map(str.strip, as_texts(texts)))


def _word_counts(texts: list[str]) -> Mapping[str, int]:
    """In how many different texts each word occurs."""
    distinct = {text.strip().lower() for text in texts}
    return Counter(word for text in distinct for word in set(words_in(text)))


def _read_array(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    """An array of another shape is refused before it is unpacked, however large it is."""
    shape, dtype = _LAYOUT[name]
    header = io.BytesIO()
    described = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(header, described)
    with archive.open(f"{name}.npy") as member:
        if member.read(header.tell()) != header.getvalue():
            raise ValueError(f"{name} has another shape or type")
        member.seek(0)
        return np.lib.format.read_array(member)
