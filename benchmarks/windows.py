"""Window features beside Polars, in Python and from file to file. The two agree on the values."""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars_peer
from inputs import SHAPES, SPEC, clicks
from measuring import Table, apart, run_command, run_process

import tillwatch


def features(events):
    return tillwatch.features(events, tillwatch.Spec.from_toml(SPEC), only=polars_peer.NAMES)


def measure(table, rows):
    for shape in SHAPES:
        sample = clicks(200_000, shape)
        ours, theirs = features(sample).to_numpy(), polars_peer.features(sample).to_numpy()
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-4)
    for size, shape in [(10_000, SHAPES[0]), *((rows, shape) for shape in SHAPES)]:
        ours, theirs = (apart(f, clicks, size, shape) for f in (features, polars_peer.features))
        table.add("windows", "Python", f"{size:,}, {shape}", ours, {"Polars": theirs})
    only = [word for name in polars_peer.NAMES for word in ("--only", name)]
    with tempfile.TemporaryDirectory() as folder:
        file, spec, out = (Path(folder, name) for name in ("in.parquet", "spec", "out.parquet"))
        spec.write_text(SPEC)
        for size in (10_000, rows // 2):
            clicks(size).write_parquet(file)
            ours = run_command("features", file, "--spec", spec, "--out", out, *only, runs=3)
            theirs = run_process(sys.executable, polars_peer.__file__, file, out, runs=3)
            table.add("windows", "command", f"{size:,}, Parquet", ours, {"Polars": theirs})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    measure(Table(), parser.parse_args().rows)
