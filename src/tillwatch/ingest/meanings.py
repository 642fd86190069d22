"""What the values of labels and outcomes mean."""

import re
from typing import Literal

from tillwatch.ingest.parsed import EMPTY_WORDS
from tillwatch.ingest.words import GOOD_NEWS, NO, YES, words
from tillwatch.spec import identifier

Meaning = Literal["fraud", "good", "unknown"]

UNKNOWN = re.compile(
    r"unkn?|unknown|unlabell?ed|unreviewed|uninspected|not (inspected|reviewed|checked|labell?ed)"
    r"|pending|open|tbd|unsure|(in|under) review|desconhecido|desconocido|unbekannt"
)
GOOD = re.compile(
    r"legit\w*|ok|okay|good|genuine|valid|normal|clean|benign|safe|honest|real|human|organic"
    r"|(not?|non|sem|sin|kein|nao) ?(a )?(fraud\w*|chargeback|betrug|dispute\w*|spam)"
    r"|installed|converted|false positive"
)
FRAUD = re.compile(
    r"(confirmed |is )?(fraud\w*|betrug|charge ?back|charged back|cbk|scam|spam|bot|fake|bad|shill"
    r"|abuse|illegitimate|invalid|not installed)"
)
# The card schemes' words and reason codes for "the cardholder did not make this payment".
FRAUD_REASON = re.compile(
    r"fraud|betrug|unauthori[sz]ed|no cardholder authori|card (absent|not present)|stolen|lost card"
    r"|no autorizad|nao autorizad|non autoris|nicht autorisiert|account takeover|card testing"
    r"|^(10[ .][1-5]|4837|4840|4849|4863|4870|4871|f(10|14|24|29|30|31)|ua0[1256])\b"
)
DENIED = re.compile(r"\b(not?|non|not a) ?fraud|^tagged")


def plain(value: object) -> str:
    """One spelling for a value: 1, "TRUE" and "Sim" all give "1"."""
    text = str(value).strip().casefold()
    if re.fullmatch(r"[-+]?\d{1,9}([.,]\d+)?(e[-+]?\d\d?)?", text):
        return f"{float(text.replace(',', '.')):.10g}"
    if text in EMPTY_WORDS:
        return ""
    text = identifier(f"x {text}")[2:].replace("_", " ").strip() or text
    return "1" if text in YES else "0" if text in NO else text


def counts_good_news(header: str) -> bool:
    """Whether yes is the good answer, as in `is_attributed`."""
    return bool(GOOD_NEWS & set(words(header)))


def label_meaning(value: str, inverted: bool = False) -> Meaning | None:
    if value in ("0", "1"):
        return "fraud" if (value == "1") != inverted else "good"
    if not value or UNKNOWN.fullmatch(value):
        return "unknown"
    if GOOD.fullmatch(value):
        return "good"
    return "fraud" if FRAUD.fullmatch(value) else None


def reason_meaning(value: str) -> Meaning:
    """A dispute over delivery says nothing of fraud, so it does not undo an earlier warning."""
    return "fraud" if FRAUD_REASON.search(value) and not DENIED.search(value) else "unknown"
