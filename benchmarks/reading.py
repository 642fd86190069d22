"""Reading and typing a CSV file, with nothing known of it, beside plain Polars."""

import argparse
import sys
import tempfile
from pathlib import Path

import inputs
import polars_peer
from measuring import Table, apart, run_command, run_process

from tillwatch.ingest import read_events


def read(path):
    return read_events(path, secret=bytes(16), purpose="train")


def measure(table, rows):
    shapes = [
        ("orders", inputs.orders, 1000),
        ("orders", inputs.orders, rows),
        ("clicks", lambda rows: inputs.labelled(inputs.clicks(rows)), rows),
        ("300 columns", inputs.wide, rows // 50),
        ("long text", inputs.long_text, rows // 50),
    ]
    with tempfile.TemporaryDirectory() as folder:
        file, spec = Path(folder, "events.csv"), Path(folder, "spec.toml")
        for shape, make, size in shapes:
            make(size).write_csv(file)
            ours, theirs = (apart(reader, Path, file) for reader in (read, polars_peer.read))
            table.add("read", "Python", f"{size:,}, {shape}", ours, {"read_csv": theirs})
            if shape == "orders":
                plain = f"import polars; polars.read_csv({str(file)!r}, try_parse_dates=True)"
                ours = run_command("init", file, "--out", spec)
                theirs = run_process(sys.executable, "-c", plain)
                table.add("read", "`init`", f"{size:,}, {shape}", ours, {"read_csv": theirs})
                spec.unlink()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    measure(Table(), parser.parse_args().rows)
