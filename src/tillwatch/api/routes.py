"""Every route, with the roles that may call it."""

from typing import Any

from starlette import routing
from starlette.types import Receive, Scope, Send

from tillwatch.api import events, hooks, openapi, running
from tillwatch.api.bodies import (
    BULK_BYTES,
    WEBHOOK_BYTES,
    LabelBody,
    ListBody,
    OutcomeBody,
    RuleBody,
)
from tillwatch.api.endpoint import ANYONE, Call, Endpoint, Problem, Route, Site, reply
from tillwatch.api.openapi import Event
from tillwatch.api.running import ListEntry, Serving, Status
from tillwatch.console.reviews import Review
from tillwatch.console.routes import routes as pages
from tillwatch.console.site import Console
from tillwatch.live import Answer
from tillwatch.live.messages import Receipt
from tillwatch.live.records import Page
from tillwatch.spec import Rule

CHECKOUT, ANALYST = ("checkout",), ("analyst",)
BOTH = CHECKOUT + ANALYST
EXPLAIN: dict[str, type] = {"explain": bool}


async def describe(call: Call) -> Any:
    """This document."""
    return openapi.document(ROUTES, call.site.service.model.spec)


ROUTES = (
    Route("POST", "/v1/events", events.decide, CHECKOUT, Event, Answer, options=EXPLAIN),
    Route("POST", "/v1/events/{id:path}/outcome", events.add_outcome, BOTH, OutcomeBody, Receipt),
    Route(
        "POST",
        "/v1/bulk/events",
        events.decide_all,
        CHECKOUT,
        list[Event],
        (list[Answer], list[Problem]),
        BULK_BYTES,
        EXPLAIN,
    ),
    Route("GET", "/v1/events", events.list_answers, BOTH, None, Page, options={"from": int}),
    Route("GET", "/v1/events/{id:path}", events.show_event, ANALYST, None, events.ReviewedRecord),
    Route("GET", "/v1/reviews/{id:path}", events.show_review, BOTH, None, Review),
    Route(
        "POST",
        "/v1/labels",
        events.add_labels,
        BOTH,
        (LabelBody, list[LabelBody]),
        (Receipt, list[Receipt]),
        BULK_BYTES,
    ),
    Route(
        "GET", "/v1/labels/unmatched", events.list_unmatched, ANALYST, None, events.UnmatchedLabels
    ),
    Route("POST", "/v1/webhooks/stripe", hooks.from_stripe, ANYONE, dict, dict, WEBHOOK_BYTES),
    Route("POST", "/v1/webhooks/shopify", hooks.from_shopify, ANYONE, dict, dict, WEBHOOK_BYTES),
    Route("GET", "/v1/rules", running.list_rules, ANALYST, None, list[Rule]),
    Route("PUT", "/v1/rules/{name:path}", running.save_rule, ANALYST, RuleBody, Rule),
    Route("DELETE", "/v1/rules/{name:path}", running.delete_rule, ANALYST, None, Status),
    Route("GET", "/v1/lists/{list}", running.show_list, ANALYST, None, list[ListEntry]),
    Route("POST", "/v1/lists/{list}", running.add_to_list, ANALYST, ListBody, Status, BULK_BYTES),
    Route(
        "POST",
        "/v1/lists/{list}/remove",
        running.remove_from_list,
        ANALYST,
        ListBody,
        Status,
        BULK_BYTES,
    ),
    Route("GET", "/v1/model", running.show_model, (*ANALYST, "metrics"), None, Serving),
    Route("POST", "/v1/model/reload", running.reload_model, (), None, Serving),
    Route("GET", "/healthz", running.health, ANYONE, None, Status),
    Route("GET", "/metrics", running.show_metrics, ("metrics",)),
    Route("GET", "/openapi.json", describe, BOTH),
)


def application(site: Site, console: Console) -> routing.Router:
    routes = [routing.Route(r.path, Endpoint(r, site), methods=[r.method]) for r in ROUTES]
    return routing.Router(routes + pages(console), redirect_slashes=False, default=_not_found)


async def _not_found(scope: Scope, receive: Receive, send: Send) -> None:
    await reply(send, 404, Problem(404, "there is no such route. /openapi.json lists them."))
