"""`tillwatch score`: a decision for each event, with its reasons."""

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
    MasterOption,
    OutOption,
    RejectsOption,
)

ModelArgument = Annotated[
    Path, typer.Argument(metavar="MODEL", help="The folder that `train` wrote.", show_default=False)
]
FormatsOption = Annotated[
    Path | None,
    typer.Option(
        "--spec",
        metavar="FILE",
        help="A spec whose formats, outcomes and currency rates apply to these files.",
    ),
]
RulesOption = Annotated[
    Path | None,
    typer.Option(
        "--rules", metavar="FILE", help="More rules, and lists. A rule replaces its namesake."
    ),
]
ExplainOption = Annotated[
    bool, typer.Option("--explain", help="Give reasons for approved events too.")
]
ReasonsOption = Annotated[
    bool,
    typer.Option(
        " /--no-reasons",
        help="Leave reasons out: much faster where many are declined.",
        show_default=False,
    ),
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
    reasons: ReasonsOption = True,
    engine: EngineOption = Engine.LOCAL,
    master: MasterOption = None,
    as_json: JsonOption = False,
) -> None:
    """Approve, review or decline each event, going on from the model's history."""
    import json

    from tillwatch.cli.terminal import showing_progress
    from tillwatch.ingest import files
    from tillwatch.model import Model
    from tillwatch.model.folder import MANIFEST
    from tillwatch.model.scoring import Counts
    from tillwatch.output import check_apart, check_target, write_tables
    from tillwatch.spec import Spec

    if not engine.is_spark(master):
        check_target(out, [*files([events, labels, join]), model / MANIFEST])
        check_apart(out, rejects)
    with showing_progress() as progress:
        progress("Loading the model", None)
        loaded = Model.load(model)
        if rules:
            loaded = loaded.with_rules(rules)
        if engine.is_spark(master):
            from tillwatch.spark import commands as on_spark

            inputs, given = on_spark.Given(events, labels, label, join, rejects), Spec.given(spec)
            counts, notes = on_spark.score(
                master, loaded, inputs, out, given, explain, reasons, progress
            )
        else:
            notes = []
            timeline = loaded.open(
                events,
                notes,
                spec=spec,
                labels=labels,
                label=label,
                joins=join,
                rejects=rejects,
                progress=progress,
            )
            counts = Counts()
            tables = loaded.decisions(timeline, notes, explain, reasons, progress)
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
