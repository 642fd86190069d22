"""Logging in and out, and changing one's password."""

import ipaddress
import secrets
from typing import Any
from urllib.parse import urlsplit

from starlette.responses import Response

from tillwatch.console.visits import (
    COOKIE,
    ROOT,
    RefusedError,
    Visit,
    own_path,
    sentence,
    status_of,
)
from tillwatch.errors import InputError
from tillwatch.store import audit, users

LONGEST_NAME = 100


def login_form(visit: Visit, error: InputError | None = None) -> Response:
    if visit.user and not error:
        return visit.go(own_path(visit.text("next")))
    # Until the login, the cookie only ties the form to this browser.
    is_new, visit.token, visit.user = not visit.token, visit.token or secrets.token_hex(16), None
    with visit.store() as connection:
        has_users = bool(users.listed(connection))
    status, said = (status_of(error), sentence(error)) if error else (200, None)
    response = visit.page("login.html", status, error=said, has_users=has_users)
    if is_new:
        response.set_cookie(COOKIE, visit.token, path=ROOT, httponly=True)
    return response


def log_in(visit: Visit) -> Response:
    try:
        is_encrypted = _is_encrypted(visit)
        user = _checked(visit, users.spelt(visit.text("name")[:LONGEST_NAME]), "password")
    except InputError as error:
        return login_form(visit, error)
    with visit.store() as connection:
        users.end_session(connection, visit.token)
        visit.token = users.open_session(connection, user.name, user.password)
        audit.record(connection, user.name, "logged in")
    return _with_session(visit, visit.go(own_path(visit.text("next"))), is_encrypted)


def log_out(visit: Visit) -> Response:
    with visit.store() as connection:
        users.end_session(connection, visit.token)
    visit.console.presence.leave(visit.who)
    response = visit.go("/login")
    response.delete_cookie(COOKIE, path=ROOT)
    return response


def show(visit: Visit) -> Response:
    with visit.store() as connection:
        return visit.page("account.html", users=users.listed(connection))


def change_password(visit: Visit) -> Response:
    is_encrypted = _is_encrypted(visit)
    if visit.text("new") != visit.text("again"):
        raise InputError("the two new passwords differ.")
    _checked(visit, visit.who, "old")
    with visit.console.hashing:
        password = users.hashed(visit.text("new"))
    with visit.store() as connection:
        users.set_password(connection, visit.who, password)
        visit.token = users.open_session(connection, visit.who, password)
        audit.record(connection, visit.who, "changed password", visit.who)
    done = visit.go("/account", "Your password is changed, and your other sessions have ended.")
    return _with_session(visit, done, is_encrypted)


def _checked(visit: Visit, name: str, field: str) -> Any:
    """The user, if the form's password is theirs."""
    console, client = visit.console, visit.request.client
    address = client.host if client else ""
    console.throttle.attempt(name, address)
    with visit.store() as connection:
        user = users.find(connection, name)
    with console.hashing:
        is_right = users.is_right(user, visit.text(field)[: users.LONGEST_PASSWORD + 1])
    if user and is_right:
        console.throttle.succeeded(name, address)
        return user
    raise InputError("the name or the password is wrong.")


def _is_encrypted(visit: Visit) -> bool:
    """As the browser sees it, since a proxy may have taken the encryption off."""
    request = visit.request
    origin = request.headers.get("origin", "")
    try:
        url = urlsplit(origin if "://" in origin else str(request.url))
        if url.scheme == "https":
            return True
        if url.hostname == "localhost" or ipaddress.ip_address(url.hostname or "").is_loopback:
            return False
    except ValueError:
        pass
    raise RefusedError(
        "from another machine, the console needs HTTPS. Serve it with --tls-cert or behind a "
        "proxy, or reach it through an SSH tunnel."
    )


def _with_session(visit: Visit, response: Response, is_encrypted: bool) -> Response:
    response.set_cookie(COOKIE, visit.token, path=ROOT, secure=is_encrypted, httponly=True)
    return response
