"""The processes that a contender runs in, and what they use."""

import importlib
import multiprocessing
import os
import re
import signal
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.pool import Pool
from multiprocessing.synchronize import Barrier
from pathlib import Path

import psutil

from devtools.watchdog import Watchdog

CORES = len(os.sched_getaffinity(0))
_CHECKOUT = Path(__file__).resolve().parents[1]


def family(pids: Iterable[int]) -> list[psutil.Process]:
    return [it for top in map(psutil.Process, pids) for it in (top, *top.children(recursive=True))]


def cpu_seconds(pids: Iterable[int]) -> float:
    total = 0.0
    for process in family(pids):
        with suppress(psutil.NoSuchProcess):
            used = process.cpu_times()
            total += used.user + used.system + used.children_user + used.children_system
    return total


def peak_memory(pids: Iterable[int]) -> int:
    """The most bytes that any of these processes, or of their children, has ever held."""
    statuses = "".join(Path(f"/proc/{it.pid}/status").read_text() for it in family(pids))
    return max(int(size) for size in re.findall(r"VmHWM:\s*(\d+) kB", statuses)) * 1024


def forget_peak_memory(pids: Iterable[int]) -> None:
    for process in family(pids):
        with suppress(FileNotFoundError, ProcessLookupError):
            Path(f"/proc/{process.pid}/clear_refs").write_text("5")


@contextmanager
def pool(
    module: str, size: int = CORES, prepare: Callable[[], object] | None = None
) -> Iterator[tuple[Pool, list[int]]]:
    """Fresh processes that have imported `module` and called `prepare`, and their ids."""
    context = multiprocessing.get_context("spawn")
    ready, earlier = context.Barrier(size + 1), set(context.active_children())
    with context.Pool(size, _prepare, (module, prepare, ready)) as started, ExitStack() as stack:
        pids = [it.pid for it in context.active_children() if it.pid and it not in earlier]
        for pid in pids:
            stack.enter_context(Watchdog(pid))
        ready.wait(120)
        yield started, pids


def _prepare(module: str, prepare: Callable[[], object] | None, ready: Barrier) -> None:
    # A signal to the whole group would end it with the pool's lock held, and the pool could never close.
    os.setpgrp()
    importlib.import_module(module)
    if prepare:
        prepare()
    ready.wait()


class Program:
    """`python -m ...` in the background, with its output in a log. It ends with the block, or with us."""

    def __init__(self, arguments: Sequence[str], folder: Path, env: Mapping[str, str]) -> None:
        self._log = folder / f".{'-'.join(arguments[:2])}.log"
        with self._log.open("ab") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-m", *arguments],
                cwd=folder,
                env={**os.environ, "PYTHONPATH": str(_CHECKOUT), **env},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.pid = self._process.pid
        self._watchdog: Watchdog | None = Watchdog(-self.pid)

    def alive(self) -> bool:
        """True, or an error that quotes the log."""
        if self._process.poll() is not None:
            raise RuntimeError(f"{self._process.args!r} ended:\n{self._log.read_text()[-3000:]}")
        return True

    def finish(self) -> None:
        """Wait for it to end by itself. If it fails, the error quotes the log."""
        if self._process.wait():
            self.alive()

    def __enter__(self) -> "Program":
        return self

    def __exit__(self, *_: object) -> None:
        # Its data is thrown away, so a clean stop would only cost time.
        self.kill()

    def kill(self) -> None:
        if self._watchdog:
            # Its children may be there even if it has ended itself.
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
            self._watchdog.dismiss()
            self._watchdog = None
            self._process.wait()
