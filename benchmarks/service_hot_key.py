"""Card testing: is a key with a million events in an hour answered as fast as any other?

    python benchmarks/service_hot_key.py [EVENTS]

One IP address and device try a new card each time. Then single orders from them take turns with
single orders from new addresses. All are explained, so that both kinds take the same steps.
"""

import sys
import tempfile
import time

import numpy as np

import tillwatch
from tillwatch.live.service import event_request
from tillwatch.simulate import simulate

AT_ONCE, TIMED = 1000, 1000
HOT = {"ip": "203.0.113.7", "device_id": "hot"}


def main(events=1_000_000):
    shop = simulate("orders", 20_000, seed=0)
    end = shop.events["created_at"][-1]
    usual = shop.events.drop("chargeback", "chargeback_at").row(-1, named=True)

    def order(number):
        when = int(end.timestamp()) + 1 + 3500 * min(number, events) // events
        return usual | {"order_id": f"t{number}", "created_at": when, "card": f"card-{number}"}

    with tempfile.TemporaryDirectory() as folder:
        tillwatch.train(shop.as_of(end)).save(folder)
        with tillwatch.Service(folder) as service:
            for start in range(0, events, AT_ONCE):
                numbers = range(start, min(start + AT_ONCE, events))
                for result in service.handle([event_request(order(n) | HOT) for n in numbers]):
                    assert not isinstance(result, Exception), result
            taken = {"hot key": [], "new key": []}
            for turn in range(TIMED):
                cold = {"ip": f"10.1.{turn // 250}.{turn % 250}", "device_id": f"cold{turn}"}
                for side, (name, keys) in enumerate(zip(taken, (HOT, cold), strict=True)):
                    started = time.perf_counter()
                    service.decide(order(events + 2 * turn + side) | keys, explain=True)
                    taken[name].append(1e3 * (time.perf_counter() - started))
        started = time.perf_counter()
        with tillwatch.Service(folder):
            print(f"Restart with {events:,} events: {time.perf_counter() - started:.1f} s")
    for name, times in taken.items():
        print(f"{name}: median {np.median(times):.2f} ms, p99 {np.quantile(times, 0.99):.2f} ms")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
