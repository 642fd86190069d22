"""The checkout that the docs show, from a held order to the verdict's webhook."""

import re
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

from tillwatch.console import reviews
from tillwatch.live import Service


def test_it_captures_holds_and_cancels(serve, folder, orders, receiver, monkeypatch):
    server, page = serve(folder), Path(__file__).parents[3] / "docs/checkout.md"
    monkeypatch.setenv("TILLWATCH_URL", str(server.base_url))
    monkeypatch.setenv("TILLWATCH_KEY", server.headers["Authorization"].split()[1])
    shop, done = {}, []
    exec("".join(re.findall("```python\n(.*?)```", page.read_text(), re.S)), shop)
    payments = SimpleNamespace(
        authorise=lambda order: SimpleNamespace(id=f"ch_{order['total']}", failed=False),
        held_for=lambda id: id == str(sent[1]["order_id"]) and SimpleNamespace(id="ch_2"),
        capture=lambda charge: done.append(("capture", charge.id)),
        cancel=lambda charge: done.append(("cancel", charge.id)),
    )
    for total, action in enumerate(["approve", "review", "decline"], start=1):
        server.put(f"/v1/rules/{action}", json={"when": f"total = {total}", "action": action})
    sent = [orders[total] | {"total": total, "status": None} for total in (1, 2, 3)]
    with shop["tillwatch"] as client, closing(Service(folder)) as beside:
        client.timeout = deadline = 60
        assert [shop["check_out"](one, payments) for one in sent] == ["paid", "held", "declined"]
        reviews.judge(beside, "ann", "fraud", {1: 0})
        deadline += time.monotonic()
        while not (receiver.calls and server.get("/v1/events/ch_2").json()["labels"]):
            assert time.monotonic() < deadline, server.log()
            time.sleep(0.1)
        [(headers, body)] = receiver.calls
        shop["finish_review"](body, headers, payments)
        assert done == [("capture", "ch_1"), ("cancel", "ch_2")]
        held = server.get("/v1/events/ch_2").json()
        assert (held["labels"][0]["label"], held["outcomes"][0]["outcome"]) == (
            "fraud",
            "cancelled",
        )
        server.kill()
        assert shop["decide"](orders[4]) == "review"
