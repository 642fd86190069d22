"""Search, rings, lists, and erasing a customer from all of them."""

import itertools
import re
from datetime import datetime, timedelta

from hypothesis import given
from hypothesis import strategies as st

from tillwatch.console.drawing import draw
from tillwatch.console.events import Stored
from tillwatch.console.rings import Ring, RingKey
from tillwatch.store.links import Link


def ticked(page):
    return {
        name: re.findall(rf'name="{name}"[^>]*value="([^"]*)" checked', page.text)
        for name in ("event", "key")
    }


def decision(shop, orders, id, **fields):
    return shop.service.decide(orders[1] | {"order_id": id, "discount_code": "A"} | fields).decision


def test_search_finds_any_key_in_any_spelling(either):
    fields = {"email": "Ann.Lee@gmail.com", "card": "4111 1111 1111 1111", "ip": "203.0.113.7"}
    number = either.order("#1001", billing_name="Ann Lee", device_id="77", **fields)
    either.order("other"), either.service.outcome("#1001", references=["ch_1"])
    either.settle()
    ann = either.user()
    typed = {
        " annlee+x@GMAIL.com": "keys/email/",
        "4111111111111111": "keys/card/",
        "411111": "keys/card_bin/",
        "203.0.113.7": "keys/ip/",
        "203.0.113.9": "keys/ip_network/",
        "ann lee": "keys/billing_name/",
        "77": "keys/device_id/",
        "1001": f"events/{number}",
        "ch_1": f"events/{number}",
    }
    for text, place in typed.items():
        found = ann.send_form("/search", q=text)
        if group := re.search(r'class="row" href="/console(/keys/[^"]*)', found.text):
            found = ann.get(group[1])
        assert place in found.url.path, text
        assert "#1001" in found.text
        assert ">other<" not in found.text
    for text in ("nobody", "*/%_'", "x" * 5000):
        assert "No stored order has this value" in ann.send_form("/search", q=text).text


def test_closing_a_ring_spares_the_owner_of_a_stolen_account_and_strangers_on_its_ip(
    either, orders
):
    start = datetime.fromisoformat(orders[0]["created_at"])
    victim = {"customer_id": "owner", "card": "owners-card"}
    either.order("owner's own", "A", **victim)
    for n in range(3):
        either.order(f"stranger {n}", "A", ip="198.51.100.1")
    attack = {"created_at": (start + timedelta(days=200)).isoformat(), "device_id": "thief"}
    first = either.order("takeover", **attack, **victim, ip="198.51.100.1")
    either.order("same device", "A", **attack, email="drop@example.com")
    either.order("two steps out", "D", created_at=attack["created_at"], email="drop@example.com")
    either.settle()

    page = (ann := either.user()).get(f"/events/{first}")
    assert "Linked to 6 other orders" in page.text
    assert page.text.count("<circle") == 8
    done = ann.send_form(f"/events/{first}/ring", days=90, **ticked(page))
    assert "3 events judged fraud" in done.text
    ids = ["owner's own", "stranger 0", "takeover", "same device", "two steps out"]
    assert [bool(either.record(id)["labels"]) for id in ids] == [False, False, True, True, True]
    assert decision(either, orders, "again", device_id="THIEF") == "decline"
    assert decision(either, orders, "owner", **victim, ip="198.51.100.1") == "approve"
    assert "Blocked" in ann.get("/audit").text


def test_a_ring_is_left_whole_if_one_of_its_events_was_judged_meanwhile(own, orders):
    first, second = (own.order(id, device_id="shared") for id in ("A1", "A2"))
    own.settle()
    form = ticked((ann := own.user()).get(f"/events/{first}"))
    own.user("bob").judge(second, "good")
    assert "Nothing was changed" in ann.send_form(f"/events/{first}/ring", days=0, **form).text
    assert own.record("A1")["labels"] == []
    assert decision(own, orders, "A3", device_id="shared") == "approve"


