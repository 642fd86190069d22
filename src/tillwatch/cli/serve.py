"""`tillwatch serve`: decisions over HTTP."""

import os
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tillwatch.cli.options import DbOption, ModelArgument

if TYPE_CHECKING:
    from tillwatch.api.server import Address
    from tillwatch.console.site import Console


class Fallback(StrEnum):
    CHEAPER = "cheaper"
    APPROVE = "approve"
    DECLINE = "decline"


def serve(
    model: ModelArgument,
    db: DbOption = None,
    host: Annotated[
        str,
        typer.Option(metavar="ADDRESS", help="Where to listen. 0.0.0.0 lets other machines call."),
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="The port.")] = 8000,
    shadow: Annotated[
        bool, typer.Option("--shadow", help="Decide and record, but approve everything.")
    ] = False,
    spec: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="With no labels yet: make MODEL from this spec, with rules alone."
        ),
    ] = None,
    tls_cert: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Serve HTTPS with this PEM certificate.")
    ] = None,
    tls_key: Annotated[Path | None, typer.Option(metavar="FILE", help="Its private key.")] = None,
    snapshot_every: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=1,
            help="Save the windows after this many events and reports, for a quick restart.",
        ),
    ] = None,
    review_hours: Annotated[
        float, typer.Option(metavar="HOURS", help="How long a review waits for a verdict.")
    ] = 24,
    review_default: Annotated[
        Fallback,
        typer.Option(
            metavar="ACTION",
            help="What happens after that: approve, decline, or cheaper (by expected cost).",
        ),
    ] = Fallback.CHEAPER,
    check_every: Annotated[
        int,
        typer.Option(min=0, metavar="SECONDS", help="How often to check for alerts. 0 is never."),
    ] = 300,
    let_through: Annotated[
        float | None,
        typer.Option(
            metavar="SHARE",
            help="Approve this share of declines, such as 0.01, to learn how many are fraud.",
        ),
    ] = None,
    let_through_budget: Annotated[
        float | None, typer.Option(metavar="MONEY", help="The most that this may lose in a day.")
    ] = None,
) -> None:
    """Decide events over HTTP, keep each one with its decision, and serve the console."""
    # Batches are small, so more threads would only spin. Polars reads this when it is imported.
    os.environ.setdefault("POLARS_MAX_THREADS", "1")
    from tillwatch.api.server import Address
    from tillwatch.console.reviews import Terms
    from tillwatch.console.site import Console
    from tillwatch.live import Service
    from tillwatch.live.let_through import LetThrough
    from tillwatch.retraining.loop import Loop

    terms = Terms(review_hours, review_default.value)
    sample = LetThrough.given(let_through, let_through_budget)
    if spec:
        _start_from_spec(spec, model)
    service = Service(model, db, shadow=shadow, snapshot_every=snapshot_every, let_through=sample)
    run(Console(service, Loop(service, check_every), terms), Address(host, port, tls_cert, tls_key))


def run(console: "Console", address: "Address") -> None:
    """With its log on standard error."""
    import logging

    from tillwatch.api import server

    lines = logging.StreamHandler()
    lines.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    logging.getLogger("tillwatch").addHandler(lines)
    logging.getLogger("tillwatch").setLevel(logging.INFO)
    server.serve(console, address, lambda line: print(line, flush=True))


def _start_from_spec(spec: Path, folder: Path) -> None:
    from tillwatch.model import Model
    from tillwatch.model.folder import MANIFEST, inherited_secret
    from tillwatch.spec import Spec

    if (folder / MANIFEST).exists() and Model.load(folder).is_trained:
        # No error, or the first restart after a promotion would be an outage.
        print(f"{folder} holds a trained model by now, so --spec is passed over.", flush=True)
        return
    Model.from_spec(Spec.load(spec), inherited_secret(folder)).save(folder)
