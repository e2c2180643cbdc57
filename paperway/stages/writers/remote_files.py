"""Writing to a file server so that a name holds a whole file or none, and has one writer."""

import hashlib
import posixpath
import time
from collections.abc import Callable
from contextlib import suppress

from paperway.connectors.ftp.session import Refused, Session
from paperway.core.body import Body, digest_stream
from paperway.core.errors import PassingFault
from paperway.stages.writers.writer import WORTH_A_LOOK

# How long the maker of a staging folder gets to start its upload, before the folder counts as abandoned.
GRACE = 1.0

_TRIES_IN_A_ROOM = 5


class RemoteFiles:
    """A server's files, as one document's Destination. `attempt` is the same each time it is tried."""

    def __init__(self, session: Session, address: str, prefix: str, attempt: str) -> None:
        self._session, self._address, self._prefix, self._attempt = session, address, prefix, attempt

    def _path(self, name: str) -> str:
        return name.removeprefix(self._address).removeprefix("/~/")

    def create(self, name: str, body: Body) -> bool:
        session, path = self._session, self._path(name)

        def publish(staged: str) -> bool:
            if session.entry(path):
                return False
            try:
                session.rename(staged, path)
            except Refused:
                if not session.entry(path):
                    raise
                return False
            return True

        if body.size > WORTH_A_LOOK and session.entry(path):
            # An attempt that was killed may have left something.
            self._tidy(path, self._temporary(path, body))
            return False
        return self._upload(path, body, publish)

    def replace(self, name: str, body: Body) -> None:
        def publish(staged: str) -> bool:
            self._session.replace(staged, self._path(name))
            return True

        self._upload(self._path(name), body, publish)

    def digest(self, name: str) -> bytes | None:
        if not (entry := self._session.entry(path := self._path(name))):
            return None
        if entry.kind != "file":
            raise Refused(f"cannot write {name}: it is a folder or a link")
        with self._session.read(path, entry.size) as stream:
            return digest_stream(stream)

    def _hidden(self, path: str, *facts: object) -> str:
        mark = hashlib.sha256(ascii((posixpath.basename(path), facts)).encode()).hexdigest()[:24]
        return posixpath.join(posixpath.dirname(path), f"{self._prefix}{mark}.part")

    def _temporary(self, path: str, body: Body) -> str:
        return self._hidden(path, self._attempt, body.digest())

    def _upload(self, path: str, body: Body, publish: Callable[[str], bool]) -> bool:
        """FTP's rename overwrites, so all who want a name upload into one folder, named after it.

        Whoever finds that folder there deletes the others' uploads before looking at the name. So of two
        writers, either the one has nothing left to rename, or the other sees its file.
        """
        session, staged, room = self._session, self._temporary(path, body), self._hidden(path)
        beside, first = staged, True
        if session.renames_over:
            first = self._make(room)
            if first or self._occupants(room) is not None:
                # A name of its own, so that an attempt that was frozen cannot publish another's half.
                staged = f"{room}/{time.time_ns():x}{posixpath.basename(staged)}"
        try:
            self._stage(path, staged, room if staged != beside else None, body)
            if not first and staged != beside and not self._evict(room, staged):
                time.sleep(GRACE)
                self._evict(room, staged)
            try:
                published = publish(staged)
            except Refused:
                if staged != beside and posixpath.basename(staged) not in (self._occupants(room) or ()):
                    raise PassingFault(f"{path} is being written by someone else") from None
                raise
        except Refused:
            if not session.spoiled:
                self._withdraw(staged, room if staged != beside else None)
            raise
        self._withdraw(None if published else staged, room if staged != beside else None)
        return published

    def _stage(self, path: str, staged: str, room: str | None, body: Body) -> None:
        """Other writers remove the room and make it again, so that it is there now proves little."""
        session = self._session
        for tries_left in reversed(range(_TRIES_IN_A_ROOM if room else 2)):
            try:
                session.write(staged, body)
                return
            except Refused:
                if session.spoiled:
                    raise
                if room and self._occupants(room) is None:
                    raise PassingFault(f"{path} is being written by someone else") from None
                if not tries_left:
                    raise
                session.make_folders(posixpath.dirname(path))

    def _make(self, room: str) -> bool:
        with suppress(Refused):
            self._session.make_folder(room)
            return True
        self._session.make_folders(posixpath.dirname(room))
        with suppress(Refused):
            self._session.make_folder(room)
            return True
        return False

    def _occupants(self, room: str) -> list[str] | None:
        try:
            return list(self._session.entries(room))
        except Refused:
            return None

    def _evict(self, room: str, own: str | None) -> bool:
        """Whether there were others."""
        others = [path for name in self._occupants(room) or () if (path := f"{room}/{name}") != own]
        for path in others:
            self._withdraw(path, None)
        return bool(others)

    def _tidy(self, path: str, beside: str) -> None:
        if self._session.renames_over:
            self._evict(self._hidden(path), None)
        self._withdraw(beside, self._hidden(path) if self._session.renames_over else None)

    def _withdraw(self, file: str | None, folder: str | None) -> None:
        for remove, path in ((self._session.remove, file), (self._session.remove_folder, folder)):
            with suppress(Refused):
                if path:
                    remove(path)
