"""`tillwatch models`: list, shadow, compare, promote and roll back the versions of a model."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tillwatch.cli.help import App
from tillwatch.cli.options import DbOption, JsonOption, ModelArgument
from tillwatch.cli.store import existing_store

if TYPE_CHECKING:
    from tillwatch.retraining.registry import Registry
    from tillwatch.store.versions import Version

app = App("Shadow, promote and roll back a model's versions.")
VersionArgument = Annotated[
    str | None,
    typer.Argument(
        metavar="VERSION",
        help="A version, or its first letters. By default the one in shadow, or the newest.",
    ),
]
SWITCHED = "is live. A running server goes over to it by itself."


@app.command("list")
def list_(model: ModelArgument, db: DbOption = None, as_json: JsonOption = False) -> None:
    """Show the live model, its challengers and the models that it replaced."""
    from tillwatch.featurize.words import moment

    with _registry(model, db) as registry:
        known = registry.listed()
    if as_json:
        print(json.dumps([one._asdict() for one in known]))
        return
    for one in known:
        gain = one.comparison and one.comparison["gain"]
        told = (
            f"  {gain['value']:+,.0f} against {one.comparison['against']}"
            if one.comparison and gain
            else ""
        )
        print(f"{one.version}  {one.state:<10}  {moment(one.created)}{told}")


@app.command()
def shadow(
    model: ModelArgument,
    version: VersionArgument = None,
    off: Annotated[bool, typer.Option("--off", help="Run no model in shadow.")] = False,
    db: DbOption = None,
) -> None:
    """Have a challenger score the live traffic, with no say in any decision."""
    from tillwatch.store.audit import operator

    with _registry(model, db) as registry:
        if not off:
            version = registry.challenger(version).version
        registry.shadow(None if off else version, operator())
    print("No model is in shadow." if off else f"{version} is in shadow.")


@app.command()
def compare(
    model: ModelArgument,
    version: VersionArgument = None,
    db: DbOption = None,
    as_json: JsonOption = False,
) -> None:
    """Set a challenger against the live model, on the events since it was trained."""
    from tillwatch.retraining.challenger import follow

    with _registry(model, db) as registry:
        found = follow(model, registry.database, version)
    print(json.dumps(found._asdict()) if as_json else "\n".join(described(found)))


@app.command()
def promote(
    model: ModelArgument,
    version: VersionArgument = None,
    force: Annotated[
        bool, typer.Option("--force", help="Promote it though it is not known to be better.")
    ] = False,
    db: DbOption = None,
) -> None:
    """Put a challenger live, if it is better."""
    from tillwatch.store.audit import operator

    with _registry(model, db) as registry:
        print(registry.promote(version, operator(), force), SWITCHED)


@app.command()
def rollback(model: ModelArgument, db: DbOption = None) -> None:
    """Go back to the model that the live one replaced."""
    from tillwatch.store.audit import operator

    with _registry(model, db) as registry:
        print(registry.roll_back(operator()), SWITCHED)


def described(version: "Version") -> list[str]:
    found = version.comparison or {}
    lines = [*found.get("notes", [])]
    if found.get("gain"):
        lines.append("From {} to {}:".format(*found["period"]))
        lines.append(
            f"  {'':<12}{'Money saved':>13}{'Efficiency':>12}{'Reviewed':>10}{'Declined':>10}"
        )
        row = "{money_saved:>13,.0f}{economic_efficiency:>z12.0%}{reviewed:>10,}{declined:>10,}"
        lines += [f"  {side:<12}{row.format_map(found[side])}" for side in ("live", "challenger")]
    lines += filter(None, [found.get("verdict"), version.shadowing and version.shadowing["text"]])
    where = {"live": SWITCHED, "shadow": "is in shadow."}.get(
        version.state, "is kept, and not live."
    )
    return [*lines, f"{version.version} {where}"]


@contextmanager
def _registry(model: Path, db: str | None) -> Iterator["Registry"]:
    from tillwatch.retraining.registry import Registry

    with closing(existing_store(model, db)) as store:
        yield Registry(model, store)
