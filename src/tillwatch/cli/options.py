"""The arguments and options that every command which reads events shares."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from tillwatch.errors import InputError
from tillwatch.learn.names import LEARNER_TITLES, RESAMPLER_TITLES

EventsArgument = Annotated[
    list[str],
    typer.Argument(
        metavar="EVENTS",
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
LearnerOption = Annotated[
    str, typer.Option("--learner", metavar="NAME", help=f"One of: {', '.join(LEARNER_TITLES)}.")
]
ResamplerOption = Annotated[
    str, typer.Option("--resampler", metavar="NAME", help=f"One of: {', '.join(RESAMPLER_TITLES)}.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")]
OutOption = Annotated[
    str,
    typer.Option(
        "--out",
        metavar="FILE",
        help="The file to write: .csv, .tsv, .xlsx, .parquet, .jsonl or .json.",
        show_default=False,
    ),
]


class Engine(StrEnum):
    LOCAL = "local"
    SPARK = "spark"

    def is_spark(self, master: str | None) -> bool:
        if master and self != Engine.SPARK:
            raise InputError("--master names a Spark cluster. Add --engine spark.")
        return self == Engine.SPARK


EngineOption = Annotated[Engine, typer.Option("--engine", help="This machine, or a cluster.")]
MasterOption = Annotated[
    str | None, typer.Option("--master", metavar="URL", help="Spark's, such as spark://host:7077.")
]
