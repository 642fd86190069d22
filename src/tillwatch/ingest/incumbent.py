"""The column with the score of the fraud tool that a business uses today."""

from dataclasses import replace

from tillwatch.errors import InputError
from tillwatch.ingest.log import quoted
from tillwatch.ingest.numbers import read_numbers
from tillwatch.ingest.profiles import spread
from tillwatch.ingest.sheet import Sheet
from tillwatch.ingest.words import words
from tillwatch.spec import Spec
from tillwatch.spec.names import suggestion

OF_FRAUD = {"risk", "fraud", "radar"}


def with_incumbent(spec: Spec, sheet: Sheet) -> Spec:
    if spec.incumbent is None:
        named = (n for n in spec.columns if "score" in words(n) and OF_FRAUD & set(words(n)))
        return replace(spec, incumbent=next((n for n in named if _scores(n, spec, sheet)), None))
    name = next((n for n in spec.columns if sheet.find(n) == sheet.find(spec.incumbent)), None)
    if name is None or sheet.find(name) is None:
        hint = suggestion(spec.incumbent, sheet.cells.columns)
        raise InputError(f"incumbent: {sheet.name} has no column {quoted(spec.incumbent)}. {hint}")
    if not _scores(name, spec, sheet):
        raise InputError(
            f'incumbent: column {quoted(name)} must hold numbers, with the role "number" or '
            '"ignore". A higher one must mean more risk.'
        )
    return replace(spec, incumbent=name)


def with_readable_scores(sheet: Sheet, name: str) -> Sheet:
    """The model does not use this column, so a cell that is no number must not stop training."""
    if (column := sheet.find(name)) is None:
        return sheet
    return sheet.adding(read_numbers(sheet.cells[column], ".").values.alias(column))


def _scores(name: str, spec: Spec, sheet: Sheet) -> bool:
    if (column := sheet.find(name)) is None or spec.columns[name] not in ("number", "ignore"):
        return False
    numbers = read_numbers(spread(sheet.cells[column].drop_nulls()), ".")
    return numbers.readable_share() > 0.9 and numbers.values.drop_nulls().n_unique() > 1
