"""Revisions as loaded projects: the current one, and any that a ticket is still on."""

import threading
import time
from dataclasses import dataclass
from pathlib import Path

from paperway.core.errors import ConfigError, UsageError
from paperway.core.files import Files
from paperway.core.pipeline import Project
from paperway.formats.project import load_project
from paperway.journal import revisions
from paperway.journal.journal import Journal
from paperway.workers import logs

_KEPT = 16

# The whole process shares these, and a forked worker starts with its parent's.
_loaded: dict[str, Project] = {}


@dataclass(frozen=True)
class Revision:
    id: str
    project: Project


class Library:
    """With a folder, the current revision is whatever is on disk. Without, it is what was deployed."""

    def __init__(self, journal: Journal, folder: Path | None) -> None:
        self._journal, self._folder = journal, folder
        self._lock = threading.RLock()
        self._current: Revision | None = None
        self._checked = 0.0
        self._seen: object = None

    def get(self, revision: str) -> Revision:
        if project := _loaded.get(revision):
            return Revision(revision, project)
        with self._lock:
            return _keep(revision, _loaded.get(revision) or self._load(revision))

    def _load(self, revision: str) -> Project:
        return load_project(Files(contents=revisions.fetch(self._journal, revision)))

    def current(self, max_age: float = 0.0) -> Revision:
        """An answer up to `max_age` seconds old will do."""
        if self._current and time.monotonic() - self._checked < max_age:
            return self._current
        with self._lock:
            asked = time.monotonic()
            self._current = self._on_disk(self._folder) if self._folder else self._deployed()
            self._checked = asked
            return self._current

    def _deployed(self) -> Revision:
        _ = self._journal.installation
        if revision := revisions.current(self._journal):
            return self.get(revision)
        raise UsageError("no project is deployed on this cluster. Run `paperway deploy`.")

    def _on_disk(self, folder: Path) -> Revision:
        if self._current and self._seen == (seen := _signature(folder, self._current.project)):
            return self._current
        started = time.time_ns()
        try:
            project = load_project(Files(folder))
        except ConfigError as error:
            if self._current is None:
                raise
            # A server keeps running while someone is half-way through an edit. The broken files may
            # not be among those that the last good project read, so it keeps looking.
            if str(error) != self._seen:
                logs.get_logger().error(
                    "the project has errors; keeping the last good one", problems=str(error)
                )
            self._seen = str(error)
            return self._current
        revision = revisions.store(self._journal, project.files.contents)
        if revisions.current(self._journal) != revision:
            self._journal.database.transact(lambda connection: revisions.make_current(connection, revision))
        seen = _signature(folder, project)
        # A file that was saved while we were reading must be read again.
        self._seen = seen if all(changed < started - 20_000_000 for _, changed in seen) else None
        return _keep(revision, _loaded.get(revision, project))


def _keep(revision: str, project: Project) -> Revision:
    _loaded[revision] = project
    for old in list(_loaded)[:-_KEPT]:
        _loaded.pop(old, None)
    return Revision(revision, project)


def _signature(folder: Path, project: Project) -> list[tuple[Path, int]]:
    places = (project.files.locate(folder, path) for path in project.files.contents)
    paths = {it if isinstance(it, Path) else Path(str(it.root.filename)) for it in places}
    paths |= {path.parent for path in paths} | {folder, folder / "plugins"}
    return sorted((path, path.stat().st_ctime_ns) for path in paths if path.exists())
