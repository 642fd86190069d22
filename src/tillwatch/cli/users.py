"""`tillwatch users`: who may log in to the console. A running server follows at once."""

import sys
from contextlib import closing
from datetime import UTC, datetime
from typing import Annotated

import typer

from tillwatch.cli.help import App
from tillwatch.cli.options import DbOption, ModelArgument
from tillwatch.cli.store import existing_store

app = App("Add, list and remove the console's users.")
NameArgument = Annotated[str, typer.Argument(metavar="NAME", help="The name to log in with.")]


@app.command()
def add(
    model: ModelArgument,
    name: NameArgument,
    role: Annotated[
        str, typer.Option(metavar="NAME", help="analyst, or viewer, who changes nothing.")
    ] = "analyst",
    db: DbOption = None,
) -> None:
    """Add a user. The password is asked for, or read from standard input."""
    from tillwatch.model.folder import read_manifest
    from tillwatch.store import audit, users
    from tillwatch.store.database import Database, default_url

    read_manifest(model)
    name, password = users.spelt(name), users.hashed(_password())
    with closing(Database(db or default_url(model))) as store, store.transaction() as connection:
        users.add(connection, name, role, password)
        audit.record(connection, audit.operator(), "added user", name, role)
    print(f'Added the {role} "{name}".')


@app.command("list")
def list_(model: ModelArgument, db: DbOption = None) -> None:
    """Show the users' names, roles and dates."""
    from tillwatch.store import users

    with closing(existing_store(model, db)) as store, store.transaction() as connection:
        for user in users.listed(connection):
            added = datetime.fromtimestamp(user.created / 1e6, UTC)
            print(f"{user.name}: {user.role}, added {added:%Y-%m-%d}")


@app.command()
def password(model: ModelArgument, name: NameArgument, db: DbOption = None) -> None:
    """Give a user a new password, which ends their sessions."""
    from tillwatch.store import audit, users

    with closing(existing_store(model, db)) as store:
        name, new = users.spelt(name), users.hashed(_password())
        with store.transaction() as connection:
            users.set_password(connection, name, new)
            audit.record(connection, audit.operator(), "changed password", name)
    print(f'Changed the password of "{name}".')


@app.command()
def remove(model: ModelArgument, name: NameArgument, db: DbOption = None) -> None:
    """Remove a user, which ends their sessions. The audit trail keeps their name."""
    from tillwatch.store import audit, users

    name = users.spelt(name)
    with closing(existing_store(model, db)) as store, store.transaction() as connection:
        users.remove(connection, name)
        audit.record(connection, audit.operator(), "removed user", name)
    print(f'Removed "{name}".')


def _password() -> str:
    """Never an argument, which other users of the machine could read."""
    if sys.stdin.isatty():
        return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True))
    return sys.stdin.readline().rstrip("\r\n")
