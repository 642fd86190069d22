"""`tillwatch serve`: decisions over HTTP."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from tillwatch.store.database import Database

ServedArgument = Annotated[
    Path, typer.Argument(metavar="MODEL", help="The model's folder.", show_default=False)
]
DbOption = Annotated[
    str | None,
    typer.Option(
        "--db",
        metavar="URL",
        envvar="TILLWATCH_DB",
        help="The store: sqlite:///PATH or postgresql://... By default, the file MODEL.db.",
    ),
]


def serve(
    model: ServedArgument,
    db: DbOption = None,
    host: Annotated[str, typer.Option(help="0.0.0.0 lets other machines call.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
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
        int | None, typer.Option(min=1, help="Events and reports between snapshots of the windows.")
    ] = None,
) -> None:
    """Decide events over HTTP, and keep each one with its decision."""
    import logging
    import os
    import sys

    # Batches are small, so more threads would only spin. Polars reads this when it is imported.
    os.environ.setdefault("POLARS_MAX_THREADS", "1")
    from tillwatch.api import server
    from tillwatch.cli.terminal import COMPILING
    from tillwatch.jit import on_first_compilation
    from tillwatch.live import Service

    lines = logging.StreamHandler()
    lines.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    logging.getLogger("tillwatch").addHandler(lines)
    logging.getLogger("tillwatch").setLevel(logging.INFO)
    if spec:
        _start_from_spec(spec, model)
    with on_first_compilation(lambda: print(COMPILING, file=sys.stderr)):
        server.serve(
            Service(model, db, shadow=shadow, snapshot_every=snapshot_every),
            server.Address(host, port, tls_cert, tls_key),
            lambda line: print(line, flush=True),
        )


def existing_store(model: Path, db: str | None) -> "Database":
    from tillwatch.store.database import Database, default_url

    return Database(db or default_url(model), create=False)


def _start_from_spec(spec: Path, folder: Path) -> None:
    from tillwatch.errors import InputError
    from tillwatch.model import Model
    from tillwatch.model.folder import MANIFEST, inherited_secret
    from tillwatch.spec import Spec

    if (folder / MANIFEST).exists() and Model.load(folder).is_trained:
        raise InputError(
            f"{folder} holds a trained model, which has its own spec. Leave out --spec."
        )
    Model.from_spec(Spec.load(spec), inherited_secret(folder)).save(folder)
