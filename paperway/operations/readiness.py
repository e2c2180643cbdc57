"""Waiting for a cluster's services, which start in no fixed order."""

import time
from collections.abc import Callable
from typing import TypeVar

from paperway.core.errors import Outage, UsageError
from paperway.journal.journal import Journal
from paperway.workers import logs

T = TypeVar("T")

_PAUSE = 0.5


def patiently(attempt: Callable[[], T], seconds: float, *passing: type[BaseException]) -> T:
    """Try until `attempt` raises none of the `passing` errors. When time is up, the last one is raised."""
    deadline, told = time.monotonic() + seconds, None
    while True:
        try:
            return attempt()
        except passing as error:
            if time.monotonic() >= deadline:
                raise
            if str(error) != told:
                logs.get_logger().info("waiting", reason=(told := str(error)))
        time.sleep(_PAUSE)


def wait_until_ready(journal: Journal, seconds: float) -> None:
    def attempt() -> None:
        _ = journal.installation
        journal.bodies.store.ping()

    patiently(attempt, seconds, Outage, UsageError)
