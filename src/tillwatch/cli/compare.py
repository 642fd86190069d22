"""`tillwatch compare`: a leaderboard of methods on the user's own events."""

import json
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tillwatch.cli.options import (
    EventsArgument,
    JoinOption,
    JsonOption,
    LabelOption,
    LabelsOption,
    RejectsOption,
    ReportOption,
    SpecOption,
)
from tillwatch.cli.terminal import read_to_train, showing_progress
from tillwatch.errors import InputError
from tillwatch.learn.names import DEFAULT, LEARNER_TITLES, NONE, RESAMPLER_TITLES

if TYPE_CHECKING:
    from tillwatch.studies.comparison import Comparison

RecipeOption = Annotated[
    str | None,
    typer.Option(
        "--recipe", metavar="NAME", help="Run a published study: listings, chargebacks or clicks."
    ),
]
LearnersOption = Annotated[
    list[str] | None,
    typer.Option(
        "--learner",
        metavar="NAME",
        help=f"Try only this method. May be repeated. One of: {', '.join(LEARNER_TITLES)}.",
    ),
]
ResamplersOption = Annotated[
    list[str] | None,
    typer.Option(
        "--resampler",
        metavar="NAME",
        help=f"Balance the classes so. May be repeated. One of: {', '.join(RESAMPLER_TITLES)}.",
    ),
]
BudgetOption = Annotated[
    float | None,
    typer.Option(
        "--budget",
        metavar="SECONDS",
        help="Fit for about this long, and skip what is left. Without a recipe it is 120.",
    ),
]
ListsOption = Annotated[
    Path | None,
    typer.Option("--lists", metavar="FILE", help="With --recipe clicks: write the block lists."),
]


def compare(
    events: EventsArgument,
    recipe: RecipeOption = None,
    learner: LearnersOption = None,
    resampler: ResamplersOption = None,
    budget: BudgetOption = None,
    out: ReportOption = Path("comparison.html"),
    lists: ListsOption = None,
    spec: SpecOption = None,
    labels: LabelsOption = None,
    label: LabelOption = None,
    join: JoinOption = None,
    rejects: RejectsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Try other methods beside the default, and rank them by the money that they save."""
    from tillwatch.ingest import Given
    from tillwatch.model.secret import Secret
    from tillwatch.report.leaderboard import comparison_lines
    from tillwatch.report.pages import EXTENSIONS, write_report
    from tillwatch.studies import compare as comparing
    from tillwatch.studies.recipes.blocklists import check_lists_file, write_lists

    choices = (recipe, budget, learner or (), resampler or ())
    comparing.candidates(*choices)
    given = Given(events, labels, label, join, rejects)
    given.check_output(out, EXTENSIONS)
    if lists:
        if recipe != "clicks":
            raise InputError("block lists come from the clicks recipe. Add --recipe clicks.")
        check_lists_file(lists)
    secret = Secret.new()
    # A recipe looks at every event at once. Without one, a long file may stay on disk.
    found = read_to_train(given, spec, secret.key, quietly=as_json, whole=bool(recipe))
    with showing_progress() as progress:
        comparison = comparing.compare(found, secret, *choices, progress)
    reading = {"spec": [spec], "labels": labels, "label": [label], "join": join}
    comparison["command"] = _training(comparison, events, reading | {"rejects": [rejects]})
    write_report(comparison, out)
    wrote = [f"Wrote the report in {out}."]
    if lists:
        wrote.append(
            f"Wrote the block lists in {lists}: {write_lists(comparison, lists):,} in all."
        )
    print(json.dumps(comparison) if as_json else "\n".join([*comparison_lines(comparison), *wrote]))


def _training(
    comparison: "Comparison", events: list[str], options: Mapping[str, Sequence[object] | None]
) -> str:
    """The command that trains the winner on the same events, read in the same way."""
    winner, words = comparison["winner"], ["tillwatch", "train", *events]
    for option, values in options.items():
        words += [word for value in values or () if value for word in (f"--{option}", str(value))]
    for option, usual in (("learner", DEFAULT), ("resampler", NONE)):
        words += [f"--{option}", winner[option]] * (winner[option] != usual)
    return shlex.join([*words, "--out", "model"])
