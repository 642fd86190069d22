"""`tillwatch retrain`: a challenger from the live store."""

import json
import os
import shlex
from contextlib import closing
from typing import Annotated

import typer

from tillwatch.cli.models import described
from tillwatch.cli.options import (
    DbOption,
    FormatsOption,
    JoinOption,
    JsonOption,
    LabelOption,
    LabelsOption,
    ModelArgument,
    RejectsOption,
)
from tillwatch.cli.store import existing_store
from tillwatch.cli.terminal import showing_progress
from tillwatch.errors import InputError


def retrain(
    model: ModelArgument,
    history: Annotated[
        list[str] | None,
        typer.Argument(metavar="EVENTS", help="History that the store lacks, or newer exports."),
    ] = None,
    db: DbOption = None,
    promote: Annotated[
        bool, typer.Option("--promote", help="Put it live if it is better.")
    ] = False,
    shadow: Annotated[
        bool, typer.Option("--shadow", help="Run it in shadow, unless it goes live.")
    ] = False,
    hurry: Annotated[
        bool,
        typer.Option(
            "--hurry",
            help="Judge it on the events right after those it learnt from. This flatters it.",
        ),
    ] = False,
    spec: FormatsOption = None,
    labels: LabelsOption = None,
    label: LabelOption = None,
    join: JoinOption = None,
    rejects: RejectsOption = None,
    as_json: JsonOption = False,
    who: Annotated[str | None, typer.Option(hidden=True)] = None,
) -> None:
    """Train a challenger on history and the live store, and compare it with the live model."""
    if hasattr(os, "nice"):
        os.nice(19)  # Before any thread starts, since each takes the priority of its maker.

    from tillwatch.ingest import Given, read_whole
    from tillwatch.model import Model
    from tillwatch.retraining import challenger
    from tillwatch.retraining.registry import Registry
    from tillwatch.spec import Spec
    from tillwatch.store import audit
    from tillwatch.store.database import Database, default_url

    if not history and (spec or labels or label or join or rejects):
        raise InputError(
            "these options say how to read files of events, and none is named. "
            "`tillwatch labels` adds labels to the store."
        )
    live, who, files = Model.load(model), who or audit.operator(), None
    if history:
        given = Given(history, labels, label, join, rejects)
        reading = live.spec.reading_as(Spec.load(spec)) if spec else live.spec
        files = read_whole(given, reading, live.secret.key, "score")
    store = Database(db or default_url(model)) if history else existing_store(model, db)
    with closing(store):
        with showing_progress() as progress:
            found = challenger.retrain(model, store, files, hurry=hurry, who=who, progress=progress)
        registry = Registry(model, store)
        is_better = bool(found.comparison and found.comparison["is_better"])
        if promote and is_better:
            registry.promote(found.version, who)
        elif shadow:
            registry.shadow(found.version, who)
        found = next(one for one in registry.listed() if one.version == found.version)
    if as_json:
        print(json.dumps(found._asdict()))
        return
    print(*described(found), sep="\n")
    if found.state == "challenger":
        step = "promote" if is_better else "shadow"
        where = " --db URL" * bool(db and db != os.environ.get("TILLWATCH_DB"))
        print(f"Next: tillwatch models {step} {shlex.quote(str(model))} {found.version}{where}")
