"""What every page shares: its session, its guard against forged forms, its headers and errors."""

import asyncio
import hmac
import re
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qs, urlencode, urlsplit

from sqlalchemy import Connection
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.types import Receive, Scope, Send

from tillwatch.console import rendering
from tillwatch.console.site import Console, ThrottledError
from tillwatch.errors import InputError
from tillwatch.live import ConflictError, NotFoundError, StoreError
from tillwatch.live.service import log_fault
from tillwatch.store import audit, cases, users

ROOT, COOKIE = "/console", "tillwatch_session"
LARGEST_FORM = 128 << 10
HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cross-origin-opener-policy": "same-origin",
    "cache-control": "no-store",
}
_OWN_PATH = re.compile(rf"{ROOT}(/[\w/.%-]*)?(\?[\w=&%+.~-]*)?", re.ASCII)


class RefusedError(InputError):
    pass


STATUSES: dict[type[Exception], int] = {
    RefusedError: 403,
    NotFoundError: 404,
    ConflictError: 409,
    ThrottledError: 429,
    StoreError: 503,
    InputError: 422,
}


@dataclass
class Visit:
    console: Console
    request: Request
    token: str
    sent: dict[str, list[str]]  # the form, or else the query
    user: Any = None

    @property
    def who(self) -> str:
        return str(self.user.name)

    @property
    def csrf(self) -> str:
        return hmac.new(self.token.encode(), b"forms", "sha256").hexdigest()

    def text(self, name: str) -> str:
        return self.sent.get(name, [""])[-1]

    def number(self, name: str) -> int | None:
        return whole(text) if (text := self.text(name)) else None

    def part(self, name: str) -> str:
        return str(self.request.path_params[name])

    def store(self) -> AbstractContextManager[Connection]:
        return self.console.service.database.transaction()

    def record(self, action: str, subject: str = "", detail: str = "") -> None:
        with self.store() as connection:
            audit.record(connection, self.who, action, subject, detail)

    def page(self, template: str, status: int = 200, /, **values: Any) -> Response:
        message, waiting = None, 0
        if self.user:
            message = self.console.messages.pop(self.token, None)
            with self.store() as connection:
                waiting = cases.waiting(connection)[0]
        shared = {"visit": self, "message": message, "waiting": waiting, "error": None}
        html = rendering.render(template, self.console.service.model.spec, shared | values)
        return HTMLResponse(html, status)

    def go(self, to: str, message: str = "", link: str = "", tone: str = "good") -> Response:
        """`to` and `link` are paths under the console's root."""
        if message:
            self.console.messages[self.token] = tone, message, link and ROOT + link
        return RedirectResponse(ROOT + to, 303)

    def back(self, message: str, tone: str = "good") -> Response:
        came = urlsplit(self.request.headers.get("referer", ""))
        path = own_path(f"{came.path}?{came.query}".removesuffix("?"))
        return self.go(path, message, tone=tone)


@dataclass(frozen=True)
class Page:
    method: str
    path: str
    handle: Callable[[Visit], Response]
    # Who may: anyone, or any user. Otherwise every user may read, and only analysts may post.
    open_to: str = ""


class Endpoint:
    def __init__(self, page: Page, console: Console) -> None:
        self._page, self._console = page, console

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, body = Request(scope, receive), b""
        try:
            async for part in request.stream():
                if len(body := body + part) > LARGEST_FORM:
                    break
        except ClientDisconnect:
            return
        loop = asyncio.get_running_loop()
        response = await loop.run_in_executor(self._console.workers, self._answer, request, body)
        response.headers.update(HEADERS)
        await response(scope, receive, send)

    def _answer(self, request: Request, body: bytes) -> Response:
        visit = Visit(self._console, request, request.cookies.get(COOKIE, ""), {})
        try:
            return self._guarded(visit, body)
        except InputError as error:
            said, status = sentence(error), status_of(error)
        except Exception as error:
            log_fault(error)
            said, status = "A fault in tillwatch stopped this page. The log says where.", 500
        if status >= 500:
            visit.user = None  # The menu reads the store.
        elif visit.user and request.method == "POST" and status != 403:
            return visit.back(said, "bad")
        return visit.page("error.html", status, said=said)

    def _guarded(self, visit: Visit, body: bytes) -> Response:
        request, page = visit.request, self._page
        is_post = request.method == "POST"
        if visit.token:
            with visit.store() as connection:
                visit.user = users.in_session(connection, visit.token)
        if visit.user:
            self._console.visited = time.monotonic()
        elif page.open_to != "anyone":
            wanted = request.url.path + f"?{request.url.query}" * bool(request.url.query)
            return visit.go("/login" + f"?{urlencode({'next': wanted})}" * (not is_post))
        visit.sent = _parsed(body if is_post else request.scope["query_string"])
        if is_post:
            is_own = request.headers.get("sec-fetch-site", "same-origin") in ("same-origin", "none")
            is_signed = hmac.compare_digest(visit.text("csrf").encode(), visit.csrf.encode())
            if not (visit.token and is_own and is_signed):
                raise RefusedError("this form has expired. Go back, reload it and try again.")
            if not page.open_to and visit.user.role != "analyst":
                raise RefusedError("a viewer cannot change anything.")
        return page.handle(visit)


def own_path(url: str) -> str:
    """Its part under the console's root. No other address is ever a place to go to."""
    is_own = _OWN_PATH.fullmatch(url) and ".." not in url.partition("?")[0]
    return (url.removeprefix(ROOT) if is_own else "") or "/queue"


def whole(text: str) -> int:
    if not re.fullmatch(r"-?[0-9]{1,19}", text) or not -(2**63) <= int(text) < 2**63:
        raise NotFoundError("there is no such page.")
    return int(text)


def sentence(error: Exception) -> str:
    return str(error)[:1].upper() + str(error)[1:]


def status_of(error: InputError) -> int:
    return next(status for kind, status in STATUSES.items() if isinstance(error, kind))


def _parsed(sent: bytes) -> dict[str, list[str]]:
    if len(sent) > LARGEST_FORM:
        raise InputError(f"the form is larger than the limit of {LARGEST_FORM >> 10} KiB.")
    if b"%00" in sent or b"\0" in sent:
        raise InputError("the form holds a character that is not text.")
    return parse_qs(sent.decode(errors="replace"), keep_blank_values=True)
