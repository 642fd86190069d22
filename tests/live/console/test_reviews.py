"""The queue, verdicts, deadlines and what the shop is told."""

import itertools
import time

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from tillwatch.console import reviews
from tillwatch.errors import InputError
from tillwatch.model import Model
from tillwatch.webhooks import outbox

AT_ONCE = 1e-9  # hours


def labels(shop, id):
    return [(label["label"], label["source"]) for label in shop.record(id)["labels"]]


def test_the_queue_holds_reviews_alone_with_the_most_money_at_risk_first(either):
    totals = {"small": 5, "large": 900, "middling": 90}
    for id, total in totals.items():
        either.order(id, total=total)
    either.order("approved", "A"), either.order("declined", "D")
    assert either.record("large")["review"]["status"] == "open"
    either.settle()
    policy = either.service.model.policy
    risks = {
        id: either.record(id)["score"] * (total * (1 - policy.margin) + policy.chargeback_fee)
        for id, total in totals.items()
    }
    ann = either.user()
    assert ann.queue() == sorted(risks, key=risks.get, reverse=True)
    assert f"{risks['large']:,.2f}" in ann.get("/queue").text
    assert either.record("approved")["review"] is None


def test_a_verdict_is_a_label_and_reaches_the_shop_signed(either, receiver):
    number = either.order("A1")
    either.settle()
    (ann := either.user()).judge(number, "fraud", note="Card 4111 1111 1111 1111 is stolen")
    assert (labels(either, "A1"), ann.queue()) == ([("fraud", "review")], [])
    assert "Card 411111****** is stolen" in ann.get(f"/events/{number}").text

    assert outbox.deliver(either.service.database) == 1
    [(headers, body)] = receiver.calls
    review = Webhook(receiver.secret).verify(body, headers)["data"]
    assert (review["id"], review["action"], review["analyst"]) == ("A1", "decline", "ann")
    polled = either.api.get("/v1/reviews/A1", headers={"Authorization": "Bearer checkout"})
    assert review == polled.json() == either.record("A1")["review"]
    with pytest.raises(WebhookVerificationError):
        Webhook(receiver.secret).verify(body.replace(b"decline", b"approve"), headers)
    assert outbox.deliver(either.service.database) == 0


def test_two_analysts_get_different_reviews_and_cannot_overwrite_each_other(either):
    numbers = [either.order("A1"), either.order("A2")]
    either.settle()
    ann, bob = either.user("ann"), either.user("bob")
    opened = {browser.get("/queue/next").url.path for browser in (ann, bob)}
    assert opened == {f"/console/events/{number}" for number in numbers}

    ann.judge(numbers[0], "good")
    assert "ann judged A1 as good" in bob.judge(numbers[0], "fraud", note="Hm").text
    assert labels(either, "A1") == [("good", "review")]
    assert "Hm" in bob.get(f"/events/{numbers[0]}").text
    bob.judge(numbers[0], "fraud", version=1)
    assert labels(either, "A1")[-1] == ("fraud", "review")


def test_a_dispute_stands_in_whatever_order_it_and_the_verdicts_come(own):
    for n, order in enumerate(itertools.permutations(["dispute", "good", "fraud"])):
        number, version = own.order(id := f"A{n}"), 0
        own.settle()
        for what in order:
            if what == "dispute":  # dated before any verdict, as a late webhook is
                own.service.label(id, "fraud", own.record(id)["took_effect"])
                continue
            try:
                reviews.judge(own.service, "ann", what, {number: version})
                version += 1
            except InputError as error:
                assert "outranks" in str(error)  # noqa: PT017
        assert labels(own, id)[-1] == ("fraud", "api"), order


@pytest.mark.parametrize(
    ("db", "action"), [("sqlite", "approve"), ("postgresql", "decline")], indirect=["db"]
)
def test_a_timeout_takes_the_default_action_and_is_never_a_label(either, receiver, action):
    number = either.order("late")
    either.settle(hours=AT_ONCE, fallback=action)
    either.order("in time")
    either.settle(hours=1)
    assert reviews.close_overdue(either.service) == 1
    either.settle()
    outbox.deliver(either.service.database)
    [review], record = receiver.reviews(), either.record("late")
    assert (review["action"], review["cause"], review["verdict"]) == (action, "deadline", None)
    assert record["labels"] == []
    assert [one["outcome"] for one in record["outcomes"]] == ["declined"] * (action == "decline")
    assert (ann := either.user()).queue() == ["in time"]
    assert "at its deadline" in ann.judge(number, "good").text


