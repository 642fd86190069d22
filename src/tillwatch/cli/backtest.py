"""`tillwatch backtest`: history replayed period by period, retraining as it goes."""

import json
from pathlib import Path
from typing import Annotated

import typer

from tillwatch.cli.options import (
    ByOption,
    EventsArgument,
    JoinOption,
    JsonOption,
    LabelOption,
    LabelsOption,
    LearnerOption,
    RejectsOption,
    ReportOption,
    ResamplerOption,
    RulesOption,
    SpecOption,
)
from tillwatch.cli.terminal import read_to_train, showing_progress
from tillwatch.learn.names import DEFAULT, NONE

EveryOption = Annotated[
    str | None,
    typer.Option(
        "--every", metavar="LENGTH", help="Retrain this often, such as 7d. Chosen if left out."
    ),
]
TopOption = Annotated[
    int | None,
    typer.Option("--top", metavar="N", help="How many of those your team can check in a day."),
]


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
    from tillwatch.ingest import Given
    from tillwatch.learn.methods import Method
    from tillwatch.model.secret import Secret
    from tillwatch.report.pages import EXTENSIONS, write_report
    from tillwatch.report.summary import backtest_summary
    from tillwatch.studies.backtest import Choices, backtest

    choices, secret = Choices(every, rules, by, top, Method(learner, resampler)), Secret.new().key
    given = Given(events, labels, label, join, rejects)
    given.check_output(out, EXTENSIONS)
    found = read_to_train(given, spec, secret, quietly=as_json)
    with showing_progress() as progress:
        findings = backtest(found, secret, choices, progress)
        write_report(findings, out)
    if as_json:
        print(json.dumps(findings))
    else:
        print(*backtest_summary(findings), "", f"Wrote the report in {out}.", sep="\n")
