"""The templates, which escape whatever they are given, and the static files."""

import hashlib
from collections.abc import Mapping
from datetime import UTC, tzinfo
from functools import cache
from importlib.resources import files
from typing import Any
from zoneinfo import ZoneInfo

from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context
from jinja2.runtime import Context

from tillwatch.featurize.sentences import EVENT_NOUNS
from tillwatch.featurize.words import counted, figure, lasting, percent
from tillwatch.live.messages import moment
from tillwatch.report import templating
from tillwatch.spec import Spec
from tillwatch.store.clock import now


def render(template: str, spec: Spec, values: Mapping[str, Any]) -> str:
    shop = {
        "zone": zone_of(spec),
        "noun": EVENT_NOUNS.get(spec.domain or "", "event"),
        "currency": (spec.currency.base or "").upper(),
    }
    return _environment().get_template(template).render(shop | dict(values))


def zone_of(spec: Spec) -> tzinfo:
    return UTC if spec.time_zone in (None, "UTC") else ZoneInfo(str(spec.time_zone))


@cache
def static_files() -> dict[str, tuple[bytes, str]]:
    """The content and the type of each, by name."""
    folder = files(__package__) / "static"
    style = templating.stylesheet().encode() + (folder / "console.css").read_bytes()
    return {
        "console.css": (style, "text/css"),
        "console.js": ((folder / "console.js").read_bytes(), "text/javascript"),
        "icon.svg": ((folder / "icon.svg").read_bytes(), "image/svg+xml"),
    }


def money(amount: float | None, places: int = 2) -> str:
    return "" if amount is None else f"{amount:z,.{places}f}"


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {
        "money": money,
        "percent": percent,
        "figure": figure,
        "counted": counted,
        "when": _when,
        "from_now": _from_now,
        "capital": lambda text: text[:1].upper() + text[1:],
    }
    content = b"".join(content for content, _ in static_files().values())
    environment.globals["edition"] = hashlib.sha256(content).hexdigest()[:8]
    return environment


@pass_context
def _when(context: Context, time: int, form: str = "%d %b %H:%M") -> str:
    return moment(time).astimezone(context["zone"]).strftime(form).lstrip("0")


def _from_now(time: int) -> str:
    seconds = (time - now()) / 1e6
    if abs(seconds) < 120:
        return "in a moment" if seconds > 0 else "just now"
    return f"in {lasting(seconds)}" if seconds > 0 else f"{lasting(-seconds)} ago"
