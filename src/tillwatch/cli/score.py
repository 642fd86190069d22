"""`tillwatch score`: a decision for each event, with its reasons."""

import json
from typing import Annotated

import typer

from tillwatch.cli.options import (
    Engine,
    EngineOption,
    EventsArgument,
    FormatsOption,
    JoinOption,
    JsonOption,
    LabelOption,
    LabelsOption,
    MasterOption,
    ModelArgument,
    OutOption,
    RejectsOption,
    RulesOption,
)
from tillwatch.cli.terminal import showing_progress

ExplainOption = Annotated[
    bool, typer.Option("--explain", help="Give reasons for approved events too.")
]
NoReasonsOption = Annotated[
    bool,
    typer.Option("--no-reasons", help="Leave reasons out: much faster where many are declined."),
]


def score(
    model: ModelArgument,
    events: EventsArgument,
    out: OutOption,
    spec: FormatsOption = None,
    rules: RulesOption = None,
    labels: LabelsOption = None,
    label: LabelOption = None,
    join: JoinOption = None,
    rejects: RejectsOption = None,
    explain: ExplainOption = False,
    no_reasons: NoReasonsOption = False,
    engine: EngineOption = Engine.LOCAL,
    master: MasterOption = None,
    as_json: JsonOption = False,
) -> None:
    """Approve, review or decline each event, going on from the model's history."""
    from tillwatch.ingest import Given
    from tillwatch.model import Model
    from tillwatch.model.scoring import Counts
    from tillwatch.output import write_tables
    from tillwatch.spec import Spec

    given = Given(events, labels, label, join, rejects)
    if not engine.is_spark(master):
        given.check_output(out)
    with showing_progress() as progress:
        progress("Loading the model", None)
        loaded = Model.load(model)
        if rules:
            loaded = loaded.with_rules(rules)
        if engine.is_spark(master):
            from tillwatch.spark import commands as on_spark

            counts, notes = on_spark.score(
                master, loaded, given, out, Spec.given(spec), explain, not no_reasons, progress
            )
        else:
            notes = []
            timeline = loaded.open(given, notes, spec=spec, progress=progress)
            counts = Counts()
            tables = loaded.decisions(timeline, notes, explain, not no_reasons, progress)
            write_tables(map(counts.add, tables), out)
            notes = timeline.events.notes + notes
    matches = dict(sorted(counts.matches.items(), key=lambda match: (-match[1], match[0])))
    if as_json:
        found = {"model": loaded.version, "events": counts.decisions.total()}
        print(json.dumps(found | {"decisions": counts.decisions, "rules": matches, "notes": notes}))
    else:
        tally = ", ".join(f"{count:,} {name}" for name, count in counts.decisions.items())
        matched = [f"Matched by {name}: {count:,}." for name, count in matches.items()]
        print(*notes, *matched, f"Wrote {out}: {tally}.", sep="\n")