def test_a_label_or_a_failure_from_the_shop_closes_a_review_and_a_payment_reopens_it(
    either, receiver
):
    for id in ("disputed", "retried", "paid"):
        either.order(id)
    either.order("exported as good", chargeback=0)
    either.settle()
    either.service.label("disputed", "fraud")
    either.service.outcome("retried", "failed"), either.service.outcome("paid", "paid")
    either.settle()
    assert set((ann := either.user()).queue()) == {"paid", "exported as good"}
    either.service.outcome("retried", "paid")
    either.settle()
    assert "retried" in ann.queue()
    outbox.deliver(either.service.database)
    assert [(one["id"], one["action"]) for one in receiver.reviews()] == [("disputed", "decline")]


@pytest.mark.parametrize("hours", ["0", "nan", "1e9"])
def test_a_deadline_must_be_a_length_of_time(command, hours):
    assert "more than 0 hours" in command("serve", "model", "--review-hours", hours)[2]


def test_in_shadow_mode_the_shop_hears_nothing_and_no_timeout_declines(open_shop, receiver):
    shop = open_shop(shadow=True)
    number, _ = shop.order("judged"), shop.order("late")
    shop.settle(hours=AT_ONCE, fallback="decline")
    shop.user().judge(number, "fraud")
    reviews.close_overdue(shop.service)
    assert shop.record("late")["review"]["action"] == "approve"
    assert outbox.deliver(shop.service.database) == 0


def test_with_no_trained_model_the_largest_amount_comes_first(open_shop, shop_model, tmp_path):
    Model.from_spec(shop_model.spec).save(tmp_path / "new")
    shop = open_shop(folder=tmp_path / "new")
    shop.order("small", total=5), shop.order("large", total=500), shop.order("middling", total=50)
    shop.settle()
    assert (ann := shop.user()).queue() == ["large", "middling", "small"]
    assert "no trained model" in ann.get("/queue/next").text


def test_a_webhook_is_retried_with_one_id_until_it_arrives_and_outlasts_a_restart(
    open_shop, db, receiver, monkeypatch
):
    shop = open_shop(db)
    reviews.judge(shop.service, "ann", "good", {shop.order("A1"): 0})
    receiver.statuses += [500, 307]
    assert [outbox.deliver(shop.service.database) for _ in range(2)] == [0, 0]
    assert len(receiver.calls) == 1
    assert "answered 500" in shop.user().get("/overview").text
    shop.service.close()

    store, clock = open_shop(db).service.database, itertools.count(time.time() + 60, 60)
    monkeypatch.setattr(outbox, "now", lambda: int(next(clock) * 1e6))
    assert [outbox.deliver(store) for _ in range(3)] == [0, 1, 0]
    assert len(receiver.calls) == 3
    assert len({headers["webhook-id"] for headers, _ in receiver.calls}) == 1


def test_a_webhook_that_was_given_up_can_be_sent_again_and_a_newer_verdict_replaces_it(
    own, receiver, monkeypatch
):
    monkeypatch.setattr(outbox, "MOST_ATTEMPTS", 1)
    number, ann = own.order("A1"), own.user()
    ann.judge(number, "good"), ann.judge(number, "fraud", version=1)
    receiver.statuses.append(503)
    assert outbox.deliver(own.service.database) == 0
    ann.send_form("/webhooks/again")
    assert outbox.deliver(own.service.database) == 1
    assert [review["verdict"] for review in receiver.reviews()] == ["fraud", "fraud"]


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [
        ("TILLWATCH_WEBHOOK_SECRET", "", "always signed"),
        ("TILLWATCH_WEBHOOK_SECRET", "short", "Base64"),
        ("TILLWATCH_VERDICT_URL", "shop/hook", "must be an address"),
    ],
)
def test_unsound_webhook_settings_are_refused(receiver, monkeypatch, variable, value, cause):
    monkeypatch.setenv(variable, value)
    with pytest.raises(InputError, match=cause):
        outbox.check_settings()
