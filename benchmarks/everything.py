"""Every feature through every interface, each beside a peer or a baseline from the same run."""

import argparse

import reading
import scoring
import shop
import trees
import windows
from measuring import Table

SIZES = {reading: 5_000_000, windows: 10_000_000, trees: 100_000, scoring: 3_000_000, shop: 40_000}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="times the usual sizes")
    scale, table = parser.parse_args().scale, Table()
    for benchmark, rows in SIZES.items():
        benchmark.measure(table, round(rows * scale))
