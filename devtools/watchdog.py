"""Ends what this process started, however this process ends."""

import subprocess
from pathlib import Path
from typing import Self

# The pipe closes when the owner dies. $1 is a signal, $2 a process or a negated group, and $3 a folder.
_SCRIPT = 'read _; [ "$2" ] && kill -"$1" "$2" && kill -CONT "$2"; sleep 1; rm -rf "$3"'


class Watchdog:
    """Unless dismissed first, it signals `pid` and removes `folder`. A negative `pid` names a group."""

    def __init__(self, pid: int | None = None, folder: Path | None = None, signal: str = "KILL") -> None:
        self._process = subprocess.Popen(
            ["sh", "-c", _SCRIPT, "watchdog", signal, str(pid or ""), str(folder or "")],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def dismiss(self) -> None:
        self._process.kill()
        self._process.communicate()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.dismiss()
