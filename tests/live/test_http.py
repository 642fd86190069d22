"""The routes, their keys and their limits, on a real server."""

import asyncio
import json
import re
import shutil
import signal
import subprocess
import time

import pytest

from tillwatch import Spec
from tillwatch.api.desk import MOST_WAITING, Desk
from tillwatch.api.endpoint import ANYONE, SECONDS_BETWEEN_LOOKS
from tillwatch.api.metrics import Metrics
from tillwatch.api.routes import ROUTES
from tillwatch.live import StoreError
from tillwatch.live.service import event_request


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def stored_bytes(server):
    return b"".join(server.folder.with_suffix(end).read_bytes() for end in (".db", ".db-wal"))


def test_an_order_from_checkout_to_chargeback(server, orders):
    order = orders[0] | {"order_id": "#1001/a", "status": None}
    answer = server.post("/v1/events", json=order).json()
    assert list(answer) == ["id", "score", "decision", "reasons", "rules", "model"]
    assert server.post("/v1/events", json=order).json() == answer
    assert server.post("/v1/events", json=order | {"total": 1}).status_code == 409

    path = "/v1/events/%231001%2Fa"
    outcome = server.post(f"{path}/outcome", json={"outcome": "paid", "references": ["ch_1"]})
    label = server.post("/v1/labels", json={"id": "ch_1", "label": "fraud"})
    assert outcome.json() == label.json() == {"id": "#1001/a", "status": "recorded"}
    record = server.get(path).json()
    assert {name: record[name] for name in answer} == answer
    assert (record["event"]["email"], record["references"]) == (order["email"], ["ch_1"])
    assert (record["labels"][0]["label"], record["outcomes"][-1]["outcome"]) == ("fraud", "paid")
    assert answer in server.get("/v1/events").json()["answers"]
    assert server.get("/v1/events/nobody").status_code == 404


def test_a_failure_is_recorded_though_it_has_no_reference(server, orders):
    server.post("/v1/events", json=orders[0] | {"order_id": "no charge", "status": None})
    sent = {"outcome": "failed", "references": {"charge": None, "intent": ""}}
    assert server.post("/v1/events/no charge/outcome", json=sent).json()["status"] == "recorded"


def test_in_bulk_each_event_gets_its_own_answer(server, orders):
    old = orders[11] | {"created_at": "2024-01-01T00:00:00Z"}
    sent = [orders[10], {"order_id": 5, "totl": 1}, old, orders[12]]
    first, misspelt, too_old, last = server.post("/v1/bulk/events?explain=true", json=sent).json()
    assert (first["id"], last["id"]) == (str(sent[0]["order_id"]), str(sent[3]["order_id"]))
    assert first["reasons"]
    assert (misspelt["status"], too_old["status"]) == (422, 422)
    assert "tillwatch import" in too_old["error"]


