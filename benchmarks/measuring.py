"""Time and peak memory, as every benchmark takes them."""

import os
import subprocess
import sys
import time


def run_process(*arguments):
    """The seconds that a program takes, and its peak resident bytes."""
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, arguments)), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"failed: {arguments}")
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def run_command(*arguments):
    return run_process(sys.executable, "-m", "tillwatch", *arguments)


def best_of(function, *arguments, calls=1, runs=3):
    """The seconds of one call, in the fastest of a few runs after one to warm up."""
    function(*arguments)
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        for _ in range(calls):
            function(*arguments)
        times.append((time.perf_counter() - start) / calls)
    return min(times)


class Table:
    """Prints each measurement beside the fastest of its peers, as a row of Markdown."""

    def __init__(self):
        print("| Feature | Through | Input | Time | Peak memory | Beside | Its time | Ratio |")
        print("| --- | --- | --- | ---: | ---: | --- | ---: | ---: |", flush=True)

    def add(self, feature, through, given, seconds, peers, peak=None):
        peer = min(peers, key=peers.get)
        memory = "" if peak is None else f"{peak / 1e6:,.0f} MB"
        cells = feature, through, given, shown(seconds), memory, peer, shown(peers[peer])
        print(f"| {' | '.join(cells)} | {peers[peer] / seconds:.2f} |", flush=True)


def shown(seconds):
    unit, scale = next(
        u for u in (("s", 1), ("ms", 1e3), ("µs", 1e6)) if seconds * u[1] >= 1 or u[1] == 1e6
    )
    return f"{seconds * scale:.3g} {unit}"
