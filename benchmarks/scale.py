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

CLICKS_A_SECOND, ROWS_AT_A_TIME, EARLIER = 700, 2_000_000, 3_000_000


def clicks(rows):
    for number, first in enumerate(range(0, rows, ROWS_AT_A_TIME)):
        size = min(ROWS_AT_A_TIME, rows - first)
        events = simulate("clicks", size, days=size / CLICKS_A_SECOND / 86_400, seed=number).events
        later = pl.duration(seconds=first / CLICKS_A_SECOND)
        yield events.with_columns(
            pl.col("click_time", "installed_at") + later,
            click_id=pl.int_range(first, first + size),
        )


def earlier_model(folder):
    """Trained on the clicks before the files begin, with the delay that those files get."""
    file, spec, model = folder / "earlier.parquet", folder / "spec.toml", folder / "model"
    if not model.exists():
        times = pl.col("click_time", "installed_at") - pl.duration(
            seconds=EARLIER / CLICKS_A_SECOND
        )
        ids = pl.col("click_id") - EARLIER
        write_tables((part.with_columns(times, ids) for part in clicks(EARLIER)), file)
        spec.write_text('[labels]\ndelay = "1h"\n')
        run_command("train", file, "--spec", spec, "--out", model)
    return model


def measure(command, file, folder):
    out = folder / "out.parquet"
    if command == "features":
        cost = run_command("features", file, "--out", out)
    elif command == "train":
        cost = run_command("train", file, "--out", folder / "long-model")
    else:
        reasons = ["--no-reasons"] * (command == "score")
        cost = run_command("score", earlier_model(folder), file, "--out", out, *reasons)
    out.unlink(missing_ok=True)
    return cost


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    commands = ["features", "score", "train"]
    parser.add_argument("--rows", type=int, nargs="+", default=[20_000_000, 200_000_000])
    parser.add_argument("--commands", nargs="+", choices=[*commands, "reasons"], default=commands)
    parser.add_argument("--format", choices=["parquet", "csv"], default="parquet")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the clicks for another run")
    options = parser.parse_args()
    print(f"{'command':10}{'clicks':>14}{'seconds':>10}{'µs a click':>12}{'peak GB':>9}")
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.keep or Path(temporary)
        for rows in options.rows:
            if not (file := folder / f"{rows}.{options.format}").exists():
                write_tables(clicks(rows), file)
            for command in options.commands:
                seconds, peak = measure(command, file, folder)
                figures = f"{rows:14,}{seconds:10.0f}{seconds / rows * 1e6:12.2f}{peak / 1e9:9.2f}"
                print(f"{command:10}{figures}", flush=True)


if __name__ == "__main__":
    main()
