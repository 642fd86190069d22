"""What a user gives to be read."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from tillwatch.ingest.log import Log
from tillwatch.ingest.sources import Sources, files
from tillwatch.output import AnyPath, check_apart, check_target


@dataclass(frozen=True)
class Given:
    """Events, what is read beside them, and where unreadable rows go."""

    events: Sources
    labels: Sources = ()
    label: str | None = None
    joins: Sources = ()
    rejects: AnyPath | None = None

    @property
    def has_joins(self) -> bool:
        joins = self.joins
        return len(joins) > 0 if isinstance(joins, list | tuple) else joins is not None

    def files(self) -> list[Path]:
        return files([self.events, self.labels, self.joins])

    def check_output(self, out: AnyPath, extensions: Collection[str] | None = None) -> None:
        """Refuse, before any long work, an output that would replace one of these files."""
        check_target(out, self.files(), extensions)
        check_apart(out, self.rejects)

    def new_log(self) -> Log:
        if self.rejects is None:
            return Log()
        check_target(self.rejects, self.files())
        return Log(Path(self.rejects))
