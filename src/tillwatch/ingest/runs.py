"""Sorting more rows than fit in memory: sorted runs on disk, merged block by block."""

import io
import os
import tempfile
import weakref
from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from tillwatch.errors import InputError

# Merging holds a block of every run: a 128th of the rows at worst, and none if they came in order.
RUN_BYTES, BLOCKS_IN_A_RUN = 128 << 20, 128


class Block(NamedTuple):
    least: int  # of its keys
    most: int
    at: int
    size: int
    rows: int


class Runs:
    """Rows with a whole number as key. Their file has no name, so it never outlives the process."""

    def __init__(self, key: str) -> None:
        self._key = key
        self._waiting: list[pl.DataFrame] = []
        self._blocks: list[Block] = []
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def add(self, frame: pl.DataFrame) -> None:
        self._waiting.append(frame)
        if sum(part.estimated_size() for part in self._waiting) >= RUN_BYTES:
            self._write_run()

    def key_at(self, rank: int) -> int:
        """The key of the row that has this many before it."""
        blocks, passed = self._sorted_blocks(), 0
        at_least = next(block.least for block in blocks if (passed := passed + block.rows) > rank)
        rank -= sum(block.rows for block in blocks if block.most < at_least)
        for frame in self._merged([block for block in blocks if block.most >= at_least], 1):
            if rank < len(frame):
                break
            rank -= len(frame)
        return int(frame[self._key].to_physical().sort()[rank])

    def merged(self, rows: int, since: int = -(2**63)) -> Iterator[pl.DataFrame]:
        """Frames of about this many rows, in no order, each with higher keys than the last."""
        blocks = [block for block in self._sorted_blocks() if block.most >= since]
        for frame in self._merged(blocks, rows):
            is_whole = frame[self._key].to_physical().min() >= since  # type: ignore[operator]
            yield frame if is_whole else frame.filter(pl.col(self._key).to_physical() >= since)

    def _merged(self, blocks: list[Block], rows: int) -> Iterator[pl.DataFrame]:
        key = pl.col(self._key).to_physical()
        held: list[pl.DataFrame] = []
        wanted = rows
        for block, following in zip(blocks, [*blocks[1:], None], strict=False):
            self._file.seek(block.at)
            held.append(pl.read_ipc_stream(self._file.read(block.size)))
            wanted -= block.rows
            if following is None:
                yield pl.concat(held, how="diagonal_relaxed").rechunk()
            elif wanted <= 0:
                frame = pl.concat(held, how="diagonal_relaxed")
                ready, held = (
                    frame.filter(key < following.least),
                    [frame.filter(key >= following.least)],
                )
                wanted = max(rows, len(held[0]) // 2)
                if len(ready):
                    yield ready.rechunk()

    def _sorted_blocks(self) -> list[Block]:
        self._write_run()
        return sorted(self._blocks)

    def _write_run(self) -> None:
        if not self._waiting:
            return
        run, self._waiting = pl.concat(self._waiting, how="diagonal_relaxed"), []
        if not run[self._key].is_sorted():
            run = run.sort(self._key)
        rows = max(1, len(run) * RUN_BYTES // (BLOCKS_IN_A_RUN * max(1, int(run.estimated_size()))))
        for block in run.iter_slices(rows):
            content = io.BytesIO()
            block.write_ipc_stream(content, compression="lz4")
            at = self._file.seek(0, os.SEEK_END)
            try:
                self._file.write(content.getbuffer())
                self._file.flush()
            except OSError as error:
                raise InputError(
                    f"cannot keep the work on long files in {tempfile.gettempdir()} "
                    f"({error.strerror}). Make room there, or name another folder in TMPDIR."
                ) from None
            keys = block[self._key].to_physical()
            self._blocks.append(Block(keys[0], keys[-1], at, content.tell(), len(block)))
