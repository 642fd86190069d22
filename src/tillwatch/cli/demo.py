"""`tillwatch demo`: the whole path on a simulated business."""

import shlex
import shutil
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from tillwatch.cli.terminal import showing_progress
from tillwatch.errors import InputError


class Business(StrEnum):
    ORDERS = "orders"
    CLICKS = "clicks"
    LISTINGS = "listings"


BusinessArgument = Annotated[
    Business,
    typer.Argument(metavar="BUSINESS", help="What to simulate: orders, clicks or listings."),
]
FolderOption = Annotated[
    Path, typer.Option("--out", metavar="FOLDER", help="Where to keep the demo's files.")
]
RowsOption = Annotated[
    int | None, typer.Option("--rows", metavar="N", help="How many events to simulate.")
]

NEW_SHARE = 0.05
SHOWN = {"decline": 2, "review": 1}
MARKER = ".tillwatch-demo"


def demo(
    business: BusinessArgument = Business.ORDERS,
    out: FolderOption = Path("tillwatch-demo"),
    rows: RowsOption = None,
    serve: Annotated[
        bool, typer.Option("--serve", help="Open the console on simulated traffic that goes on.")
    ] = False,
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="The port for --serve.")
    ] = 8000,
) -> None:
    """Simulate a business, train on its past, and decide its newest events."""
    import polars as pl

    from tillwatch.featurize.words import percent
    from tillwatch.ingest import read_events
    from tillwatch.model.secret import Secret
    from tillwatch.output import write_table
    from tillwatch.report.saving import REPORT, save_with_report
    from tillwatch.report.summary import summary
    from tillwatch.report.wording import money
    from tillwatch.simulate import simulate
    from tillwatch.studies.train import train

    _claim(out)
    if serve:
        return _serve(business.value, rows, out / "live", port)
    past, new, folder = out / f"{business}.csv", out / f"new-{business}.csv", out / "model"
    secret = Secret.new()
    with showing_progress() as progress:
        progress("Simulating", None)
        world = simulate(business.value, rows)
        named = {role: column for column, role in world.roles.items()}
        time = world.events[named["time"]]
        history = world.as_of(time[round(len(time) * (1 - NEW_SHARE))])
        write_table(history, past)
        write_table(world.events[len(history) :].drop(named["label"], named["label_time"]), new)
        model = train(read_events(past, secret=secret.key, purpose="train"), secret, None, progress)
        save_with_report(model, folder)
        decisions = model.scored(new, progress=progress).table
        write_table(decisions, out / "decisions.csv")

    print(f"Everything below is simulated: {len(history):,} {business} of a made-up business.\n")
    print(*summary(model.report), sep="\n")
    judged = model.report["judged"]
    saved, lost = money(judged["money_saved"]["value"]), money(judged["fraud_loss"])
    print(f"\nMoney saved (simulated): {saved}, of the {lost} that fraud would have cost.")
    print(f"\nSome decisions on {len(decisions):,} newer {business}:")
    for action, count in SHOWN.items():
        chosen = decisions.filter(pl.col("decision") == action).sort("score", descending=True)
        for event in chosen.gather_every(len(chosen) // count + 1).iter_rows(named=True):
            print(f"  {event['id']}: {action}, with a {percent(event['score'])} chance of fraud")
            print(*(f"    - {reason}" for reason in event["reasons"].split("; ")), sep="\n")
    print(f"\nAll of them are in {out / 'decisions.csv'}, and the report is {folder / REPORT}.")
    command = ["score", folder, new, "--explain", "--out", out / "explained.csv"]
    print(f"\nNext, explain every decision:\n  {_program()} {shlex.join(map(str, command))}")
    print(f"Or train on your own export:\n  {_program()} train YOUR_EXPORT.csv --out model")
    print(f"Or work the review queue in a browser:\n  {_program()} demo {business} --serve")
    return None


def _serve(business: str, rows: int | None, folder: Path, port: int) -> None:
    from tillwatch.api.server import Address, listening
    from tillwatch.cli.serve import run
    from tillwatch.console.demo import USER, Demo

    listening(address := Address("127.0.0.1", port)).close()  # before the long wait
    with showing_progress() as progress:
        shop = Demo(business, rows, folder, progress)
    print(f"Everything here is simulated: {business} of a made-up business, on a fast clock.")
    print(f"Log in as {USER}, with the password {shop.password}")
    run(shop.console, address)


def _claim(folder: Path) -> None:
    """The demo writes only in a folder of its own, where no user's file can be replaced."""
    from tillwatch.output import replace_file

    if folder.exists() and not (folder / MARKER).exists():  # noqa: SIM102
        if not folder.is_dir() or any(folder.iterdir()):
            raise InputError(f"{folder} is not the demo's folder. Choose a new one with --out.")
    replace_file(folder / MARKER, lambda draft: None)


def _program() -> str:
    """How the user can call tillwatch again, also where its environment is not active."""
    if shutil.which("tillwatch"):
        return "tillwatch"
    script = Path(sys.executable).with_name("tillwatch")
    if script.exists() and script.is_relative_to(Path.cwd()):
        return shlex.quote(str(script.relative_to(Path.cwd())))
    return f"{shlex.quote(sys.executable)} -m tillwatch"
