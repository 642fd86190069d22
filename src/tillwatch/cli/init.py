"""`tillwatch init`: see what was inferred, and correct it."""

import itertools
import json
from pathlib import Path
from typing import Annotated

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
from tillwatch.cli.terminal import showing_progress

SpecOut = Annotated[
    Path | None,
    typer.Option("--out", metavar="SPEC", help="Where to write the spec, such as spec.toml."),
]


def init(
    events: EventsArgument,
    out: SpecOut = None,
    spec: SpecOption = None,
    labels: LabelsOption = None,
    label: LabelOption = None,
    join: JoinOption = None,
    rejects: RejectsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Infer what the columns mean, and write that as a commented spec to correct."""
    import secrets

    from tillwatch.ingest import Given, describe, open_events, spec_text
    from tillwatch.output import check_target, replace_file
    from tillwatch.spec import Spec
    from tillwatch.spec.tables import as_table

    given, settings = (
        Given(events, labels, label, join, rejects),
        Spec.load(spec) if spec else Spec(),
    )
    if out is not None:
        check_target(out, [*given.files(), *filter(None, [spec])], extensions=[".toml"])
    with showing_progress() as progress:
        secret = secrets.token_bytes(16)
        found = open_events(
            given, settings, secret=secret, purpose="features", progress=progress, summary_only=True
        )
        tally = found.tally
    labelled = max(len(found.labels), tally.frauds + tally.goods)
    if out is not None:
        text = spec_text(found, settings)
        if out.exists() and (earlier := out.read_bytes()) != text.encode():
            # It may hold the user's corrections.
            names = (out.with_name(f"{out.name}.{n}.bak") for n in itertools.count(1))
            backup = next(name for name in names if not name.exists())
            replace_file(backup, lambda draft: draft.write_bytes(earlier))
            found.notes.append(f"The earlier {out} is kept as {backup}.")
        replace_file(out, lambda draft: draft.write_text(text, encoding="utf-8"))
    if as_json:
        summary = {"events": tally.events, "labels": labelled, "notes": found.notes}
        print(json.dumps(summary | {"spec": as_table(found.spec), "left_out": found.left_out}))
        return
    print("\n".join(describe(found)))
    if not labelled:
        print(
            "Found no labels. Name their column with --label or their file with --labels, here "
            "as well as in training: only then can columns that give them away be found."
        )
    if out is None:
        print("To correct any of this, add --out spec.toml and edit that file.")
    else:
        print(f"Wrote {out}. Correct what is wrong, then train with --spec {out}.")
