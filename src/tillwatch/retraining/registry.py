"""Model versions. The folder holds the live model, and keeps the others under `versions`."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from sqlalchemy import Connection

from tillwatch.errors import InputError
from tillwatch.ingest.log import quoted
from tillwatch.live.changes import Changes
from tillwatch.live.messages import NotFoundError
from tillwatch.model import Model
from tillwatch.model.folder import MANIFEST, read_manifest
from tillwatch.report.saving import save_with_report
from tillwatch.store import audit, settings, versions
from tillwatch.store.clock import now
from tillwatch.store.database import Database
from tillwatch.store.versions import CHALLENGER, LIVE, RETIRED, SHADOW, Version

SWITCH = "switch"  # the setting that tells running servers to load the folder anew
KEPT, SECONDS_TO_WAIT = 10, 60


class Registry:
    def __init__(self, folder: Path, database: Database) -> None:
        self.folder, self.database, self._shelf = folder, database, folder / "versions"

    def listed(self) -> list[Version]:
        """Newest first. The folder says which is live, even if `train` wrote it."""
        with self.database.exclusive() as connection:
            self._settle(connection)
            return versions.listed(connection, None)

    def load(self, version: str) -> Model:
        return Model.load(self._shelf / version)

    def challenger(self, version: str | None = None) -> Version:
        """By its version or the start of that; or else the one in shadow, or the newest."""
        known = self.listed()
        if version is None:
            found = [one for state in (SHADOW, CHALLENGER) for one in known if one.state == state]
            if not found:
                raise NotFoundError("there is no challenger. `tillwatch retrain` trains one.")
            return found[0]
        found = [one for one in known if one.version.startswith(version.strip().lower())]
        if len(found) != 1:
            raise NotFoundError(
                f"{'several versions start' if found else 'no version starts'} with "
                f"{quoted(version)}. `tillwatch models list` shows them."
            )
        if found[0].state == LIVE:
            raise InputError(f"{found[0].version} is the live model already.")
        return found[0]

    def add(self, model: Model, comparison: dict[str, Any], who: str) -> Version:
        with self._changing():
            if model.version == read_manifest(self.folder)["version"]:
                raise InputError("the challenger is the same as the live model.")
            save_with_report(model, self._shelf / model.version)
            with self.database.exclusive() as connection:
                self._settle(connection)
                known = {one.version: one for one in versions.listed(connection, None)}
                added = known.get(model.version, Version(model.version, CHALLENGER, 0))
                added = added._replace(created=now(), comparison=comparison)
                versions.save(connection, added)
                audit.record(connection, who, "trained model", model.version, comparison["verdict"])
                old = self._prune(connection)
            for version in old:
                shutil.rmtree(self._shelf / version, ignore_errors=True)
        return added

    def note(self, version: str, comparison: dict[str, Any], shadowing: dict[str, Any]) -> Version:
        with self.database.exclusive() as connection:
            found = next(one for one in versions.listed(connection, None) if one.version == version)
            if found.state != LIVE:
                found = found._replace(comparison=comparison, shadowing=shadowing)
                versions.save(connection, found)
        return found

    def shadow(self, version: str | None, who: str) -> Version | None:
        """Follow this version in place of any other, or none."""
        with self._changing():
            chosen = self.challenger(version)._replace(state=SHADOW) if version else None
            with self.database.exclusive() as connection:
                if before := versions.in_state(connection, SHADOW):
                    versions.save(connection, before._replace(state=CHALLENGER))
                if chosen:
                    versions.save(connection, chosen)
                    audit.record(connection, who, "put model in shadow", chosen.version)
                elif before:
                    audit.record(connection, who, "took model out of shadow", before.version)
        return chosen

    def promote(self, version: str | None, who: str, force: bool = False) -> str:
        with self._changing():
            chosen, live = self.challenger(version), read_manifest(self.folder)["version"]
            found = chosen.comparison or {}
            if not force and found.get("against") != live:
                raise InputError(
                    f"{chosen.version} has not been compared with the live model. Run "
                    "`tillwatch models compare`, or retrain."
                )
            if not force and not found["is_better"]:
                raise InputError(f"{chosen.version} was not promoted. {found['verdict']}")
            action = "promoted model by force" if force else "promoted model"
            self._switch(chosen._replace(replaced=live), who, action)
        return chosen.version

    def roll_back(self, who: str) -> str:
        """To the version that the live one replaced. Again, to the one before that."""
        with self._changing():
            known = {one.version: one for one in self.listed()}
            live = next(one for one in known.values() if one.state == LIVE)
            if live.replaced not in known:
                raise InputError(f"{live.version} replaced no model that is still kept.")
            self._switch(known[live.replaced], who, "rolled back to model")
        return live.replaced

    def retraining(self) -> AbstractContextManager[None]:
        return self._locked("retraining", 0, "another retraining of this model is under way.")

    def _switch(self, chosen: Version, who: str, action: str) -> None:
        """The folder changes first. If the store then fails, `_settle` catches up with it."""
        model, live = self.load(chosen.version), Model.load(self.folder)
        with self.database.transaction() as connection:
            Changes.read(connection).moved(live, model).applied(model)  # Either may refuse it.
        save_with_report(live, self._shelf / live.version)
        save_with_report(model, self.folder)
        with self.database.exclusive() as connection:
            self._make_live(connection, chosen)
            settings.write(connection, SWITCH, [chosen.version, secrets.token_hex(4)])
            audit.record(connection, who, action, chosen.version, f"in place of {live.version}")

    def _settle(self, connection: Connection) -> None:
        version = read_manifest(self.folder)["version"]
        known = {one.version: one for one in versions.listed(connection, None)}
        own = known.get(version, Version(version, CHALLENGER, now()))
        if own.state != LIVE:
            before = next((one for one in known.values() if one.state == LIVE), None)
            replaced = before and before.version
            if before and not (self._shelf / before.version / MANIFEST).exists():
                versions.remove(connection, before.version)  # `train` wrote over its only copy.
                replaced = before.replaced
            self._make_live(
                connection, own._replace(replaced=replaced if replaced != version else None)
            )

    def _make_live(self, connection: Connection, chosen: Version) -> None:
        if before := versions.in_state(connection, LIVE):
            versions.save(connection, before._replace(state=RETIRED))
        versions.save(connection, chosen._replace(state=LIVE))

    def _prune(self, connection: Connection) -> list[str]:
        """Forget all but the newest, unless they are in use or one rollback away."""
        known = versions.listed(connection, None)
        needed = {one.replaced for one in known if one.state == LIVE}
        idle = [one.version for one in known[KEPT:] if one.state in (CHALLENGER, RETIRED)]
        old = [version for version in idle if version not in needed]
        for version in old:
            versions.remove(connection, version)
        return old

    def _changing(self) -> AbstractContextManager[None]:
        return self._locked("changing", SECONDS_TO_WAIT, "another process is changing the model.")

    @contextmanager
    def _locked(self, name: str, seconds: float, busy: str) -> Iterator[None]:
        read_manifest(self.folder)  # Nothing is written to a folder that is no model.
        lock = FileLock(self._shelf / f".{name}", seconds)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(busy) from None
        except OSError as error:
            raise InputError(f"cannot write in {self._shelf}: {error.strerror}.") from None
        try:
            yield
        finally:
            lock.release()
