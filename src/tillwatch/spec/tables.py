"""TOML tables to and from dataclasses, with errors in the user's terms."""

import dataclasses
import json
import tomllib
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

from tillwatch.errors import InputError
from tillwatch.spec.names import suggestion

T = TypeVar("T")
KINDS = {str: "text in quotes", bool: "true or false", float: "a number", int: "a whole number"}


@dataclasses.dataclass(frozen=True)
class Within:
    low: float
    high: float
    wanted: str


def from_toml(kind: type[T], text: str) -> T:
    try:
        table = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(
            f"this is not valid TOML: {error}. Text, and names with spaces, need straight double "
            'quotes: "Billing Name" = "name".'
        ) from None
    settings: T = from_table(kind, table, "")
    return settings


def to_toml(settings: Any) -> str:
    import tomlkit

    return tomlkit.dumps(as_table(settings))


def as_table(value: Any) -> Any:
    """Plain tables and lists, without the settings that are not set."""
    if dataclasses.is_dataclass(value):
        pairs = ((item.name, getattr(value, item.name)) for item in dataclasses.fields(value))
        tables = {name: as_table(item) for name, item in pairs if item is not None}
        defaults = {item.name: item.default for item in dataclasses.fields(value)}
        return {
            name: item
            for name, item in tables.items()
            if item != {} and not (item == [] and defaults[name] == ())
        }
    return [as_table(item) for item in value] if isinstance(value, tuple) else value


def from_table(kind: Any, table: dict[str, Any], where: str = "") -> Any:
    fields = {item.name: item for item in dataclasses.fields(kind)}
    prefix = f"{where}: " if where else ""
    for key in table.keys() - fields.keys():
        raise InputError(f'{prefix}"{key}" is not a setting. {_elsewhere(key, fields)}')
    for name, item in fields.items():
        if name not in table and item.default is item.default_factory is dataclasses.MISSING:
            raise InputError(f'{prefix}"{name}" is missing.')
    values = {
        key: _checked(fields[key].type, value, f"{where}.{key}".lstrip("."))
        for key, value in table.items()
    }
    try:
        return kind(**values)
    except InputError as error:
        raise InputError(f"{prefix}{error}") from None


def _elsewhere(key: str, fields: dict[str, dataclasses.Field[Any]]) -> str:
    for name, item in fields.items():
        if key in getattr(item.type, "__dataclass_fields__", ()):
            return f"It belongs under [{name}]."
    if key in ("domain", "time_zone", "decides", "incumbent"):
        return "It belongs at the top of the file, before any [section]."
    return suggestion(key, fields)


def _checked(kind: Any, value: Any, where: str) -> Any:
    origin, parts = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        options = [part for part in parts if part is not NoneType]
        return _checked(type(value) if type(value) in options else options[-1], value, where)
    if origin is tuple:
        items = value if isinstance(value, list) else [value]
        return tuple(_checked(parts[0], item, where) for item in items)
    if origin is dict or dataclasses.is_dataclass(kind):
        if not isinstance(value, dict):
            raise _wrong(where, value, f"a section, such as [{where}]")
        if origin is dict:
            return {key: _checked(parts[1], item, f"{where}.{key}") for key, item in value.items()}
        return from_table(kind, value, where)
    if origin is Literal:
        if value not in parts:
            raise InputError(f'{where}: "{value}" is not allowed. {suggestion(str(value), parts)}')
    elif origin is Annotated:
        if type(value) not in (int, float) or not parts[1].low <= value <= parts[1].high:
            raise _wrong(where, value, parts[1].wanted)
    elif type(value) is not kind:
        raise _wrong(where, value, KINDS[kind])
    return value


def _wrong(where: str, value: Any, wanted: str) -> InputError:
    shown = json.dumps(value, default=str, ensure_ascii=False)[:60]
    quotes = " Leave out the quotes." * (isinstance(value, str) and value[:1].isdigit())
    return InputError(f"{where} must be {wanted}, not {shown}.{quotes}")
