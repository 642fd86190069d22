"""`tillwatch train`: from labelled events to a model folder and its report."""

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
    SpecOption,
)

if TYPE_CHECKING:
    from tillwatch.model import Model

ModelOut = Annotated[
    Path, typer.Option("--out", metavar="MODEL", help="The folder to write.", show_default=False)
]
GibberishOption = Annotated[
    Path | None,
    typer.Option(
        "--gibberish", metavar="FILE", help="A mashing detector from `tillwatch check learn`."
    ),
]
REPORT = "report.txt"


def train(
    events: EventsArgument,
    out: ModelOut,
    spec: SpecOption = None,
    labels: LabelsOption = None,
    label: LabelOption = None,
    join: JoinOption = None,
    rejects: RejectsOption = None,
    gibberish: GibberishOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train on labelled events, and report how it would have done on later ones."""
    import json
    import shlex

    from tillwatch.cli.terminal import showing_progress
    from tillwatch.identity import GibberishModel
    from tillwatch.ingest import describe, open_events
    from tillwatch.model.folder import check_folder, inherited_secret
    from tillwatch.report.summary import summary
    from tillwatch.spec import Spec
    from tillwatch.studies import train as training

    check_folder(out)
    secret = inherited_secret(out)
    detector = GibberishModel.load(gibberish) if gibberish else None
    with showing_progress() as progress:
        found = open_events(
            events,
            Spec.given(spec),
            labels=labels,
            label=label,
            joins=join,
            rejects=rejects,
            secret=secret.key,
            purpose="train",
            progress=progress,
        )
        described = describe(found)
    if not as_json:
        print(*described, "", sep="\n", flush=True)
    with showing_progress() as progress:
        model = training.train(found, secret, detector, progress)
        progress("Saving", None)
        save_with_report(model, out)
    if as_json:
        print(json.dumps({"model": model.version} | model.report))
    else:
        print(
            *summary(model.report), f"Wrote the model, and its report in {out / REPORT}.", sep="\n"
        )
        print(f"Next: tillwatch score {shlex.quote(str(out))} NEW_EVENTS --out decisions.csv")


def save_with_report(model: "Model", out: Path) -> None:
    from tillwatch.output import replace_file
    from tillwatch.report.summary import full_text

    model.save(out)
    replace_file(out / REPORT, lambda draft: draft.write_text(full_text(model.report), "utf-8"))
