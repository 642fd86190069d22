"""The live service beside the usual stack and an empty route: requests a second, and latency.

    python benchmarks/service.py [SECONDS]

Needs `wrk` and `redis-server`. All three servers get the same simulated orders, on loopback, one
after the other. service_peer.py says what the usual stack does.
"""

import os
import re
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import tillwatch
from tillwatch.simulate import simulate

TRAINED_ON, SENT = 40_000, 40_000
KEY = secrets.token_hex(24)
SCRIPT = """
local orders, count = {}, 0
for order in io.lines("orders.jsonl") do table.insert(orders, order:sub(2)) end
wrk.method, wrk.path = "POST", "/v1/events"
wrk.headers["Content-Type"], wrk.headers["Authorization"] = "application/json", "Bearer KEY"
function init(arguments) run = arguments[1] end
function request()
  count = count + 1
  local start = string.format('{"order_id":"%s-%d",', run, count)
  return wrk.format(nil, nil, nil, start .. orders[1 + count % #orders])
end
function done(summary, latency)
  local errors = summary.errors
  print("result", summary.requests / summary.duration * 1e6, latency:percentile(50) / 1e3,
    latency:percentile(99) / 1e3, errors.status + errors.read + errors.write + errors.timeout)
end
"""


def prepare(folder):
    shop = simulate("orders", TRAINED_ON + SENT, seed=0)
    model = tillwatch.train(shop.as_of(shop.events["created_at"][TRAINED_ON]))
    model.save(folder / "model")
    later = ("order_id", "created_at", "status", "chargeback", "chargeback_at")
    shop.events[TRAINED_ON:].drop(later).write_ndjson(folder / "orders.jsonl")
    (folder / "orders.lua").write_text(SCRIPT.replace("KEY", KEY))
    print(f"{len(model.plan.features)} features, {len(model.scorer.roots)} trees")


@contextmanager
def running(folder, *command, **variables):
    """Start a server on a free port, and give the port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [*map(str, command), "--port", str(port)]
    process = subprocess.Popen(
        command, cwd=folder, env=os.environ | variables, stdout=subprocess.DEVNULL
    )
    try:
        deadline = time.monotonic() + 300
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.1)
        yield port
    finally:
        process.terminate()
        process.wait()


def load(folder, port, connections, seconds):
    """Requests a second, then the median and the 99th percentile in milliseconds."""
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "30s"]
    command += ["-s", "orders.lua", f"http://127.0.0.1:{port}", "--", secrets.token_hex(4)]
    output = subprocess.check_output(command, cwd=folder, text=True)
    *figures, failed = map(float, re.search("result(.*)", output)[1].split())
    if failed:
        sys.exit(f"{failed:.0f} requests failed:\n{output}")
    return figures


def measure(name, folder, port, seconds):
    load(folder, port, 8, 1)
    _, median, tail = load(folder, port, 1, seconds)
    rate, _, _ = load(folder, port, 64, seconds)
    print(f"{name:14}{rate:12,.0f}{median:12.2f}{tail:12.2f}", flush=True)
    return rate


def main(seconds=5):
    with tempfile.TemporaryDirectory() as name:
        folder, python = Path(name), (sys.executable, "-m")
        prepare(folder)
        print(f"{'':14}{'a second':>12}{'median ms':>12}{'p99 ms':>12}")
        with running(folder, *python, "tillwatch", "serve", "model", TILLWATCH_API_KEY=KEY) as port:
            ours = measure("tillwatch", folder, port, seconds)
        uvicorn = (*python, "uvicorn", "--app-dir", Path(__file__).resolve().parent, "--factory")
        uvicorn += ("--log-level", "error")
        with (
            running(folder, "redis-server", "--bind", "127.0.0.1", "--save", "") as redis,
            running(folder, *uvicorn, "service_peer:usual", REDIS_PORT=str(redis)) as port,
        ):
            usual = measure("usual stack", folder, port, seconds)
        with running(folder, *uvicorn, "service_peer:empty") as port:
            empty = measure("empty route", folder, port, seconds)
    print(f"{ours / usual:.1f} times the usual stack, and {ours / empty:.0%} of an empty route.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
