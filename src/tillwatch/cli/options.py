"""The arguments and options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from tillwatch.errors import InputError
from tillwatch.learn.names import LEARNER_TITLES, RESAMPLER_TITLES

READING = "Reading the files"

EventsArgument = Annotated[
    list[str],
    typer.Argument(
        metavar="EVENTS",
        help="Files, folders or globs: CSV, Excel, Parquet or JSON Lines, also gzipped or zipped.",
    ),
]
ModelArgument = Annotated[
    Path, typer.Argument(metavar="MODEL", help="The folder that `train` wrote.")
]
SpecOption = Annotated[
    Path | None,
    typer.Option(
        "--spec",
        metavar="FILE",
        help="Settings, as `init` writes them. What they leave out is inferred.",
        rich_help_panel=READING,
    ),
]
FormatsOption = Annotated[
    Path | None,
    typer.Option(
        "--spec",
        metavar="FILE",
        help="A spec whose formats, outcomes and currency rates apply to these files.",
        rich_help_panel=READING,
    ),
]
LabelsOption = Annotated[
    list[str] | None,
    typer.Option(
        "--labels",
        metavar="FILE",
        help="Labels kept in another file, such as disputes. May be repeated.",
        rich_help_panel=READING,
    ),
]
LabelOption = Annotated[
    str | None,
    typer.Option(
        "--label",
        metavar="COLUMN",
        help="The column that says which events were fraud.",
        rich_help_panel=READING,
    ),
]
JoinOption = Annotated[
    list[str] | None,
    typer.Option(
        "--join",
        metavar="FILE",
        help="More about the same events, such as payments. May be repeated.",
        rich_help_panel=READING,
    ),
]
RejectsOption = Annotated[
    Path | None,
    typer.Option(
        "--rejects",
        metavar="FILE",
        help="Carry on past unreadable rows, and write them here.",
        rich_help_panel=READING,
    ),
]
RulesOption = Annotated[
    Path | None,
    typer.Option(
        "--rules",
        metavar="FILE",
        help="A TOML file of more rules and lists. A rule replaces any other of its name.",
    ),
]
ByOption = Annotated[
    str | None,
    typer.Option(
        "--by", metavar="COLUMN", help="Whom to rank. Without it: the seller, publisher or card."
    ),
]
ReportOption = Annotated[Path, typer.Option("--out", metavar="FILE", help="The HTML report.")]
DbOption = Annotated[
    str | None,
    typer.Option(
        "--db",
        metavar="URL",
        envvar="TILLWATCH_DB",
        help="The store: sqlite:///PATH or postgresql://... By default, the file MODEL.db.",
    ),
]
LearnerOption = Annotated[
    str, typer.Option("--learner", metavar="NAME", help=f"The method: {', '.join(LEARNER_TITLES)}.")
]
ResamplerOption = Annotated[
    str,
    typer.Option(
        "--resampler",
        metavar="NAME",
        help=f"How to balance the classes: {', '.join(RESAMPLER_TITLES)}.",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")]
OutOption = Annotated[
    str,
    typer.Option(
        "--out",
        metavar="FILE",
        help="The file to write: .csv, .tsv, .xlsx, .parquet, .jsonl or .json.",
    ),
]


class Engine(StrEnum):
    LOCAL = "local"
    SPARK = "spark"

    def is_spark(self, master: str | None) -> bool:
        if master and self != Engine.SPARK:
            raise InputError("--master names a Spark cluster. Add --engine spark.")
        return self == Engine.SPARK


EngineOption = Annotated[
    Engine, typer.Option(metavar="local|spark", help="This machine, or a Spark cluster.")
]
MasterOption = Annotated[
    str | None,
    typer.Option("--master", metavar="URL", help="Spark's master, such as spark://HOST:7077."),
]
