"""Running the server: its socket, its first key, its upkeep and its signals."""

import asyncio
import gc
import ipaddress
import logging
import os
import signal
import socket
import ssl
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import uvicorn

from tillwatch.api.desk import Desk
from tillwatch.api.endpoint import Site
from tillwatch.api.metrics import Metrics
from tillwatch.api.routes import application
from tillwatch.errors import InputError
from tillwatch.live import Service
from tillwatch.live.rehearsal import rehearse
from tillwatch.live.service import log_fault
from tillwatch.store import keys, waiting
from tillwatch.store.database import InUseError

LOG = logging.getLogger("tillwatch")
KEY_VARIABLE = "TILLWATCH_API_KEY"
SHORTEST_KEY = 16
SECONDS_BETWEEN_ROUNDS = 0.5
SECONDS_TO_FINISH = 10
# Longer than proxies and client pools keep an idle connection, so that they close it first.
SECONDS_IDLE = 125
YOUNG_OBJECTS = 20_000


@dataclass(frozen=True)
class Address:
    host: str
    port: int
    certificate: Path | None = None
    private_key: Path | None = None


def serve(service: Service, address: Address, say: Callable[[str], None]) -> None:
    """Until SIGTERM or Ctrl-C, after which the requests under way are still answered."""
    metrics = Metrics()
    site = Site(service, metrics, Desk(service, metrics))
    config = _config(site, address)
    with closing(service):
        try:
            service.start()
        except InUseError:
            if service.database.file:
                raise
            rehearse(service.model)
            say("Another process writes to this store. Standing by to take over.")
        with _listening(address) as listener:
            upkeep = Upkeep(site, _given_key(listener))
            if not upkeep.given:
                _make_first_key(service, say)
            upkeep.read_store()
            host = f"[{address.host}]" if ":" in address.host else address.host
            url = f"http{'s' * config.is_ssl}://{host}:{listener.getsockname()[1]}"
            mode = " in shadow mode, approving everything" * service.shadow
            say(f"The store is {service.database.name}.")
            say(f"Serving model {service.model.version} at {url}{mode}.")
            # What is loaded by now stays, so the collector need not stop a decision to search it.
            gc.freeze()
            gc.set_threshold(YOUNG_OBJECTS)
            # uvicorn raises the signal again once it has finished; this ends the process cleanly.
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            with (
                suppress(KeyboardInterrupt),
                asyncio.Runner(loop_factory=config.get_loop_factory()) as runner,
            ):
                runner.run(_run(uvicorn.Server(config), listener, upkeep))


class Upkeep:
    """Recovers or takes over, and follows what other processes change: keys, and labels by file."""

    def __init__(self, site: Site, given: dict[str, str]) -> None:
        self._site, self.given = site, given
        self._trouble = ""

    async def run(self) -> None:
        while True:
            if not await asyncio.to_thread(self._round):
                await asyncio.sleep(SECONDS_BETWEEN_ROUNDS)

    def read_store(self) -> None:
        with self._site.service.database.transaction() as connection:
            self._site.roles = keys.roles(connection) | self.given
            self._site.metrics.unmatched.set(waiting.count(connection, tried=True))

    def reload(self) -> None:
        try:
            LOG.info("Now serving model %s.", self._site.service.reload().version)
        except InputError as error:
            LOG.error("The model was not replaced: %s", error)

    def _round(self) -> bool:
        """Whether there is more to do at once."""
        service, was_ready = self._site.service, self._site.service.is_ready
        try:
            self.read_store()
            if not was_ready:
                service.start()
                LOG.info("Deciding, as the store's writer.")
            self._trouble = ""
            return service.take_labels() > 0
        except InputError as error:
            if str(error) != self._trouble and not isinstance(error, InUseError):
                LOG.error("%s", error)
            self._trouble = str(error)
        except Exception as error:
            log_fault(error)
        return False


async def _run(server: uvicorn.Server, listener: socket.socket, upkeep: Upkeep) -> None:
    loop = asyncio.get_running_loop()
    if hasattr(signal, "SIGHUP"):
        loop.add_signal_handler(signal.SIGHUP, loop.run_in_executor, None, upkeep.reload)
    rounds = asyncio.create_task(upkeep.run())
    try:
        await server.serve([listener])
    finally:
        rounds.cancel()


def _config(site: Site, address: Address) -> uvicorn.Config:
    if address.private_key and not address.certificate:
        raise InputError("--tls-key needs --tls-cert.")
    config = uvicorn.Config(
        application(site),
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


def _listening(address: Address) -> socket.socket:
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        return socket.create_server((address.host, address.port), family=family)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
        raise InputError(
            f"cannot listen on {address.host}, port {address.port} ({cause}). "
            "Choose another with --host or --port."
        ) from None


def _given_key(listener: socket.socket) -> dict[str, str]:
    key = os.environ.get(KEY_VARIABLE, "").strip()
    is_local = ipaddress.ip_address(listener.getsockname()[0]).is_loopback
    if 0 < len(key) < SHORTEST_KEY and not is_local:
        raise InputError(
            f"{KEY_VARIABLE} is short enough to guess. Use {SHORTEST_KEY} or more random letters."
        )
    return {keys.digest(os.fsencode(key)): "admin"} if key else {}


def _make_first_key(service: Service, say: Callable[[str], None]) -> None:
    with service.database.transaction() as connection:
        key = None if keys.listed(connection) else keys.add(connection, "first", "admin")
    if key:
        say(f"Your admin key, which is shown only this once: {key}")
