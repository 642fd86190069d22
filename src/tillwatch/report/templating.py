"""The templates of the reports. Whatever they are given is escaped."""

from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup


@cache
def environment() -> Environment:
    return Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def render(template: str, /, **values: object) -> Markup:
    return Markup(environment().get_template(template).render(values))


def stylesheet() -> str:
    """Colours, type, cards, tables and charts. The console shares it."""
    return (files(__package__) / "templates" / "base.css").read_text("utf-8")
