"""A server process on a loopback port, which can be stopped, killed and started again."""

import os
import pwd
import random
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar, Self

import psutil

from devtools.watchdog import Watchdog

HOST = "127.0.0.1"
_START_SECONDS = 90


def free_port() -> int:
    """A port below the kernel's own range, so no client socket takes it while its server is down."""
    while True:
        port = random.SystemRandom().randrange(15000, 32000)
        with socket.socket() as probe, suppress(OSError):
            probe.bind((HOST, port))
            return port


class Server:
    """Keeps its port and its data until `close`. As a context manager, it starts and closes."""

    stop_signal: ClassVar[signal.Signals] = signal.SIGTERM
    abort_signal: ClassVar[str] = "KILL"
    refuses_root: ClassVar[bool] = False

    def __init__(self, parent: Path | None = None) -> None:
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix=f"paperway-{type(self).__name__.lower()}-", dir=parent))
        self.log = self.folder / "server.log"
        self._running: tuple[subprocess.Popen[bytes], Watchdog] | None = None
        self._launch: dict[str, Any] = {"cwd": self.folder}
        if self.refuses_root and os.geteuid() == 0:
            user = pwd.getpwnam("nobody")
            os.chown(self.folder, user.pw_uid, user.pw_gid)
            self._launch |= {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}

    @property
    def pid(self) -> int:
        assert self._running, "the server is not running"
        return self._running[0].pid

    def prepare(self) -> list[str]:
        """Make the data folder if this is the first start, and give the command line."""
        raise NotImplementedError

    def environment(self) -> dict[str, str]:
        return {"PATH": os.defpath, "HOME": str(self.folder), "LC_ALL": "C"}

    def answers(self) -> bool:
        raise NotImplementedError

    def start(self) -> Self:
        """Start the server, unless it runs, and wait until it answers."""
        if self._running:
            return self
        command = self.prepare()
        # Sessions of their own keep Ctrl-C from ending a server before its clients.
        with self.log.open("ab") as log:
            process = subprocess.Popen(
                command,
                env=self.environment(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **self._launch,
            )
        self._running = process, Watchdog(process.pid, self.folder, self.abort_signal)
        deadline = time.monotonic() + _START_SECONDS
        while not self.answers():
            if process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"{command[0]} did not start:\n{self.log.read_text()[-2000:]}")
            time.sleep(0.02)
        return self

    def stop(self) -> None:
        """Shut down cleanly."""
        if self._running:
            self._running[0].send_signal(self.stop_signal)
            with suppress(subprocess.TimeoutExpired):
                self._running[0].wait(15)
            self.kill()

    def kill(self) -> None:
        """`kill -9` the server and its children."""
        if not self._running:
            return
        (process, watchdog), self._running = self._running, None
        children = []
        if process.poll() is None:
            process.send_signal(signal.SIGSTOP)
            children = psutil.Process(process.pid).children(recursive=True)
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.kill()
        process.kill()
        watchdog.dismiss()
        process.wait()
        # Postgres does not start while a child of the last one holds its shared memory.
        for child in children:
            with suppress(psutil.NoSuchProcess):
                while child.is_running() and child.status() != psutil.STATUS_ZOMBIE:
                    time.sleep(0.01)

    def restart(self) -> None:
        self.stop()
        self.start()

    def close(self) -> None:
        """Stop, and remove the data."""
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def __enter__(self) -> Self:
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *error: object) -> None:
        self.close()
