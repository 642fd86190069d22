"""What every route shares: its key, the limit on its body, and its errors."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import msgspec
from starlette.datastructures import QueryParams
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from tillwatch.api.bodies import EVENT_BYTES
from tillwatch.api.desk import Desk
from tillwatch.api.metrics import Metrics
from tillwatch.errors import InputError
from tillwatch.live import ConflictError, NotFoundError, Service, StoreError
from tillwatch.live.service import log_fault
from tillwatch.store import keys
from tillwatch.webhooks import BadSignature

ANYONE: tuple[str, ...] = ("anyone",)
_JSON = (b"content-type", b"application/json")
_HEADERS = {401: [(b"www-authenticate", b"Bearer")], 503: [(b"retry-after", b"1")]}
_encode = msgspec.json.Encoder().encode


class NoKeyError(InputError):
    pass


class WrongRoleError(InputError):
    pass


class TooLargeError(InputError):
    pass


STATUSES: dict[type[Exception], int] = {
    NoKeyError: 401,
    BadSignature: 401,
    WrongRoleError: 403,
    NotFoundError: 404,
    ConflictError: 409,
    TooLargeError: 413,
    StoreError: 503,
    InputError: 422,
}
SECONDS_BETWEEN_LOOKS = 0.1


class Problem(msgspec.Struct):
    status: int
    error: str


class Caller(NamedTuple):
    name: str  # for the audit trail
    role: str


@dataclass
class Site:
    """One running server."""

    service: Service
    metrics: Metrics
    desk: Desk
    callers: dict[str, Caller] = field(default_factory=dict)  # by the digest of a key
    given: dict[str, Caller] = field(default_factory=dict)  # those that are not in the store
    _looked: float = -math.inf

    def read_keys(self) -> None:
        with self.service.database.transaction() as connection:
            valid = [key for key in keys.listed(connection) if key.revoked is None]
        self.callers = {k.digest: Caller(f"key ({k.name})", k.role) for k in valid} | self.given

    async def caller(self, key: bytes) -> Caller | None:
        """A key that was just made works at once, but wrong ones cannot keep the store busy."""
        digest = keys.digest(key)
        if digest not in self.callers and time.monotonic() > self._looked + SECONDS_BETWEEN_LOOKS:
            self._looked = time.monotonic()
            with suppress(StoreError):
                await asyncio.to_thread(self.read_keys)
        return self.callers.get(digest)


@dataclass(slots=True)
class Call:
    site: Site
    scope: Scope
    body: bytes
    who: str

    def part(self, name: str) -> str:
        return str(self.scope["path_params"][name])

    def option(self, name: str) -> str | None:
        query = self.scope["query_string"]
        return QueryParams(query).get(name) if query else None

    def header(self, name: bytes) -> str | None:
        value = dict(self.scope["headers"]).get(name)
        return None if value is None else str(value.decode("latin-1"))


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    handle: Callable[[Call], Awaitable[Any]]  # its docstring describes the route
    roles: tuple[str, ...] = ()  # besides admin, who may call every route
    body: Any = None  # the types, for the OpenAPI document
    answer: Any = None
    most_bytes: int = EVENT_BYTES
    options: dict[str, type] = field(default_factory=dict)


class Endpoint:
    """A plain ASGI application: a framework's request objects would cost more than a decision."""

    def __init__(self, route: Route, site: Site) -> None:
        self._route, self._site = route, site
        name = f"{route.method} {route.path.replace(':path', '')}"
        self._timer = cache(lambda status: site.metrics.requests.labels(name, status).observe)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status = time.perf_counter(), 200
        try:
            headers = dict(scope["headers"])
            who = await self._caller(headers.get(b"authorization", b""))
            body = await self._body(int(headers.get(b"content-length", 0)), receive)
            result = await self._route.handle(Call(self._site, scope, body, who))
        except Exception as error:
            if not isinstance(error, InputError):
                log_fault(error)
            result = problem(error)
        if isinstance(result, Response):
            await result(scope, receive, send)
        else:
            status = result.status if isinstance(result, Problem) else status
            await reply(send, status, result)
        self._timer(status)(time.perf_counter() - started)

    async def _caller(self, authorization: bytes) -> str:
        if (allowed := self._route.roles) is ANYONE:
            return ""
        scheme, _, key = authorization.partition(b" ")
        name, role = await self._site.caller(key.strip()) or ("", None)
        if role is None or scheme.lower() != b"bearer":
            raise NoKeyError("send a valid key in the header Authorization: Bearer KEY.")
        if role != "admin" and role not in allowed:
            needed = " or ".join([*allowed, "admin"])
            raise WrongRoleError(f"this needs a key with the role {needed}, not {role}.")
        return name

    async def _body(self, size: int, receive: Receive) -> bytes:
        most, parts, received = self._route.most_bytes, [], 0
        while max(size, received) <= most:
            message = await receive()
            if message["type"] != "http.request":
                raise InputError("the request was cut short.")
            parts.append(message["body"])
            received += len(message["body"])
            if not message.get("more_body") and received <= most:
                return b"".join(parts)
        raise TooLargeError(f"the body is larger than this route's limit of {most:,} bytes.")


def problem(error: Exception) -> Problem:
    for kind, status in STATUSES.items():
        if isinstance(error, kind):
            return Problem(status, str(error))
    return Problem(500, "a fault in tillwatch stopped this request. The server's log says where.")


async def reply(send: Send, status: int, value: Any) -> None:
    body = _encode(value)
    headers = [_JSON, (b"content-length", b"%d" % len(body)), *_HEADERS.get(status, ())]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
