"""Runs the demo, the detectors and the service of this Python's tillwatch, in an empty folder."""

import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx

TILLWATCH = Path(sys.executable).absolute().with_name("tillwatch")
MODEL = "tillwatch-demo/model"


def run(*arguments):
    return subprocess.check_output([TILLWATCH, *arguments], text=True)


def try_service():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port, key = probe.getsockname()[1], secrets.token_hex(24)
    command, variables = (
        [TILLWATCH, "serve", MODEL, "--port", str(port)],
        {"TILLWATCH_API_KEY": key},
    )
    client = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False)
    with client, subprocess.Popen(command, env=os.environ | variables) as server:
        try:
            deadline = time.monotonic() + 300
            while server.poll() is None and time.monotonic() < deadline:
                with suppress(httpx.ConnectError):
                    if client.get("/healthz").is_success:
                        break
                time.sleep(0.2)
            order, headers = {"order_id": "A1", "total": 59.9}, {"Authorization": f"Bearer {key}"}
            answer = client.post("/v1/events", json=order, headers=headers).raise_for_status()
            assert answer.json()["decision"] in ("approve", "review", "decline")
            assert "password" in client.get("/console", follow_redirects=True).text.lower()
        finally:
            server.terminate()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        assert "Money saved" in run("demo", "--rows", "5000")
        assert "<svg" in Path(MODEL, "report.html").read_text("utf-8")
        assert "ddfkddd" in run("check", "address", "ddfkddd")
        assert "match" in run("check", "email", "ann.lee@example.com", "--name", "Ann Lee")
        try_service()
    print("The demo, the detectors and the service work.")
