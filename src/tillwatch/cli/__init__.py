"""The command line. Commands import what they need when run, so that `--help` stays quick."""

import atexit
import gc
import io
import sys
from typing import Annotated

import typer

from tillwatch.cli import (
    backtest,
    check,
    compare,
    culprits,
    demo,
    features,
    init,
    keys,
    models,
    monitor,
    retrain,
    score,
    serve,
    store,
    train,
    users,
)
from tillwatch.cli.help import App
from tillwatch.errors import InputError

app = App("Fraud detection for online commerce: from an export to explained decisions.")
for command in (demo.demo, init.init, train.train, score.score, features.features):
    app.command()(command)
app.add_typer(check.app, name="check")

for study in (compare.compare, backtest.backtest, culprits.culprits):
    app.command(rich_help_panel="Studies")(study)

LIVE = "The live service"
app.command(rich_help_panel=LIVE)(serve.serve)
app.command(rich_help_panel=LIVE)(monitor.monitor)
app.command(rich_help_panel=LIVE)(retrain.retrain)
for name, group in {"models": models.app, "users": users.app, "keys": keys.app}.items():
    app.add_typer(group, name=name, rich_help_panel=LIVE)
app.command("import", rich_help_panel=LIVE)(store.import_)
for action in (store.labels, store.export, store.erase, store.backup, store.restore):
    app.command(rich_help_panel=LIVE)(action)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print("tillwatch", version("tillwatch"))
        raise typer.Exit


VersionOption = Annotated[
    bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
]


@app.callback()
def tillwatch(version: VersionOption = False) -> None:
    pass


def main() -> None:
    # Importing makes many objects that all stay, so looking for garbage among them is time lost.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # Not every terminal can show every name.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="tillwatch")
    except InputError as error:
        print(f"tillwatch: {error}", file=sys.stderr)
        sys.exit(2)
