"""Keeps one scanner running for each feeder of the current revision."""

import threading
import time
from pathlib import Path
from typing import Self

from paperway.core.errors import Outage
from paperway.core.pipeline import Project
from paperway.core.settings import Settings
from paperway.feeders.catalog import load_feeders
from paperway.feeders.intake import Intake
from paperway.feeders.scanner import Scanner
from paperway.workers import logs

FOLLOW_EVERY = 0.5

log = logs.get_logger()


class Roster:
    """A context manager. A feeder that a new revision leaves as it was keeps its scanner."""

    def __init__(self, intake: Intake, settings: Settings, folder: Path) -> None:
        self._intake, self._settings, self._folder = intake, settings, folder
        self.scanners: dict[str, Scanner] = {}
        self.chosen: Project | None = None
        """The project whose feeders run instead of the current revision's, for `scanner -s`."""
        self._set_ups: dict[str, object] = {}
        self._retired: list[Scanner] = []
        self._revision: object = None
        self._fault: str | None = None
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._follow, name="roster", daemon=True)

    def __enter__(self) -> Self:
        if self._settings.embedded:
            # Whoever starts it can see and fix a broken project. A cluster's feeder waits for a deploy.
            self._update()
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        deadline = time.monotonic() + self._settings.grace
        self._stop.set()
        self._thread.join(self._settings.grace)
        scanners = [*self.scanners.values(), *self._retired]
        for scanner in scanners:
            scanner.stop()
        for scanner in scanners:
            scanner.join(max(0.0, deadline - time.monotonic()))

    def _follow(self) -> None:
        while not self._stop.is_set():
            try:
                self._update()
                self._fault = None
            except (Exception, Outage) as error:
                if str(error) != self._fault:
                    log.warning("cannot load the feeders", error=str(error))
                self._fault = str(error)
            self._stop.wait(FOLLOW_EVERY)

    def _update(self) -> None:
        revision = self._intake.revision()
        if revision.id == self._revision:
            return
        project = self.chosen or revision.project
        resources = project.resources
        feeders = {name: it for name, it in load_feeders(project).items() if not it.ignored}
        set_ups: dict[str, object] = {
            name: (feeder, [resources[used] for used in feeder.resources()])
            for name, feeder in feeders.items()
        }
        for name in [name for name in self.scanners if set_ups.get(name) != self._set_ups[name]]:
            self._retired.append(self.scanners.pop(name))
            self._retired[-1].stop()
        self._retired = [scanner for scanner in self._retired if not scanner.join(FOLLOW_EVERY)]
        self._set_ups = set_ups
        for name, feeder in feeders.items():
            if name not in self.scanners:
                source = feeder.source(self._folder, resources)
                self.scanners[name] = Scanner(name, feeder, source, self._intake, self._settings.lease)
                self.scanners[name].start()
        if not self.chosen:
            self._intake.forget_other_sources(feeders)
        self._revision = revision.id
