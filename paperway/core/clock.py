"""A stage's time-out counts its own time, and not what it spends waiting for our journal or store."""

import threading
import time
from collections.abc import Iterator, MutableSequence
from contextlib import contextmanager

_thread = threading.local()


def watch(deadline: MutableSequence[float]) -> None:
    """Name the calling thread's deadline: its first item is when the running stage times out, or 0."""
    _thread.deadline = deadline


def _deadline() -> MutableSequence[float]:
    return getattr(_thread, "deadline", None) or [0.0]


def restart(timeout: float) -> None:
    """For a bulk stage that takes its documents in turn: the next one gets a whole time-out."""
    if (deadline := _deadline())[0]:
        deadline[0] = time.time() + timeout


@contextmanager
def stopped() -> Iterator[None]:
    deadline = _deadline()
    due, started, deadline[0] = deadline[0], time.time(), 0.0
    try:
        yield
    finally:
        deadline[0] = due and due + time.time() - started
