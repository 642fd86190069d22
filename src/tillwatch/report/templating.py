"""The templates of the reports. Whatever they are given is escaped."""

from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from tillwatch.report.wording import FILTERS


@cache
def environment() -> Environment:
    made = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
    )
    made.filters.update(FILTERS)
    return made


def render(template: str, /, **values: object) -> Markup:
    return Markup(environment().get_template(template).render(values))


def stylesheet() -> str:
    """Colours, type, cards, tables and charts. The console shares it."""
    return (files(__package__) / "templates" / "base.css").read_text("utf-8")