def test_a_key_is_blocked_allowed_and_taken_off_in_one_step_each(own, orders):
    card = {"card": "4111111111111111", "discount_code": "D"}
    number, ann = own.order("A1", "D", **card), own.user()
    own.settle()
    ann.send_form("/lists/key", key=f"card:{number}", list="block", days=7)
    assert own.service.decide(orders[1] | card).rules[0] == "block list: card"
    ann.send_form("/lists/key", key=f"card:{number}", list="allow", days=0)
    assert decision(own, orders, "A2", **card) == "approve"
    [hash] = re.findall(r'name="hash" value="(-?\d+)"', ann.get("/lists?list=allow").text)
    ann.send_form("/lists/remove", list="allow", key="card", hash=hash)
    assert decision(own, orders, "A3", **card) == "decline"

    ann.send_form(
        "/lists/add", list="block", key="email_domain", values="a.test\r\n\r\nb.test", days=1
    )
    assert decision(own, orders, "A4", email="x@B.test") == "decline"


def test_an_alert_about_a_burst_leads_to_the_key_that_stops_it(own, orders, command):
    attack = [orders[0] | {"order_id": n, "card": f"c{n}", "device_id": "bot"} for n in range(300)]
    own.send(attack), own.settle()
    assert command("monitor", own.service.folder)[0] == 1
    overview = (ann := own.user()).get("/overview")
    page = ann.get(re.search(r'href="/console([^"]*)">See or block it', overview.text)[1])
    key = re.search(r'name="key" value="([^"]*)"', page.text)[1]
    ann.send_form("/lists/key", key=key, list="block", days=1)
    assert own.service.decide(attack[0] | {"order_id": "next"}).rules[0].startswith("block list")


def test_erasure_reaches_notes_the_index_and_the_audit_trail(either, db, command):
    address, ann = "erase.me@example.com", either.user()
    theirs, other = (
        either.order("A1", email=address, device_id="d"),
        either.order("A2", device_id="d"),
    )
    either.settle()
    ann.judge(theirs, "fraud", note="Lives in Quahog")
    ann.judge(other, "", note=f"A friend of {address.upper()}, it seems")
    ann.send_form("/lists/key", key=f"email:{theirs}", list="block", days=0)
    either.api.put("/v1/rules/them", json={"when": f"email = '{address}'", "action": "review"})
    either.api.delete("/v1/rules/them")
    assert command("erase", either.service.folder, "email", address, "--db", db)[0] == 0

    assert ">A1<" not in ann.send_form("/search", q=address).text
    paths = [f"/events/{theirs}", f"/events/{other}", "/queue", "/audit", "/lists", "/events.csv"]
    pages = "".join(ann.get(path).raise_for_status().text for path in paths)
    assert "A friend of [erased], it seems" in pages
    assert either.record("A1")["review"]["verdict"] == "fraud"
    if file := either.service.database.file:
        pages += b"".join(one.read_bytes() for one in file.parent.glob("store.db*")).decode(
            "latin-1"
        )
    assert not re.search("erase.me|Quahog", pages, re.I)


def test_a_backup_keeps_users_reviews_notes_and_the_trail(own, open_shop, db, command):
    judged, _ = own.order("A1"), own.order("A2", device_id="d")
    own.settle()
    own.user().judge(judged, "good", note="Rang them")
    assert command("backup", own.service.folder, "--out", "copy.db")[0] == 0
    assert command("restore", own.service.folder, "copy.db", "--db", db)[0] == 0
    (ann := (restored := open_shop(db)).browser()).log_in("ann")
    restored.order("A3", device_id="d"), restored.settle()
    assert set(ann.queue()) == {"A2", "A3"}
    assert "Rang them" in ann.get(f"/events/{judged}").text
    assert "Judged good" in ann.get("/audit").text
    assert ann.send_form("/search", q="d").text.count('class="row cut"') == 2


@given(st.lists(st.sets(st.integers(0, 29), min_size=1, max_size=20), min_size=1, max_size=5))
def test_any_ring_is_drawn_inside_its_frame_with_no_dot_on_another(groups):
    groups = [sorted({0, *group}) for group in groups]
    numbers = sorted({number for group in groups for number in group})
    events = [Stored(n, "", 0, {}, "", 0, 0, "", False, [], [], None, None) for n in numbers]
    keys = [RingKey(Link("ip", n), "shipping address", "", g, False) for n, g in enumerate(groups)]
    if drawing := draw(Ring(events, keys, set(), False)):
        points = [point for _, point in drawing.dots]
        assert all(0 < value < 100 for point in points for value in point)
        assert all(
            abs(a - c) + abs(b - d) > 2 for (a, b), (c, d) in itertools.combinations(points, 2)
        )
