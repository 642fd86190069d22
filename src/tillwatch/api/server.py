"""Running the server: its socket, its first key, its upkeep and its signals."""

import asyncio
import gc
import ipaddress
import logging
import os
import signal
import socket
import ssl
import sys
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import uvicorn

from tillwatch.api import running
from tillwatch.api.desk import Desk
from tillwatch.api.endpoint import Caller, Site
from tillwatch.api.metrics import Metrics
from tillwatch.api.routes import application
from tillwatch.console import background
from tillwatch.console.site import Console
from tillwatch.console.visits import ROOT
from tillwatch.errors import InputError
from tillwatch.live import Service
from tillwatch.live.rehearsal import rehearse
from tillwatch.store import keys, users
from tillwatch.store.database import InUseError
from tillwatch.webhooks import outbox

LOG = logging.getLogger("tillwatch")
KEY_VARIABLE = "TILLWATCH_API_KEY"
SHORTEST_KEY = 16
SECONDS_BETWEEN_ROUNDS = 0.5
SECONDS_BETWEEN_LABELS = 0.002  # Locks are not fair, so without a pause decisions get no turn.
SECONDS_TO_FINISH = 10
# Longer than proxies and client pools keep an idle connection, so that they close it first.
SECONDS_IDLE = 125
YOUNG_OBJECTS = 20_000
# A decision gives up the interpreter dozens of times, and a page may keep it this long each time.
SECONDS_A_TURN = 0.0001


@dataclass(frozen=True)
class Address:
    host: str
    port: int
    certificate: Path | None = None
    private_key: Path | None = None


def serve(console: Console, address: Address, say: Callable[[str], None]) -> None:
    """Until SIGTERM or Ctrl-C, after which the requests under way are still answered."""
    service, metrics = console.service, Metrics(console.service)
    site = Site(service, metrics, Desk(service, metrics))
    config = _config(site, console, address)
    with closing(service):
        outbox.check_settings()
        try:
            service.start()
        except InUseError:
            if service.database.file:
                raise
            rehearse(service.model)
            say("Another process writes to this store. Standing by to take over.")
        with listening(address) as listener:
            upkeep, site.given = Upkeep(site), _given_key(listener)
            if not site.given:
                _make_first_key(service, say)
            site.read_keys()
            host = f"[{address.host}]" if ":" in address.host else address.host
            url = f"http{'s' * config.is_ssl}://{host}:{listener.getsockname()[1]}"
            mode = " in shadow mode, approving everything" * service.shadow
            say(f"The store is {service.database.name}.")
            if not _has_users(service):
                say("To log in to the console, add a user: tillwatch users add MODEL NAME")
            say(f"Serving model {service.model.version} at {url}{mode}.")
            say(f"The console is at {url}{ROOT}")
            # What is loaded by now stays, so the collector need not stop a decision to search it.
            gc.freeze()
            gc.set_threshold(YOUNG_OBJECTS)
            sys.setswitchinterval(SECONDS_A_TURN)
            # uvicorn raises the signal again once it has finished; this ends the process cleanly.
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            with (
                suppress(KeyboardInterrupt),
                background.running(console, upkeep.round),
                asyncio.Runner(loop_factory=config.get_loop_factory()) as runner,
            ):
                runner.run(_run(uvicorn.Server(config), listener, upkeep))


class Upkeep:
    """Recovers or takes over, and follows what other processes change: keys, and labels by file."""

    def __init__(self, site: Site) -> None:
        self._site = site

    def round(self) -> float:
        service = self._site.service
        self._site.read_keys()
        if not service.is_ready:
            try:
                service.start()
            except InUseError:
                return SECONDS_BETWEEN_ROUNDS
            LOG.info("Deciding, as the store's writer.")
        return SECONDS_BETWEEN_LABELS if service.take_labels() else SECONDS_BETWEEN_ROUNDS

    def reload(self) -> None:
        try:
            LOG.info("Now serving model %s.", running.reload(self._site.service, "SIGHUP"))
        except InputError as error:
            LOG.error("The model was not replaced: %s", error)


async def _run(server: uvicorn.Server, listener: socket.socket, upkeep: Upkeep) -> None:
    loop = asyncio.get_running_loop()
    if hasattr(signal, "SIGHUP"):
        loop.add_signal_handler(signal.SIGHUP, loop.run_in_executor, None, upkeep.reload)
    await server.serve([listener])


def _config(site: Site, console: Console, address: Address) -> uvicorn.Config:
    if address.private_key and not address.certificate:
        raise InputError("--tls-key needs --tls-cert.")
    config = uvicorn.Config(
        application(site, console),
        ws="none",
        lifespan="off",
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=SECONDS_IDLE,
        timeout_graceful_shutdown=SECONDS_TO_FINISH,
        ssl_certfile=address.certificate,
        ssl_keyfile=address.private_key,
    )
    try:
        config.load()
    except (OSError, ssl.SSLError) as error:
        raise InputError(f"cannot use the certificate and its key ({error}).") from None
    return config


def listening(address: Address) -> socket.socket:
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        return socket.create_server((address.host, address.port), family=family)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
        raise InputError(
            f"cannot listen on {address.host}, port {address.port} ({cause}). "
            "Choose another with --host or --port."
        ) from None


def _given_key(listener: socket.socket) -> dict[str, Caller]:
    key = os.environ.get(KEY_VARIABLE, "").strip()
    is_local = ipaddress.ip_address(listener.getsockname()[0]).is_loopback
    if 0 < len(key) < SHORTEST_KEY and not is_local:
        raise InputError(
            f"{KEY_VARIABLE} is short enough to guess. Use {SHORTEST_KEY} or more random letters."
        )
    return {keys.digest(os.fsencode(key)): Caller(f"key ({KEY_VARIABLE})", "admin")} if key else {}


def _has_users(service: Service) -> bool:
    with service.database.transaction() as connection:
        return bool(users.listed(connection))


def _make_first_key(service: Service, say: Callable[[str], None]) -> None:
    with service.database.transaction() as connection:
        key = None if keys.listed(connection) else keys.add(connection, "first", "admin")
    if key:
        say(f"Your admin key, which is shown only this once: {key}")
