"""What became of each event: paid, or stopped in one of four ways."""

import re

import polars as pl

from tillwatch.ingest.log import Log, listing, quoted
from tillwatch.ingest.meanings import plain
from tillwatch.ingest.sheet import Sheet
from tillwatch.ingest.text import as_text, read_text
from tillwatch.ingest.words import YES, stop_named
from tillwatch.spec import Spec

NEVER_PAID = ["failed", "declined"]
STOPPED = [*NEVER_PAID, "cancelled", "refunded"]
# The first pattern that matches decides: "authorisation failed" failed, "partly refunded" is paid.
PATTERNS = (
    ("paid", r"^part\w* refund"),
    ("refunded", r"refund|revers|returned|reembols|estornad|devol|erstattet|rembours"),
    ("cancelled", r"cancel|void|annul|anulad|storn|abgebrochen"),
    ("declined", r"declin|block|reject|denied|refus|recusad|rechazad|negad|abgelehnt"),
    ("declined", r"(not|nao|no) (approved|authori|aprovad|aprobad)|unauthori"),
    ("failed", r"fail|error|expired|unpaid|not paid|abandon|incomplete|unsucce|requires payment"),
    ("failed", r"timeout|timed out|falh|fallid|fehl|echou"),
    ("", r"pend|on hold|uncaptured|open|new|created|review|requires|awaiting|ausstehend|^$"),
    ("paid", r"paid|succe|complet|captured|settled|approved|accepted|authori|fulfilled|shipped"),
    ("paid", r"delivered|processing|^ok$|dispute|charged? ?back|pag[oa]|aprovad|aprobad|conclu"),
    ("paid", r"bezahlt|abgeschlossen|paye|termine|effectue"),
)


def outcome_meaning(value: object) -> str | None:
    """An outcome, "" for one that is not settled yet, or None for an unknown word."""
    text = plain(value)
    return next((outcome for outcome, pattern in PATTERNS if re.search(pattern, text)), None)


def read_outcomes(sheet: Sheet, column: str, spec: Spec, log: Log) -> pl.Series:
    """A status column's meanings, overruled by columns such as "Cancelled at" or `is_refunded`."""
    texts = read_text(sheet.cells[column])
    given = {plain(value): outcome for value, outcome in spec.outcomes.items()}
    values = texts.drop_nulls().unique().sort()
    if stop_named(column):
        values = values.filter(values.is_in(["paid", *STOPPED]))
    known = {value: given.get(plain(value)) or outcome_meaning(value) for value in values}
    if strange := [value for value, outcome in known.items() if outcome is None]:
        log.note(
            f"Column {quoted(column)} has outcomes of unknown meaning, taken as not stopped: "
            f"{listing(strange)}. List any that stopped an order under [outcomes] in a spec."
        )
    meanings = pl.Series([outcome or None for outcome in known.values()], dtype=pl.String)
    outcomes = texts.replace_strict(values, meanings, default=None, return_dtype=pl.String)
    for other in sheet.cells:
        if stop := stop_named(other.name):
            outcomes = outcomes.set(happened(as_text(other)), stop)
    return outcomes


def happened(texts: pl.Series) -> pl.Series:
    """Where a cell holds a yes or a date."""
    dated = texts.str.contains(r"(19|20)\d\d[-/. ]|[-/. ](19|20)\d\d|\d/\d+/\d|^\d{9}")
    return (texts.str.to_lowercase().is_in(YES) | dated).fill_null(False)


def never_paid(outcomes: pl.Series) -> pl.Series:
    return outcomes.is_in(NEVER_PAID).fill_null(False)
