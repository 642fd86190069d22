"""Keyed 64-bit hashes of whole columns: the only form in which identifiers are stored.

The hash is SipHash-2-4, so it is stable between versions and machines, and cannot be reversed by
guessing without the secret.
"""

import struct

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tillwatch.jit import in_place, inline, jit

Hashes = NDArray[np.int64]
Word = np.uint64
Lanes = tuple[Word, Word, Word, Word]

MISSING = 0
SECRET_BYTES = 16
FEW = 256  # values, for which Python is quicker than five calls to Polars
LARGEST = Word(2**63 - 1)
MINUS, ZERO, NINE = b"-09"


def hash_keys(values: pl.Series, secret: bytes, lower: bool = False) -> Hashes:
    """Hash whole numbers or text, with `lower` as if in lower case.

    123 and "123" hash alike; null and "" give `MISSING`.
    """
    hashes, kind = np.empty(len(values), np.int64), type(values.dtype)
    if kind in (pl.Int8, pl.Int16, pl.Int32, pl.Int64):
        numbers = (values.fill_null(0) if values.has_nulls() else values).to_numpy()
        _hash_numbers(np.ascontiguousarray(numbers, np.int64), *_halves(secret), hashes)
        if values.has_nulls():
            hashes[values.is_null().to_numpy()] = MISSING
        return hashes
    texts = values if kind is pl.String else values.cast(pl.String)
    joined, lengths = _end_to_end(texts)
    if lower and not joined.isascii():
        joined, lengths = _end_to_end(texts.str.to_lowercase())
    text = np.frombuffer(joined.lower() if lower else joined, np.uint8)
    _hash_texts(text, lengths, *_halves(secret), hashes)
    return hashes


def _halves(secret: bytes) -> tuple[int, int]:
    return struct.unpack("<qq", secret)


def _end_to_end(texts: pl.Series) -> tuple[bytes, NDArray[np.uint32]]:
    if len(texts) <= FEW:
        parts = [(text or "").encode() for text in texts.to_list()]
        return b"".join(parts), np.array([len(part) for part in parts], np.uint32)
    texts = texts.fill_null("")
    return texts.str.join("").cast(pl.Binary).item(), texts.str.len_bytes().to_numpy()


@jit
def combine(first: Hashes, second: Hashes) -> Hashes:
    """The hash of each pair, in order; missing where either part is."""
    pairs = np.empty(len(first), np.int64)
    for i in range(len(first)):
        mixed = (Word(first[i]) ^ (Word(first[i]) >> Word(32))) * Word(0x9E3779B97F4A7C15)
        mixed = (mixed + Word(second[i])) * Word(0xD6E8FEB86659FD93)
        whole = first[i] != MISSING and second[i] != MISSING
        pairs[i] = np.int64(mixed ^ (mixed >> Word(32))) if whole else MISSING
    return pairs


@inline
def _rotate(word: Word, by: int) -> Word:
    return (word << Word(by)) | (word >> Word(64 - by))


@jit
def _two_rounds(lanes: Lanes) -> Lanes:
    a, b, c, d = lanes
    for _ in range(2):
        a, c = a + b, c + d
        b, d = _rotate(b, 13) ^ a, _rotate(d, 16) ^ c
        a, c = _rotate(a, 32) + d, c + b
        b, d = _rotate(b, 17) ^ c, _rotate(d, 21) ^ a
        c = _rotate(c, 32)
    return a, b, c, d


@inline
def _start(k0: int, k1: int) -> Lanes:
    return (
        Word(k0) ^ Word(0x736F6D6570736575),
        Word(k1) ^ Word(0x646F72616E646F6D),
        Word(k0) ^ Word(0x6C7967656E657261),
        Word(k1) ^ Word(0x7465646279746573),
    )


@inline
def _absorb(lanes: Lanes, word: Word) -> Lanes:
    a, b, c, d = _two_rounds((lanes[0], lanes[1], lanes[2], lanes[3] ^ word))
    return a ^ word, b, c, d


@inline
def _finish(lanes: Lanes) -> np.int64:
    a, b, c, d = _two_rounds(_two_rounds((lanes[0], lanes[1], lanes[2] ^ Word(0xFF), lanes[3])))
    return np.int64(a ^ b ^ c ^ d)


@inline
def _hash_number(number: np.int64, k0: int, k1: int) -> np.int64:
    """A number is its eight bytes and then 0xFF, which no UTF-8 text holds."""
    return _finish(_absorb(_absorb(_start(k0, k1), Word(number)), Word(9 << 56 | 0xFF)))


@jit
def _hash_numbers(numbers: NDArray[np.int64], k0: int, k1: int, hashes: Hashes) -> None:
    for i in range(len(numbers)):
        hashes[i] = _hash_number(numbers[i], k0, k1)


@inline
def _as_number(text: NDArray[np.uint8], start: int, end: int) -> tuple[bool, np.int64]:
    """Whether the text is exactly how a 64-bit number prints ("007" is not), and that number."""
    negative = text[start] == MINUS
    first = start + 1 if negative else start
    if not 0 < end - first <= 19 or (text[first] == ZERO and end - start > 1):
        return False, np.int64(0)
    size = Word(0)
    for at in range(first, end):
        if not ZERO <= text[at] <= NINE:
            return False, np.int64(0)
        size = size * Word(10) + Word(text[at] - ZERO)
    return bool(size <= LARGEST + Word(negative)), -np.int64(size) if negative else np.int64(size)


@in_place
def _hash_texts(
    text: NDArray[np.uint8], lengths: NDArray[np.uint32], k0: int, k1: int, hashes: Hashes
) -> None:
    end = 0
    for i in range(len(lengths)):
        start, end = end, end + lengths[i]
        if start == end:
            hashes[i] = MISSING
            continue
        is_number, number = _as_number(text, start, end)
        if is_number:
            hashes[i] = _hash_number(number, k0, k1)
            continue
        lanes, tail = _start(k0, k1), end - (end - start) % 8
        for at in range(start, tail, 8):
            lanes = _absorb(lanes, _word(text, at, 8))
        if end >= 8:  # one load, and no loop whose length cannot be foreseen
            last = _word(text, end - 8, 8) >> Word(8) >> Word(56 - 8 * (end - tail))
        else:
            last = _word(text, tail, end - tail)
        hashes[i] = _finish(_absorb(lanes, last | Word(end - start) << Word(56)))


@inline
def _word(text: NDArray[np.uint8], at: int, size: int) -> Word:
    word = Word(0)
    for byte in range(size):
        word |= Word(text[Word(at) + Word(byte)]) << Word(8 * byte)
    return word
