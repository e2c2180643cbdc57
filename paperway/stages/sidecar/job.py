"""The near side: processes that start on first use, and then serve every thread and stage in turn."""

import atexit
import hashlib
import os
import select
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, Any, cast

import msgspec
import psutil

from paperway.core import limits
from paperway.core.errors import DocumentError, PassingFault
from paperway.stages.sidecar import frames

MEMORY = 3 * 1024 * limits.MIB

# Starting and compiling, which a document's own time limit does not count.
_PREPARING = 120.0

# A process that has prepared this many jobs is replaced when another is needed, so that old revisions do
# not pile up in it.
_JOBS = 500

# glibc keeps this much for the next document. Memory that is handed back each time costs a page fault for
# every 4 KiB when it is used again.
_KEPT = str(32 * limits.MIB)
_ENVIRONMENT = {"LANG": "C.UTF-8", "MALLOC_MMAP_THRESHOLD_": _KEPT, "MALLOC_TRIM_THRESHOLD_": _KEPT}
_VARIABLES = ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH", "JAVA_HOME", "TMPDIR", "TZ")


class Job:
    """Something that `module` prepares once from `setup`, and that is then called. Threads may share it."""

    def __init__(self, title: str, module: str, setup: Sequence[Any] = (), memory: int = MEMORY) -> None:
        self._title, self._setup, self._kind = title, setup, (module, memory)
        self._key = hashlib.sha256(msgspec.msgpack.encode(setup)).hexdigest()

    def check(self) -> None:
        """Prepare it now, for a model's validator: a fault is a ValueError."""
        try:
            self.call(None, _PREPARING)
        except DocumentError as error:
            raise ValueError(str(error)) from None

    def call(self, arguments: Sequence[Any] | None, seconds: float) -> Any:
        process = _take(self._kind, self._key)
        try:
            fault, result = None, None
            if self._key not in process.prepared:
                fault, result = process.ask(self._title, (self._key, self._setup, None), _PREPARING)
            if not fault:
                process.prepared.add(self._key)
                fault, result = process.ask(self._title, (self._key, None, arguments), seconds)
        except BaseException:
            process.end()
            raise
        _idle[self._kind].append(process)
        if fault:
            raise DocumentError(str(result), kind=fault)
        return result


def within(timeout: float) -> float:
    """The time for a call in a stage. It fails a little before the supervisor would end the whole worker."""
    return timeout * 0.9


class _Process:
    def __init__(self, module: str, memory: int) -> None:
        self.prepared: set[str] = set()
        self._memory = memory
        self.popen = subprocess.Popen(
            [sys.executable, "-P", "-m", "paperway.stages.sidecar", module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            pipesize=256 * limits.KIB,
            cwd="/",
            env=_ENVIRONMENT | {name: os.environ[name] for name in _VARIABLES if name in os.environ},
            # Ctrl-C is for the worker, which first finishes its documents.
            start_new_session=True,
        )
        self.requests, self.answers = cast(IO[bytes], self.popen.stdin), cast(IO[bytes], self.popen.stdout)
        self._answered = select.poll()
        self._answered.register(self.answers, select.POLLIN)

    def ask(self, title: str, request: tuple[Any, ...], seconds: float) -> Any:
        deadline = time.monotonic() + seconds
        try:
            frames.send(self.requests, (*request, seconds))
            while not self._answered.poll(50):
                if time.monotonic() > deadline:
                    raise DocumentError(f"{title} ran past its time limit of {seconds:g}s", kind="limit")
                if psutil.Process(self.popen.pid).memory_info().rss > self._memory:
                    raise DocumentError(
                        f"{title} ran past its memory limit of {self._memory // limits.MIB:,} MiB",
                        kind="limit",
                    )
            return frames.receive(self.answers)
        except (EOFError, BrokenPipeError, psutil.Error):
            status = self.popen.wait()
        if status in (-9, -15, -14):
            raise PassingFault(f"{title} was ended from outside, by signal {-status}")
        raise DocumentError(f"{title} crashed, with status {status}. Is the input nested very deeply?")

    def end(self) -> None:
        self.popen.kill()
        self.popen.wait()
        self.let_go()

    def let_go(self) -> None:
        for pipe in (self.requests, self.answers):
            with suppress(OSError):
                pipe.close()


_idle: defaultdict[tuple[str, int], list[_Process]] = defaultdict(list)


def _take(kind: tuple[str, int], key: str) -> _Process:
    while True:
        try:
            process = _idle[kind].pop()
        except IndexError:
            return _Process(*kind)
        if (key in process.prepared or len(process.prepared) < _JOBS) and process.popen.poll() is None:
            return process
        process.end()


@atexit.register
def _end_all() -> None:
    for processes in _idle.values():
        while processes:
            processes.pop().end()


def _forget() -> None:
    """A forked worker starts its own, and leaves its parent's alone."""
    for processes in _idle.values():
        while processes:
            process = processes.pop()
            process.popen.returncode = 0
            process.let_go()


os.register_at_fork(after_in_child=_forget)
