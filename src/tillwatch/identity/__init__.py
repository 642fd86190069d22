"""Detectors for the text that a buyer types. Columns in, arrays out; loaded on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tillwatch.identity.addresses import address_key
    from tillwatch.identity.bands import fraud_by_match_band
    from tillwatch.identity.emails import mailbox
    from tillwatch.identity.mashing import GibberishModel, gibberish, mashed_parts
    from tillwatch.identity.names import name_email_distance, name_email_match, name_match
    from tillwatch.identity.phones import phone_key

__all__ = [
    "GibberishModel",
    "address_key",
    "fraud_by_match_band",
    "gibberish",
    "mailbox",
    "mashed_parts",
    "name_email_distance",
    "name_email_match",
    "name_match",
    "phone_key",
]

_MODULES = {
    "addresses": ("address_key",),
    "bands": ("fraud_by_match_band",),
    "emails": ("mailbox",),
    "mashing": ("GibberishModel", "gibberish", "mashed_parts"),
    "names": ("name_email_distance", "name_email_match", "name_match"),
    "phones": ("phone_key",),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            globals()[name] = getattr(import_module(f"{__name__}.{module}"), name)
            return globals()[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
