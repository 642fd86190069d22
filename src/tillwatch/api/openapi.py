"""The OpenAPI document, made from the routes and the model's spec."""

import re
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import msgspec

from tillwatch.api.endpoint import ANYONE, Problem, Route
from tillwatch.ingest.columns import NUMBERS, TIMES
from tillwatch.spec import Spec

Schema = dict[str, Any]
COMPONENT = "#/components/schemas/{name}"


class Event(msgspec.Struct):
    """Stands for the spec's columns."""


def document(routes: Sequence[Route], spec: Spec) -> Schema:
    paths: dict[str, Schema] = {}
    components: Schema = {}

    def content(*kinds: Any) -> Schema:
        schemas, found = msgspec.json.schema_components(kinds, ref_template=COMPONENT)
        components.update(found)
        schema = schemas[0] if len(schemas) == 1 else {"anyOf": list(schemas)}
        return {"application/json": {"schema": schema}}

    for route in routes:
        path = route.path.replace(":path", "")
        parameters = [
            {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
            for name in re.findall(r"{(\w+)}", path)
        ]
        parameters += [
            {"name": name, "in": "query", "schema": msgspec.json.schema(kind)}
            for name, kind in route.options.items()
        ]
        answer = {"content": content(*_choices(route.answer))} if route.answer else {}
        operation: Schema = {
            "operationId": route.handle.__name__,
            "summary": route.handle.__doc__,
            "parameters": parameters,
            "security": [] if route.roles is ANYONE else [{"key": []}],
            "responses": {
                "200": {"description": "Done", **answer},
                "default": {"description": "Refused, and why", "content": content(Problem)},
            },
        }
        if route.roles is not ANYONE:
            operation["description"] = f"Roles: {', '.join([*route.roles, 'admin'])}."
        if route.body:
            operation["requestBody"] = {"required": True, "content": content(*_choices(route.body))}
        paths.setdefault(path, {})[route.method.lower()] = operation
    return {
        "openapi": "3.1.0",
        "info": {"title": "tillwatch", "version": version("tillwatch")},
        "paths": paths,
        "components": {
            "schemas": components | {"Event": _event(spec)},
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }


def _choices(kind: Any) -> tuple[Any, ...]:
    return kind if isinstance(kind, tuple) else (kind,)


def _event(spec: Spec) -> Schema:
    columns = spec.columns if spec.column("id") else {"id": "id"} | spec.columns
    return {
        "type": "object",
        "properties": {name: _field(role) for name, role in columns.items()},
        "required": spec.having("id"),
        "additionalProperties": False,
    }


def _field(role: str) -> Schema:
    if role == "ignore":
        return {"description": "Accepted, and neither used nor stored"}
    described = {"description": f"Role: {role}" + ". By default, now" * (role == "time")}
    if role in TIMES:
        return described | {"type": ["string", "integer", "null"], "format": "date-time"}
    kinds = ["number", "string"] if role in NUMBERS else ["string", "integer"]
    return described | {"type": kinds + ["null"] * (role != "id")}
