"""Changes to rules and lists, by the console or the API, each with its line in the audit trail."""

from collections.abc import Sequence
from typing import Any, cast

from tillwatch.featurize.words import counted
from tillwatch.live import NotFoundError, Service
from tillwatch.policy.lists import ListName, entries_for
from tillwatch.spec import Rule
from tillwatch.store import audit

MOST_NAMED = 5


def save_rule(service: Service, who: str, rule: Rule) -> Rule:
    saved = service.save_rule(rule)
    state = "in shadow" if saved.shadow else "on"
    action = "turned rule off" if saved.action == "off" else f"saved rule, {state}"
    _record(service, who, action, saved.name, f"{saved.action} when {saved.when}")
    return saved


def delete_rule(service: Service, who: str, name: str) -> None:
    service.delete_rule(name)
    _record(service, who, "deleted rule", name)


def add_to_list(
    service: Service, who: str, name: ListName, key: str, values: Sequence[Any], until: Any = None
) -> None:
    service.add_to_list(name, key, values, until)
    _record_values(service, who, f"{name}ed", name, key, values)


def remove_from_list(
    service: Service, who: str, name: ListName, key: str, values: Sequence[Any]
) -> None:
    service.remove_from_list(name, key, values)
    _record_values(service, who, f"took off the {name} list", name, key, values)


def remove_entry(service: Service, who: str, name: ListName, key: str, hash: int) -> None:
    service.remove_entry(name, key, hash)
    _record(service, who, f"took off the {name} list", f"{key}/{hash}")


def list_name(name: str) -> ListName:
    if name not in ("allow", "block"):
        raise NotFoundError('the lists are "allow" and "block".')
    return cast(ListName, name)


def _record_values(
    service: Service, who: str, action: str, name: ListName, key: str, values: Sequence[Any]
) -> None:
    """By their hashes, so that erasing a customer leaves the trail whole."""
    model = service.model
    entries = entries_for(model.spec, model.secret.key, name, key, values[:MOST_NAMED])
    with service.database.transaction() as connection:
        if len(values) > MOST_NAMED:
            audit.record(connection, who, action, entries[0].key, counted(len(values), "value"))
        else:
            for entry in entries:
                audit.record(connection, who, action, f"{entry.key}/{entry.hash}")


def _record(service: Service, who: str, action: str, subject: str, detail: str = "") -> None:
    with service.database.transaction() as connection:
        audit.record(connection, who, action, subject, detail)
