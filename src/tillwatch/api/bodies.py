"""Requests' bodies: their limits, their JSON, and the shapes of those that are not events."""

import re
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from tillwatch.errors import InputError
from tillwatch.ingest.log import quoted
from tillwatch.spec.names import suggestion

EVENT_BYTES, WEBHOOK_BYTES, BULK_BYTES = 64 << 10, 2 << 20, 4 << 20
MOST_IN_BULK, DEEPEST = 1000, 32
Name = str | int
Time = str | int | float | None
Shape = TypeVar("Shape", bound=Struct)
_decode = msgspec.json.Decoder().decode


class LabelBody(Struct, forbid_unknown_fields=True):
    id: Annotated[Name, Meta(description="The event's id, or any of its references")]
    label: Annotated[str | bool | int | float, Meta(examples=["fraud", "good"])]
    time: Annotated[Time, Meta(description="When this became known; by default, now")] = None


class OutcomeBody(Struct, forbid_unknown_fields=True):
    outcome: Annotated[str | None, Meta(examples=["paid", "failed", "cancelled"])] = None
    references: list[Name | None] | dict[str, Name | None] = []


class RuleBody(Struct, forbid_unknown_fields=True):
    action: Literal["approve", "review", "decline", "off"]
    when: str = ""
    shadow: bool = False


class ListBody(Struct, forbid_unknown_fields=True):
    key: str
    values: Annotated[list[Name], Meta(min_length=1)]
    until: Time = None


def parsed(body: bytes) -> Any:
    too_deep = f"the body nests more than {DEEPEST} levels deep."
    try:
        value = _decode(body.removeprefix(b"\xef\xbb\xbf"))
    except RecursionError:
        raise InputError(too_deep) from None
    except ValueError as error:
        cause = "it is not UTF-8" if isinstance(error, UnicodeError) else error
        raise InputError(f"the body cannot be read as JSON ({cause}).") from None
    if body.count(b"{") + body.count(b"[") > DEEPEST and _is_too_deep(value):
        raise InputError(too_deep)
    return value


def shaped(value: Any, shape: type[Shape]) -> Shape:
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        if unknown := re.match(r"Object contains unknown field `(.*)`", str(error), re.S):
            hint = suggestion(unknown[1][:200], shape.__struct_fields__)
            raise InputError(f"there is no field {quoted(unknown[1])}. {hint}") from None
        raise InputError(f"the body does not fit: {str(error)[:300]}.") from None


def many(value: Any) -> list[Any]:
    if not isinstance(value, list) or len(value) > MOST_IN_BULK:
        raise InputError(f"the body must be a JSON array of at most {MOST_IN_BULK:,} objects.")
    return value


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(DEEPEST):
        inside = (one.values() if isinstance(one, dict) else one for one in level)
        level = [one for items in inside if not isinstance(items, str) for one in items]
        level = [one for one in level if isinstance(one, dict | list)]
    return bool(level)
