"""Time and peak memory of `train`, `features` and `score` on long files of simulated clicks.

The clicks come at the pace of the click study's public log, 185 million in three days, so a file
ten times as long covers ten times the period. The files are deleted afterwards.
"""

import argparse
import tempfile
from pathlib import Path

import polars as pl
from measuring import run_command

from tillwatch.output import write_tables
from tillwatch.simulate import simulate

CLICKS_A_SECOND, ROWS_AT_A_TIME = 700, 2_000_000


def clicks(rows):
    for number, first in enumerate(range(0, rows, ROWS_AT_A_TIME)):
        size = min(ROWS_AT_A_TIME, rows - first)
        events = simulate("clicks", size, days=size / CLICKS_A_SECOND / 86_400, seed=number).events
        later = pl.duration(seconds=first / CLICKS_A_SECOND)
        yield events.with_columns(
            pl.col("click_time", "installed_at") + later,
            click_id=pl.int_range(first, first + size),
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[20_000_000, 200_000_000])
    parser.add_argument("--commands", nargs="+", default=["features", "score", "train"])
    parser.add_argument("--format", choices=["parquet", "csv"], default="parquet")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        file, model, out = (
            folder / f"clicks.{options.format}",
            folder / "model",
            folder / "out.parquet",
        )
        # One model scores every size. It is trained on the hours before the files begin.
        earlier = pl.col("click_time", "installed_at") - pl.duration(seconds=4e6 / CLICKS_A_SECOND)
        write_tables(
            (
                part.with_columns(earlier, -1 - pl.col("click_id").alias("click_id"))
                for part in clicks(4_000_000)
            ),
            file,
        )
        run_command("train", file, "--out", model)
        commands = {
            "features": ["features", file, "--out", out],
            "score": ["score", model, file, "--out", out, "--no-reasons"],
            "reasons": ["score", model, file, "--out", out],
            "train": ["train", file, "--out", folder / "long-model"],
        }
        print(f"{'command':10}{'clicks':>14}{'seconds':>10}{'µs a click':>12}{'peak GB':>9}")
        for rows in options.rows:
            write_tables(clicks(rows), file)
            for command in options.commands:
                seconds, peak = run_command(*commands[command])
                out.unlink(missing_ok=True)
                each = seconds / rows * 1e6
                print(
                    f"{command:10}{rows:14,}{seconds:10.0f}{each:12.2f}{peak / 1e9:9.2f}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