def test_labels_with_no_event_are_reported(server):
    sent = [{"id": "ch_lost", "label": 1}, {"id": "ch_lost", "lable": 1}]
    waiting, misspelt = server.post("/v1/labels", json=sent).json()
    assert waiting == {"id": None, "status": "waiting"}
    assert 'Did you mean "label"' in misspelt["error"]
    assert server.get("/v1/labels/unmatched").json()["oldest"][0]["names"] == ["ch_lost"]


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b'{"order_id": 1, "emial": "a@b.c"}', 422, 'Did you mean "email"'),
        (b'{"order_id": 1, "total": NaN}', 422, "JSON"),
        (b'{"order_id": 1, "total": 1e999}', 422, "JSON"),
        (b'{"order_id": "\xff"}', 422, "UTF-8"),
        (b'{"order_id": "\\ud800"}', 422, "JSON"),
        (b"", 422, "JSON"),
        (b"[1]", 422, "one JSON object"),
        (b"[" * 33 + b"]" * 33, 422, "32 levels"),
        (b"[" * 60_000, 422, "32 levels"),
        (b" " * 70_000, 413, "65,536 bytes"),
        ([b" " * 40_000] * 2, 413, "65,536 bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_body_is_refused_with_its_cause(server, body, status, cause):
    reply = server.post("/v1/events", content=iter(body) if isinstance(body, list) else body)
    assert reply.status_code == status
    assert cause in reply.json()["error"]


def test_a_full_queue_refuses_at_once(service, orders):
    async def overfill():
        desk = Desk(service, Metrics(service))
        waiting = desk.submit([event_request(orders[0])] + [event_request({})] * (MOST_WAITING - 1))
        with pytest.raises(StoreError, match="queue is full"):
            desk.submit([event_request(orders[1])])
        return (await waiting)[0]

    assert asyncio.run(overfill()).id == str(orders[0]["order_id"])


@pytest.mark.parametrize("route", ROUTES, ids=lambda route: f"{route.method} {route.path}")
def test_every_route_but_health_needs_a_key_or_a_signature(server, route):
    path = re.sub("{.*?}", "block", route.path)
    for header in ("", "Bearer wrong", server.headers["Authorization"].replace("Bearer", "Basic")):
        reply = server.request(route.method, path, headers={"Authorization": header}, json={})
        assert reply.status_code == (200 if path == "/healthz" else 401)
    assert (route.roles is ANYONE) == (path == "/healthz" or "webhooks" in path)


def test_a_checkouts_key_decides_but_cannot_change_rules_and_can_be_revoked(
    server, orders, command
):
    time.sleep(SECONDS_BETWEEN_LOOKS)  # since the last wrong key
    key = command("keys", "add", server.folder, "web-shop")[1].strip()
    assert server.post("/v1/events", json=orders[20], headers=bearer(key)).status_code == 200
    for method, path in (
        ("PUT", "/v1/rules/x"),
        ("POST", "/v1/lists/allow"),
        ("GET", "/v1/events/1"),
    ):
        assert server.request(method, path, headers=bearer(key)).status_code == 403
    assert key.encode() not in stored_bytes(server)
    assert command("keys", "add", server.folder, "web-shop")[0] == 2
    assert command("keys", "revoke", server.folder, "web-shop")[0] == 0
    server.wait_for(401, "/openapi.json", headers=bearer(key))
    assert re.match("web-shop: checkout, .* revoked", command("keys", "list", server.folder)[1])


def test_rules_and_lists_change_without_a_restart(server, orders):
    refused = server.put("/v1/rules/odd", json={"when": "totl = 77.77", "action": "decline"})
    assert (refused.status_code, '"total"' in refused.json()["error"]) == (422, True)
    server.put("/v1/rules/odd", json={"when": "total = 77.77", "action": "decline"})
    assert "odd" in [rule["name"] for rule in server.get("/v1/rules").json()]
    answer = server.post("/v1/events", json=orders[30] | {"total": 77.77}).json()
    assert (answer["decision"], answer["rules"]) == ("decline", ["odd"])
    assert [server.delete("/v1/rules/odd").status_code for _ in range(2)] == [200, 404]

    cards = {"key": "card", "values": ["4242 4242 4242 4242"]}
    assert server.post("/v1/lists/block", json=cards).status_code == 200
    assert server.get("/v1/lists/block").json() == [{"key": "card", "value": None, "until": None}]
    answer = server.post("/v1/events", json=orders[31] | {"card": "4242424242424242"}).json()
    assert answer["rules"] == ["block list: card"]
    assert server.post("/v1/lists/block/remove", json=cards).status_code == 200
    assert server.get("/v1/lists/block").json() == []
    assert b"4242 4242" not in stored_bytes(server)


def test_the_openapi_document_follows_the_spec(server):
    document = server.get("/openapi.json").json()
    schemas = document["components"]["schemas"]
    assert schemas["Event"]["required"] == ["order_id"]
    assert "number" in schemas["Event"]["properties"]["total"]["type"]
    assert set(re.findall(r'"#/components/schemas/(\w+)"', json.dumps(document))) <= set(schemas)
    assert sum(map(len, document["paths"].values())) == len(ROUTES)


def test_metrics_count_and_neither_they_nor_the_log_name_anybody(server, orders):
    server.post("/v1/events", json=orders[40])
    server.post("/v1/events", json=orders[41] | {"total": orders[41]["email"]})
    text = server.get("/metrics").text
    assert re.search(r'tillwatch_decisions_total{decision="approve"} [1-9]', text)
    assert 'route="POST /v1/events",status="422"' in text
    assert "@" not in text + server.log()


def test_a_second_server_on_the_same_file_is_refused(server, command):
    code, _, errors = command("serve", server.folder, "--port", 0)
    assert (code, "in use" in errors) == (2, True)


def test_day_one_from_a_spec_with_a_first_key_in_shadow_mode_then_a_trained_model(
    serve, tmp_path, shop_model, orders
):
    rule = '[[rules]]\nname = "all"\nwhen = "total > 0"\naction = "decline"\n'
    (tmp_path / "spec.toml").write_text(Spec(columns=shop_model.spec.columns).to_toml() + rule)
    server = serve(tmp_path / "model", "--spec", tmp_path / "spec.toml", "--shadow", key="")
    assert server.base_url.host == "127.0.0.1"
    server.headers.update(bearer(re.search(r"tw_\S+", server.said)[0]))
    answer = server.post("/v1/events", json=orders[0]).json()
    assert (answer["decision"], answer["shadow_decision"]) == ("approve", "decline")

    (tmp_path / "model/model.json").write_text("{")
    assert "damaged" in server.post("/v1/model/reload").json()["error"]
    assert server.post("/v1/events", json=orders[1]).json()["model"] == answer["model"]
    shop_model.save(tmp_path / "model")
    server.process.send_signal(signal.SIGHUP)
    deadline = time.monotonic() + 60
    while not server.get("/v1/model").json()["trained"]:
        assert time.monotonic() < deadline
        time.sleep(0.05)
    assert server.post("/v1/events", json=orders[2]).json()["model"] == shop_model.version

    server.process.terminate()
    server.process.wait(60)
    again = serve(tmp_path / "model", "--spec", tmp_path / "spec.toml")
    assert again.get("/v1/model").json()["trained"]


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl makes the certificate")
def test_https(serve, folder, tmp_path):
    files = ["-keyout", tmp_path / "key.pem", "-out", tmp_path / "cert.pem"]
    make = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=localhost"]
    subprocess.run([*make, *files], check=True, capture_output=True, timeout=60)
    server = serve(folder, "--tls-key", files[1], "--tls-cert", files[3])
    assert (server.base_url.scheme, server.get("/healthz").status_code) == ("https", 200)
