"""A spec as a file for its owner to read and correct."""

import textwrap
from collections.abc import Collection, Mapping
from typing import Any

import tomlkit

from tillwatch.spec.settings import ROLES, Spec
from tillwatch.spec.tables import as_table

COMMENTS = {
    "domain": "orders, clicks or listings",
    "time_zone": "for times that name no zone, and for time of day",
    "decides": '"before payment", or "before shipping" to use card checks',
    "incumbent": "the column with today's fraud score, which the report compares with",
    "labels.delay": "how long until an event is mature",
    "labels.fraud": "the values that mean fraud",
    "labels.unknown": "the values that mean no label",
    "labels.unreported": '"good" or "unknown": what a mature event with no label is',
    "economics.margin": "what a good event earns, as a share of its amount",
    "economics.chargeback_fee": "what a fraud costs beyond its amount",
    "economics.review_cost": "what it costs to look at one event",
    "economics.review_share": "the most that analysts can look at; 0 turns review off",
    "economics.review_accuracy": "how often an analyst's verdict is right",
    "economics.value": "what an event is worth when it has no amount",
    "formats.clock": "the column with the time of day",
    "formats.decimal": "the decimal mark, where the values leave it open",
    "currency.base": "the currency of the fees and of every result",
    "currency.rates": "what one unit of each is worth in the base",
}
HEADINGS = {
    "columns": f"column = role. The roles: {', '.join(ROLES)}.",
    "economics": "These are assumptions, and they decide what is declined. Put in your own.",
}
EXAMPLES = """\
# Windows are derived from the roles. To add your own:
# [[windows]]
# by = ["ip"]
# over = ["10s", "1h"]

# A rule overrides the model:
# [[rules]]
# name = "card testing"
# when = "ip_count_10s > 5"
# action = "decline"
"""


def commented(spec: Spec, remarks: Mapping[str, str], suggested: Collection[str] = ()) -> str:
    """`remarks` are by setting, as "columns.Tags". Those in `suggested` are written as comments."""
    table, remarks = as_table(spec), COMMENTS | dict(remarks)
    lists = {name: table.pop(name) for name in ("windows", "rules") if name in table}
    sections = {"": {key: value for key, value in table.items() if not isinstance(value, dict)}}
    sections |= {name: value for name, value in table.items() if isinstance(value, dict)}
    lines = ["# Correct what is wrong, then train with --spec. A deleted line is inferred again."]
    for section, settings in sections.items():
        lines += ["", f"[{section}]"] if section else [""]
        lines += [f"# {line}" for line in textwrap.wrap(HEADINGS.get(section, ""), 96)]
        for key, value in settings.items():
            path = f"{section}.{key}" if section else key
            line = f"{'# ' * (path in suggested)}{tomlkit.key(key).as_string()} = {_toml(value)}"
            lines.append(f"{line:<38}  # {remarks[path]}" if path in remarks else line)
    return "\n".join([*lines, "", tomlkit.dumps(lists) if lists else EXAMPLES])


def _toml(value: Any) -> str:
    if not isinstance(value, dict):
        return str(tomlkit.item(value).as_string())
    table = tomlkit.inline_table()
    table.update(value)
    return table.as_string()
