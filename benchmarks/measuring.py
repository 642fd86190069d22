"""Time and peak memory, as every benchmark takes them. The memory figures need Linux."""

import multiprocessing
import re
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median
from typing import NamedTuple

# A child is charged with the peak of the process that started it, so a small one does that.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Cost(NamedTuple):
    seconds: float
    peak: float | None = None  # bytes


def run_process(*arguments, runs=1):
    """The median seconds that a program takes, and its peak resident memory."""
    costs = []
    for _ in range(runs):
        command = [sys.executable, "-S", "-c", LAUNCHER, *map(str, arguments)]
        seconds, peak = map(float, subprocess.check_output(command).split())
        costs.append(Cost(seconds, peak * 1024))
    return Cost(*map(median, zip(*costs, strict=True)))


def run_command(*arguments, runs=1):
    return run_process(sys.executable, "-m", "tillwatch", *arguments, runs=runs)


def time_of(function, *arguments, calls=1, runs=3):
    """The seconds of one call, in the median of a few runs after one to warm up."""
    function(*arguments)
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        for _ in range(calls):
            function(*arguments)
        times.append((time.perf_counter() - start) / calls)
    return Cost(median(times))


def apart(function, make, *arguments, **options):
    """`time_of(function, make(*arguments))` in a new process, with its peak above that input."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_with_peak, function, make, arguments, options).result()


def _with_peak(function, make, arguments, options):
    given = make(*arguments)
    Path("/proc/self/clear_refs").write_text("5")
    before = _memory("VmRSS")
    return Cost(time_of(function, given, **options).seconds, _memory("VmHWM") - before)


def _memory(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024


class Table:
    """Prints each measurement beside the fastest of its peers, as a row of Markdown."""

    def __init__(self):
        print("| Feature | Through | Input | Time | Peak | Beside | Its time | Its peak | Speed |")
        print("| --- | --- | --- | ---: | ---: | --- | ---: | ---: | ---: |", flush=True)

    def add(self, feature, through, given, ours, peers):
        name = min(peers, key=lambda name: peers[name].seconds)
        cells = feature, through, given, *_shown(ours), name, *_shown(peers[name])
        print(f"| {' | '.join(cells)} | {peers[name].seconds / ours.seconds:.2f} |", flush=True)


def _shown(cost):
    units = (("s", 1), ("ms", 1e3), ("µs", 1e6))
    unit, scale = next((unit for unit in units if cost.seconds * unit[1] >= 1), units[-1])
    peak = "" if cost.peak is None else f"{cost.peak / 1e6:,.0f} MB"
    return f"{cost.seconds * scale:.3g} {unit}", peak
