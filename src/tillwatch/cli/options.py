"""The arguments and options that every command which reads events shares."""

from pathlib import Path
from typing import Annotated

import typer

EventsArgument = Annotated[
    list[str],
    typer.Argument(
        metavar="EVENTS...",
        help="Files, folders or globs: CSV, Excel, Parquet or JSON Lines, also gzipped or zipped.",
        show_default=False,
    ),
]
SpecOption = Annotated[
    Path | None,
    typer.Option("--spec", metavar="FILE", help="A spec. Whatever it leaves out is inferred."),
]
LabelsOption = Annotated[
    list[str] | None,
    typer.Option(
        "--labels", metavar="FILE", help="Labels kept in another file, such as disputes. Repeats."
    ),
]
LabelOption = Annotated[
    str | None,
    typer.Option("--label", metavar="COLUMN", help="The column that says which events were fraud."),
]
JoinOption = Annotated[
    list[str] | None,
    typer.Option(
        "--join", metavar="FILE", help="More about the same events, such as payments. Repeats."
    ),
]
RejectsOption = Annotated[
    Path | None,
    typer.Option(
        "--rejects", metavar="FILE", help="Carry on past unreadable rows, and write them here."
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")]
OutOption = Annotated[
    Path,
    typer.Option(
        "--out",
        metavar="FILE",
        help="The file to write: .csv, .tsv, .xlsx, .parquet, .jsonl or .json.",
        show_default=False,
    ),
]
