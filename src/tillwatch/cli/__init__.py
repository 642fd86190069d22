"""The command line. Commands import what they need when run, so that `--help` stays quick."""

import sys

import typer

from tillwatch.cli import check, demo, features, init, score, train
from tillwatch.errors import InputError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (demo.demo, init.init, train.train, score.score, features.features):
    app.command()(command)
app.add_typer(check.app, name="check")


@app.callback()
def tillwatch() -> None:
    """Fraud detection for online commerce: from an export to explained decisions."""


def main() -> None:
    try:
        app(prog_name="tillwatch")
    except InputError as error:
        print(f"tillwatch: {error}", file=sys.stderr)
        sys.exit(2)
