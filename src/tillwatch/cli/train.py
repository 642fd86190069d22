"""`tillwatch train`: from labelled events to a model folder and its report."""

import json
import shlex
from pathlib import Path
from typing import Annotated

import typer

from tillwatch.cli.options import (
    Engine,
    EngineOption,
    EventsArgument,
    JoinOption,
    JsonOption,
    LabelOption,
    LabelsOption,
    LearnerOption,
    MasterOption,
    RejectsOption,
    ResamplerOption,
    SpecOption,
)
from tillwatch.cli.terminal import read_to_train, showing_progress
from tillwatch.errors import InputError
from tillwatch.learn.names import DEFAULT, NONE

ModelOut = Annotated[Path, typer.Option("--out", metavar="MODEL", help="The folder to write.")]
GibberishOption = Annotated[
    Path | None,
    typer.Option(
        "--gibberish", metavar="FILE", help="A mashing detector from `tillwatch check learn`."
    ),
]


def train(
    events: EventsArgument,
    out: ModelOut,
    spec: SpecOption = None,
    labels: LabelsOption = None,
    label: LabelOption = None,
    join: JoinOption = None,
    rejects: RejectsOption = None,
    gibberish: GibberishOption = None,
    learner: LearnerOption = DEFAULT,
    resampler: ResamplerOption = NONE,
    engine: EngineOption = Engine.LOCAL,
    master: MasterOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train on labelled events, and report how it would have done on later ones."""
    from tillwatch.identity import GibberishModel
    from tillwatch.ingest import Given
    from tillwatch.learn.methods import Method
    from tillwatch.model.folder import check_folder, inherited_secret
    from tillwatch.report.saving import REPORT, save_with_report
    from tillwatch.report.summary import summary
    from tillwatch.spec import Spec
    from tillwatch.studies import train as training

    method = Method(learner, resampler)
    check_folder(out)
    if rejects and rejects.resolve().is_relative_to(out.resolve()):
        raise InputError(f"{out} is for the model alone. Put --rejects in another folder.")
    secret, given = inherited_secret(out), Given(events, labels, label, join, rejects)
    detector = GibberishModel.load(gibberish) if gibberish else None

    def tell(lines: list[str]) -> None:
        if not as_json:
            print(*lines, "", sep="\n", flush=True)

    if engine.is_spark(master):
        from tillwatch.spark import commands as on_spark

        with showing_progress() as progress:
            model = on_spark.train(
                master, given, Spec.given(spec), secret, detector, method, progress, tell
            )
    else:
        found = read_to_train(given, spec, secret.key, quietly=as_json)
        with showing_progress() as progress:
            model = training.train(found, secret, detector, progress, method)
    with showing_progress() as progress:
        progress("Saving", None)
        save_with_report(model, out)
    if as_json:
        print(json.dumps({"model": model.version} | model.report))
    else:
        print(
            *summary(model.report), f"Wrote the model, and its report in {out / REPORT}.", sep="\n"
        )
        print(f"Next: tillwatch score {shlex.quote(str(out))} NEW_EVENTS --out decisions.csv")
