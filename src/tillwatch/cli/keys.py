"""`tillwatch keys`: who may call the service. A running server follows within a second."""

from contextlib import closing
from datetime import UTC, datetime
from typing import Annotated

import typer

from tillwatch.cli.help import App
from tillwatch.cli.options import DbOption, ModelArgument
from tillwatch.cli.store import existing_store

app = App("Make, list and revoke API keys.")
NameArgument = Annotated[
    str, typer.Argument(metavar="NAME", help="What the key is for, such as web-shop.")
]


@app.command()
def add(
    model: ModelArgument,
    name: NameArgument,
    role: Annotated[
        str,
        typer.Option(metavar="NAME", help="What it may do: checkout, analyst, metrics or admin."),
    ] = "checkout",
    db: DbOption = None,
) -> None:
    """Print a new key. Only its hash is kept, so it cannot be shown again."""
    from tillwatch.model.folder import read_manifest
    from tillwatch.store import audit, keys
    from tillwatch.store.database import Database, default_url

    read_manifest(model)
    with closing(Database(db or default_url(model))) as store, store.transaction() as connection:
        key = keys.add(connection, name, role)
        audit.record(connection, audit.operator(), "added key", name, role)
    print(key)


@app.command("list")
def list_(model: ModelArgument, db: DbOption = None) -> None:
    """Show the keys' names, roles and dates."""
    from tillwatch.store import keys

    def day(time: int) -> str:
        return f"{datetime.fromtimestamp(time / 1e6, UTC):%Y-%m-%d}"

    with closing(existing_store(model, db)) as store, store.transaction() as connection:
        for key in keys.listed(connection):
            revoked = f", revoked {day(key.revoked)}" if key.revoked else ""
            print(f"{key.name}: {key.role}, made {day(key.created)}{revoked}")


@app.command()
def revoke(model: ModelArgument, name: NameArgument, db: DbOption = None) -> None:
    """Stop a key from working."""
    from tillwatch.store import audit, keys

    with closing(existing_store(model, db)) as store, store.transaction() as connection:
        keys.revoke(connection, name)
        audit.record(connection, audit.operator(), "revoked key", name)
    print(f'Revoked the key "{name}".')
