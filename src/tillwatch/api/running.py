"""The routes of those who run the service: rules, lists, the model, health and metrics."""

import asyncio
from datetime import datetime
from typing import Any

from msgspec import Struct
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.responses import Response

from tillwatch.api.bodies import ListBody, RuleBody, parsed, shaped
from tillwatch.api.desk import NOT_READY
from tillwatch.api.endpoint import Call, Problem
from tillwatch.console import changes
from tillwatch.live import Service
from tillwatch.live.changes import Changes
from tillwatch.live.messages import moment
from tillwatch.policy.lists import ListName
from tillwatch.spec import Rule
from tillwatch.store import audit


class Status(Struct):
    status: str


class Serving(Struct):
    model: str
    trained: bool
    shadow: bool


class ListEntry(Struct):
    key: str
    value: str | None  # None for a card's number, and once erased
    until: datetime | None


async def health(call: Call) -> Any:
    """200 while the service can decide, and 503 otherwise."""
    return Status("ready") if call.site.service.is_ready else Problem(503, NOT_READY)


async def show_metrics(call: Call) -> Any:
    """Metrics for Prometheus."""
    text = await asyncio.to_thread(generate_latest, call.site.metrics.registry)
    return Response(text, media_type=CONTENT_TYPE_LATEST)


async def show_model(call: Call) -> Any:
    """The model in use."""
    service = call.site.service
    return Serving(service.model.version, service.model.is_trained, service.shadow)


async def reload_model(call: Call) -> Any:
    """Go over to the model that the folder holds now, without dropping a request."""
    await asyncio.to_thread(reload, call.site.service, call.who)
    return await show_model(call)


def reload(service: Service, who: str) -> str:
    version = service.reload().version
    with service.database.transaction() as connection:
        audit.record(connection, who, "reloaded model", version)
    return version


async def list_rules(call: Call) -> Any:
    """Every rule: the starter rules, the spec's, and those saved here."""
    return call.site.service.model.book.rules


async def save_rule(call: Call) -> Any:
    """Check a rule and put it in force. With no `when`, it keeps the condition of its namesake."""
    body = shaped(parsed(call.body), RuleBody)
    rule = Rule(name=call.part("name"), when=body.when, action=body.action, shadow=body.shadow)
    return await asyncio.to_thread(changes.save_rule, call.site.service, call.who, rule)


async def delete_rule(call: Call) -> Any:
    """Forget a saved rule. If it had replaced one of the model's own, that one is back."""
    await asyncio.to_thread(changes.delete_rule, call.site.service, call.who, call.part("name"))
    return Status("deleted")


async def show_list(call: Call) -> Any:
    """The entries of the `allow` or the `block` list."""
    name = _list_name(call)

    def read() -> list[ListEntry]:
        with call.site.service.database.frozen() as connection:
            entries = Changes.read(connection).entries.values()
        return [
            ListEntry(entry.key, entry.value, None if entry.until is None else moment(entry.until))
            for entry in entries
            if entry.list == name
        ]

    return await asyncio.to_thread(read)


async def add_to_list(call: Call) -> Any:
    """Put values of one key on the `allow` or the `block` list, for good or `until` a time."""
    body = shaped(parsed(call.body), ListBody)
    entry = (_list_name(call), body.key, body.values, body.until)
    await asyncio.to_thread(changes.add_to_list, call.site.service, call.who, *entry)
    return Status("added")


async def remove_from_list(call: Call) -> Any:
    """Take values off a list. They go in the body, so that no proxy logs them."""
    body = shaped(parsed(call.body), ListBody)
    entry = (_list_name(call), body.key, body.values)
    await asyncio.to_thread(changes.remove_from_list, call.site.service, call.who, *entry)
    return Status("removed")


def _list_name(call: Call) -> ListName:
    return changes.list_name(call.part("list"))
