"""Users, sessions, forged forms and the throttle."""

import io
import re

import pytest

from tillwatch.console.routes import PAGES
from tillwatch.console.site import MOST_FAILURES, SECONDS_THROTTLED
from tillwatch.store import users

NEW = "another long password"


def is_logged_in(browser):
    return browser.get("/queue").url.path == "/console/queue"


def address(page):
    return re.sub("{.*?}", "0", page.path)


def test_no_page_or_form_works_without_a_login(own):
    browser = own.browser(follow_redirects=False)
    browser.headers["Authorization"] = "Bearer analyst"
    for page in (page for page in PAGES if page.path != "/login"):
        reply = browser.request(page.method, address(page))
        assert reply.headers["location"].startswith("/console/login"), page
    assert "tillwatch users add" in browser.get("/login").text


def test_every_form_refuses_a_missing_or_foreign_token_and_another_site(own):
    ann, bob = own.user("ann"), own.user("bob")
    mine, theirs = (re.search(r'csrf" value="(\w+)', b.get("/account").text)[1] for b in (ann, bob))
    for page in (page for page in PAGES if page.method == "POST"):
        for token, site in (("", "none"), ("é", "none"), (theirs, "none"), (mine, "same-site")):
            reply = ann.post(address(page), data={"csrf": token}, headers={"Sec-Fetch-Site": site})
            assert reply.status_code == 403, page


def test_a_viewer_reads_and_searches_but_changes_nothing(own):
    number, viewer = own.order("A1"), own.user("vic", "viewer")
    for page in (page for page in PAGES if page.method == "POST" and not page.open_to):
        assert viewer.send_form(address(page)).status_code == 403, page
    found = viewer.send_form("/search", q="A1")
    assert found.url.path == f"/console/events/{number}"
    assert "<button" not in found.text


def test_users_come_and_go_by_the_command_line_and_their_sessions_end(own, command, monkeypatch):
    def run(*arguments, password=""):
        monkeypatch.setattr("sys.stdin", io.StringIO(password + "\r\n"))
        return command("users", arguments[0], own.service.folder, *arguments[1:])

    assert "12 to 1,000 characters" in run("add", "Zoë", password="short")[2]
    assert run("add", "Zoë", password=NEW)[0] == 0
    assert "already" in run("add", "zoe\u0308", password=NEW)[2]
    assert run("list")[1].startswith("zoë: analyst")
    (browser := own.browser()).log_in(" ZOË", NEW)
    assert is_logged_in(browser)
    assert NEW.encode() not in own.service.database.file.with_suffix(".db-wal").read_bytes()

    run("password", "zoë", password=NEW + "!")
    assert not is_logged_in(browser)
    assert browser.log_in("zoë", NEW).status_code == 422
    assert "Added user" in browser.log_in("zoë", NEW + "!", next="/console/audit").text
    run("remove", "zoë")
    assert not is_logged_in(browser)
    assert "no user named" in run("remove", "zoë")[2]


def test_a_new_password_ends_the_other_sessions_and_logging_out_ends_this_one(either):
    ann, elsewhere = either.user(), either.browser()
    elsewhere.log_in("ann")
    assert "is wrong" in ann.send_form("/account", old="guess", new=NEW, again=NEW).text
    ann.send_form("/account", old="a long enough password", new=NEW, again=NEW)
    assert (is_logged_in(ann), is_logged_in(elsewhere)) == (True, False)
    elsewhere.cookies = dict(ann.cookies)
    assert is_logged_in(elsewhere)
    ann.send_form("/logout")
    assert not is_logged_in(elsewhere)


def test_a_session_expires(own, monkeypatch):
    ann, later = own.user(), users.now() + users.SESSION_SECONDS * 10**6
    monkeypatch.setattr(users, "now", lambda: later + 10**6)
    assert not is_logged_in(ann)


def test_guessing_is_throttled_without_locking_the_user_out_elsewhere(own, monkeypatch):
    own.user()
    guesser = own.browser(client=("192.0.2.1", 1))
    for _ in range(MOST_FAILURES["both"]):
        assert guesser.log_in("ann", "guess").status_code == 422
    assert guesser.log_in("ann").status_code == 429
    assert own.browser().log_in("ann").status_code == 200
    monkeypatch.setattr("tillwatch.console.site.SECONDS_THROTTLED", -SECONDS_THROTTLED)
    assert guesser.log_in("ann").status_code == 200


@pytest.mark.parametrize("wanted", ["//shop.example", "https://shop.example/", "/console/../v1"])
def test_a_login_leads_only_into_the_console(own, wanted):
    own.user()
    assert own.browser().log_in("ann", next=wanted).url == "http://127.0.0.1/console/queue"


def test_the_cookie_is_new_hidden_from_scripts_and_never_crosses_a_network_in_clear(own):
    own.user()
    assert "needs HTTPS" in own.browser(origin="http://shop.test").log_in("ann").text
    browser = own.browser(origin="https://shop.test", follow_redirects=False)
    page = browser.get("/login")
    cookie = browser.log_in("ann").headers["set-cookie"]
    assert page.cookies["tillwatch_session"] not in cookie
    assert {"HttpOnly", "Secure", "SameSite=lax"} <= set(cookie.split("; "))
    assert page.headers["content-security-policy"].startswith("default-src 'none'")
    assert "unsafe" not in page.headers["content-security-policy"]
