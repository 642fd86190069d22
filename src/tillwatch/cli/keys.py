"""`tillwatch keys`: who may call the service. A running server follows within a second."""

from typing import Annotated

import typer

from tillwatch.cli.serve import DbOption, ServedArgument, existing_store

app = typer.Typer(no_args_is_help=True, help="Make, list and revoke API keys.")
NameArgument = Annotated[str, typer.Argument(help="What the key is for, such as web-shop.")]


@app.command()
def add(
    model: ServedArgument,
    name: NameArgument,
    role: Annotated[str, typer.Option(help="checkout, analyst, metrics or admin.")] = "checkout",
    db: DbOption = None,
) -> None:
    """Print a new key. Only its hash is kept, so it cannot be shown again."""
    from contextlib import closing

    from tillwatch.model.folder import read_manifest
    from tillwatch.store import audit, keys
    from tillwatch.store.database import Database, default_url

    read_manifest(model)
    with closing(Database(db or default_url(model))) as store, store.transaction() as connection:
        key = keys.add(connection, name, role)
        audit.record(connection, audit.operator(), "added key", name, role)
    print(key)


@app.command("list")
def list_(model: ServedArgument, db: DbOption = None) -> None:
    """The keys' names, roles and dates."""
    from contextlib import closing
    from datetime import UTC, datetime

    from tillwatch.store import keys

    def day(time: int) -> str:
        return f"{datetime.fromtimestamp(time / 1e6, UTC):%Y-%m-%d}"

    with closing(existing_store(model, db)) as store, store.transaction() as connection:
        for key in keys.listed(connection):
            revoked = f", revoked {day(key.revoked)}" if key.revoked else ""
            print(f"{key.name}: {key.role}, made {day(key.created)}{revoked}")


@app.command()
def revoke(model: ServedArgument, name: NameArgument, db: DbOption = None) -> None:
    """Stop a key from working."""
    from contextlib import closing

    from tillwatch.store import audit, keys

    with closing(existing_store(model, db)) as store, store.transaction() as connection:
        keys.revoke(connection, name)
        audit.record(connection, audit.operator(), "revoked key", name)
    print(f'Revoked the key "{name}".')
