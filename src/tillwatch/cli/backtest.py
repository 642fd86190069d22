"""`tillwatch backtest`: history replayed period by period, retraining as it goes."""

from pathlib import Path
from typing import Annotated

import typer

from tillwatch.cli.culprits import ByOption
from tillwatch.cli.options import (
    EventsArgument,
    JoinOption,
    JsonOption,
    LabelOption,
    LabelsOption,
    LearnerOption,
    RejectsOption,
    ResamplerOption,
    SpecOption,
)
from tillwatch.cli.score import RulesOption
from tillwatch.learn.names import DEFAULT, NONE

EveryOption = Annotated[
    str | None,
    typer.Option(
        "--every", metavar="LENGTH", help="Retrain this often, such as 7d. Chosen if left out."
    ),
]
TopOption = Annotated[
    int | None,
    typer.Option("--top", metavar="K", help="How many keys a day your team can check."),
]
ReportOption = Annotated[Path, typer.Option("--out", metavar="FILE", help="The HTML report.")]


def backtest(
    events: EventsArgument,
    out: ReportOption = Path("backtest.html"),
    every: EveryOption = None,
    rules: RulesOption = None,
    by: ByOption = None,
    top: TopOption = None,
    learner: LearnerOption = DEFAULT,
    resampler: ResamplerOption = NONE,
    spec: SpecOption = None,
    labels: LabelsOption = None,
    label: LabelOption = None,
    join: JoinOption = None,
    rejects: RejectsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Replay history period by period, retraining on what was known at each start."""
    import json

    from tillwatch.cli.terminal import showing_progress
    from tillwatch.ingest import describe, files, open_events
    from tillwatch.learn.methods import Method
    from tillwatch.model.secret import Secret
    from tillwatch.output import check_target
    from tillwatch.report.pages import EXTENSIONS, write_report
    from tillwatch.report.summary import backtest_summary
    from tillwatch.spec import Spec
    from tillwatch.studies.backtest import Choices, backtest

    choices, secret = Choices(every, rules, by, top, Method(learner, resampler)), Secret.new().key
    check_target(out, files([events, labels, join]), EXTENSIONS)
    with showing_progress() as progress:
        found = open_events(
            events,
            Spec.given(spec),
            labels=labels,
            label=label,
            joins=join,
            rejects=rejects,
            secret=secret,
            purpose="train",
            progress=progress,
        )
    if not as_json:
        print(*describe(found), "", sep="\n", flush=True)
    with showing_progress() as progress:
        findings = backtest(found, secret, choices, progress)
        write_report(findings, out)
    if as_json:
        print(json.dumps(findings))
    else:
        print(*backtest_summary(findings), "", f"Wrote the report in {out}.", sep="\n")
