"""The command line. Commands import what they need when run, so that `--help` stays quick."""

import io
import sys

import typer

from tillwatch.cli import check, demo, features, init, keys, score, serve, store, train
from tillwatch.errors import InputError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (demo.demo, init.init, train.train, score.score, features.features):
    app.command()(command)
app.add_typer(check.app, name="check")

LIVE = "The live service"
app.command(rich_help_panel=LIVE)(serve.serve)
app.add_typer(keys.app, name="keys", rich_help_panel=LIVE)
app.command("import", rich_help_panel=LIVE)(store.import_)
for action in (store.labels, store.export, store.erase, store.backup, store.restore):
    app.command(rich_help_panel=LIVE)(action)


@app.callback()
def tillwatch() -> None:
    """Fraud detection for online commerce: from an export to explained decisions."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # Not every terminal can show every name.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="tillwatch")
    except InputError as error:
        print(f"tillwatch: {error}", file=sys.stderr)
        sys.exit(2)
