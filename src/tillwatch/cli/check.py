"""`tillwatch check`: the identity detectors alone, on typed values or on a file."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tillwatch.cli.help import App
from tillwatch.cli.options import JsonOption, LabelOption, LabelsOption, SpecOption
from tillwatch.errors import InputError

if TYPE_CHECKING:
    import polars as pl

    from tillwatch.identity import GibberishModel
    from tillwatch.studies.identity_checks import Table

app = App("Check postal and e-mail addresses. Needs no training.")

TABLE_ENDINGS = (
    ".csv", ".tsv", ".txt", ".xlsx", ".xls", ".parquet", ".json", ".jsonl", ".gz", ".zip",
)  # fmt: skip

Values = Annotated[
    list[str],
    typer.Argument(metavar="VALUES", help="Values, each in quotes, or one file."),
]
File = Annotated[str, typer.Argument(metavar="FILE", help="A table of addresses.")]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        "--column", metavar="COLUMN", help="A column to read; inferred without it. May be repeated."
    ),
]
Names = Annotated[
    list[str] | None,
    typer.Option(
        "--name",
        metavar="NAME",
        help="The buyer's name; for a file, its column (repeat for first and last name).",
    ),
]
Out = Annotated[
    Path | None, typer.Option("--out", metavar="FILE", help="Write every row, with its findings.")
]
Model = Annotated[
    Path | None,
    typer.Option(
        "--model", metavar="FILE", help="A mashing detector from `tillwatch check learn`."
    ),
]
MashedLabel = Annotated[
    str | None,
    typer.Option(
        "--label", metavar="COLUMN", help="The column that says 1 for mashed, 0 for real."
    ),
]


@app.command()
def address(
    values: Values,
    column: Columns = None,
    model: Model = None,
    out: Out = None,
    as_json: JsonOption = False,
) -> None:
    """Find keyboard mashing, such as "asdfgh", in postal addresses."""
    from tillwatch.cli import check_output
    from tillwatch.studies.identity_checks import address_findings

    table, is_file = _table(values, "address", out)
    detector = _detector(model)
    found = {
        name: address_findings(table.texts(name), detector)
        for name in table.columns("address", column)
    }
    _write(table, found, out, values if is_file else [])
    if is_file:
        check_output.show_file(table, found, [], out, as_json)
    else:
        check_output.show_values(table.cells, found["address"], as_json)


@app.command()
def email(
    values: Values,
    name: Names = None,
    column: Columns = None,
    label: LabelOption = None,
    labels: LabelsOption = None,
    spec: SpecOption = None,
    model: Model = None,
    out: Out = None,
    as_json: JsonOption = False,
) -> None:
    """Check e-mail addresses, and match them to names. With labels, show fraud by match."""
    from tillwatch.cli import check_output
    from tillwatch.spec import Spec
    from tillwatch.studies.identity_checks import bands_in_file, email_findings

    table, is_file = _table(values, "email", out)
    detector, columns = _detector(model), table.columns("email", column)
    if not is_file:
        if name and len(name) not in (1, len(values)):
            raise InputError("Give one --name, in quotes, or one for each e-mail address.")
        names = [*map(_typed, name)] * (len(values) // len(name)) if name else None
        findings = email_findings(table.texts("email"), names, detector)
        _write(table, {"email": findings}, out, [])
        check_output.show_values(table.cells, findings, as_json)
        return
    person = table.name_columns(name)
    if not person and (label or labels):
        raise InputError(f"No column of {table.path} looks like a name. Name one with --name.")
    names = table.texts(*person) if person else None
    found = {each: email_findings(table.texts(each), names, detector) for each in columns}
    given = Spec.load(spec) if spec else Spec()
    bands, note = (
        bands_in_file(table, columns[0], person, label, labels or [], given)
        if person
        else ([], None)
    )
    _write(table, found, out, [*values, *(labels or [])])
    check_output.show_file(table, found, bands, out, as_json, person)
    if note:
        print(note, file=sys.stderr)


@app.command()
def learn(
    file: File,
    out: Annotated[
        Path, typer.Option("--out", metavar="FILE", help="The detector to write, as .npz.")
    ],
    column: Columns = None,
    label: MashedLabel = None,
    as_json: JsonOption = False,
) -> None:
    """Teach the mashing detector your own addresses. Without --label, it learns only real ones."""
    from tillwatch.cli import check_output
    from tillwatch.identity import GibberishModel
    from tillwatch.output import check_target, replace_file
    from tillwatch.studies.identity_checks import Table

    check_target(out, [file], extensions=[".npz"])
    table = Table.read(file)
    real, mashed = table.real_and_mashed(column, label or next(iter(table.having("label")), None))
    if label is None:
        # A label that was merely found may mean fraud: such rows teach neither real nor mashed.
        mashed = []
    if not real and not mashed:
        raise InputError(f"{file} holds no addresses to learn from.")
    model = GibberishModel.shipped().retrained(real, mashed)
    replace_file(out, model.save)
    check_output.show_learning(real, mashed, model, out, as_json)


@app.command()
def paper(
    file: File, column: Columns = None, label: MashedLabel = None, as_json: JsonOption = False
) -> None:
    """Rerun Babu and Kakkar's experiments on monkey-typed addresses with your labelled ones."""
    from tillwatch.cli import check_output
    from tillwatch.studies.address_paper.experiments import run_experiments
    from tillwatch.studies.identity_checks import Table

    table = Table.read(file)
    label = label or next((name for name in table.roles if name.lower() == "label"), None)
    if label is None:
        raise InputError(f"Name the column of {file} that marks mashed addresses with --label.")
    check_output.show_paper(run_experiments(*table.real_and_mashed(column, label)), as_json)


def _table(values: list[str], role: str, out: Path | None) -> tuple["Table", bool]:
    """The file, or the typed values as a table of one column; and whether it was a file."""
    import polars as pl

    from tillwatch.output import check_target
    from tillwatch.studies.identity_checks import Table

    files = [value for value in values if _names_a_file(value)]
    if files and len(values) > 1:
        raise InputError(f"{files[0]} is a file. Give one file, or typed values.")
    if out is not None:
        check_target(out, files)
    if files:
        return Table.read(files[0]), True
    return Table("the values", pl.DataFrame({role: [*map(_typed, values)]}), {role: role}), False


def _names_a_file(value: str) -> bool:
    """A misspelt file name must be an error, not an address that passes."""
    is_file = os.path.isfile(value)  # noqa: PTH113 - Path raises on an over-long name
    return is_file or (value.lower().endswith(TABLE_ENDINGS) and "@" not in value)


def _typed(value: str) -> str:
    return value.encode(errors="replace").decode()


def _detector(model: Path | None) -> "GibberishModel | None":
    from tillwatch.identity import GibberishModel

    return GibberishModel.load(model) if model else None


def _write(
    table: "Table", found: "dict[str, pl.DataFrame]", out: Path | None, inputs: list[str]
) -> None:
    import polars as pl

    from tillwatch.ingest import files
    from tillwatch.output import write_table
    from tillwatch.spec import identifier

    if out is None:
        return
    added = [
        findings.select(pl.all().name.prefix(f"{identifier(column)}_"))
        for column, findings in found.items()
    ]
    # A file that was checked before gets its findings replaced.
    rows = table.cells.with_columns(column for findings in added for column in findings)
    write_table(rows, out, files(inputs))
