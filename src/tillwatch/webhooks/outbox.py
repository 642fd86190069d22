"""Outgoing webhooks: kept in the store until they arrive, and signed as Standard Webhooks."""

import base64
import hmac
import logging
import os
import secrets
import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import msgspec
import sqlalchemy as sa
from sqlalchemy import Connection

from tillwatch.errors import InputError
from tillwatch.ingest.times import SECOND
from tillwatch.store.clock import now
from tillwatch.store.console_tables import OUTBOX
from tillwatch.store.database import Database

if TYPE_CHECKING:
    import httpx

LOG = logging.getLogger("tillwatch")
ADDRESSES = {"verdicts": "TILLWATCH_VERDICT_URL", "alerts": "TILLWATCH_ALERT_URL"}
SECRET, FEWEST_SECRET_BYTES = "TILLWATCH_WEBHOOK_SECRET", 24
SECONDS_TO_ANSWER, AT_ONCE, MOST_COUNTED = 10, 50, 100
# The wait after each failure. The last repeats, for about three days in all.
WAITS, MOST_ATTEMPTS = (5, 15, 60, 300, 900, 3600), 78


def address(destination: str) -> str:
    """Only the operator's environment says where a webhook goes. Empty if it is off."""
    return os.environ.get(ADDRESSES[destination], "").strip()


def check_settings() -> None:
    """No message repeats an address, which may itself be a secret."""
    for destination, variable in ADDRESSES.items():
        if (url := address(destination)) and not _is_address(url):
            raise InputError(f"{variable} must be an address such as https://shop.example/hook.")
    if not _secret() and address("verdicts"):
        raise InputError(
            f"verdicts are always signed, so {ADDRESSES['verdicts']} needs {SECRET}. "
            "Make one with: openssl rand -base64 32"
        )


def put(
    connection: Connection, destination: str, payload: Mapping[str, Any], subject: str | None = None
) -> None:
    """Send this once the transaction commits, in place of an unsent one on the same subject."""
    if not address(destination):
        return
    if subject is not None:
        connection.execute(OUTBOX.delete().where(OUTBOX.c.subject == subject))
    row = {"id": f"msg_{secrets.token_hex(12)}", "destination": destination, "subject": subject}
    row |= {"body": msgspec.json.encode(payload).decode()}
    connection.execute(OUTBOX.insert(), row | {"attempts": 0, "created": now(), "due": now()})


def deliver(database: Database, destinations: Sequence[str] = tuple(ADDRESSES)) -> int:
    """Send some of what is due, and give how many arrived. Several processes may do so at once."""
    arrived = 0
    for destination in filter(address, destinations):
        due = OUTBOX.select().where(OUTBOX.c.destination == destination, OUTBOX.c.due <= now())
        with database.transaction() as connection:
            messages = connection.execute(due.order_by(OUTBOX.c.due).limit(AT_ONCE)).all()
        if messages:
            with _client() as client:
                for message in messages:
                    if not _attempt(database, client, message):
                        break  # The receiver may be down, so the others wait for the next round.
                    arrived += 1
    return arrived


def failing(connection: Connection) -> Sequence[Any]:
    """The errors of some messages that have failed, and have not arrived since."""
    errors = sa.select(OUTBOX.c.error).where(OUTBOX.c.error.is_not(None))
    return connection.scalars(errors.limit(MOST_COUNTED)).all()


def send_again(connection: Connection) -> int:
    """Make every message that failed due now, also those that were given up."""
    failed = OUTBOX.update().where(OUTBOX.c.error.is_not(None))
    return connection.execute(failed.values(due=now(), attempts=0)).rowcount


def _attempt(database: Database, client: "httpx.Client", message: Any) -> bool:
    own, attempts = OUTBOX.c.id == message.id, message.attempts + 1
    # Claimed first, so that no other process sends it meanwhile, and a crash only delays it.
    claim = OUTBOX.update().where(own, OUTBOX.c.due == message.due)
    with database.transaction() as connection:
        if not connection.execute(
            claim.values(due=now() + 6 * SECONDS_TO_ANSWER * SECOND)
        ).rowcount:
            return False
    error = _post(client, message.destination, message.id, message.body.encode())
    change: sa.Executable = OUTBOX.delete().where(own)
    if error:
        wait = WAITS[min(attempts, len(WAITS)) - 1] * SECOND
        due = now() + wait if attempts < MOST_ATTEMPTS else None
        change = OUTBOX.update().where(own).values(attempts=attempts, due=due, error=error)
        if attempts in (1, MOST_ATTEMPTS):
            then = "It will be sent again" if due else "It is given up"
            LOG.warning("A webhook of %s failed: %s. %s.", message.destination, error, then)
    with database.transaction() as connection:
        connection.execute(change)
    return not error


def _client() -> "httpx.Client":
    import httpx

    check_settings()
    return httpx.Client(timeout=SECONDS_TO_ANSWER, follow_redirects=False)


def _post(client: "httpx.Client", destination: str, id: str, body: bytes) -> str | None:
    """Why it failed, if it did. The answer's body is never read."""
    import httpx

    seconds = str(int(time.time()))
    headers = {"content-type": "application/json", "webhook-id": id, "webhook-timestamp": seconds}
    if secret := _secret():
        signature = hmac.digest(secret, f"{id}.{seconds}.".encode() + body, "sha256")
        headers["webhook-signature"] = f"v1,{base64.b64encode(signature).decode()}"
    try:
        with client.stream("POST", address(destination), content=body, headers=headers) as answer:
            return None if answer.is_success else f"the receiver answered {answer.status_code}"
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        return f"the receiver did not answer ({type(error).__name__})"


def _secret() -> bytes:
    if not (text := os.environ.get(SECRET, "").strip()):
        return b""
    try:
        secret = base64.b64decode(text.removeprefix("whsec_"), validate=True)
    except ValueError:
        secret = b""
    if len(secret) < FEWEST_SECRET_BYTES:
        raise InputError(
            f"{SECRET} must be {FEWEST_SECRET_BYTES} or more random bytes in Base64. "
            "Make one with: openssl rand -base64 32"
        )
    return secret


def _is_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
