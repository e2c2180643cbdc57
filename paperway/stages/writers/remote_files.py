"""Writing to a file server so that a name holds a whole file or none, and has one writer."""

from collections.abc import Callable

from paperway.connectors.ftp.session import Refused, Session
from paperway.core.body import Body, digest_stream
from paperway.core.errors import PassingFault
from paperway.stages.writers.uploads import Upload, Uploads
from paperway.stages.writers.writer import WORTH_A_LOOK


def path_of(name: str, address: str) -> str:
    return name.removeprefix(address).removeprefix("/~/")


class RemoteFiles:
    """A server's files, as one document's Destination. `attempt` is the same each time it is tried."""

    def __init__(self, session: Session, address: str, uploads: Uploads, attempt: str) -> None:
        self._session, self._address, self._uploads, self._attempt = session, address, uploads, attempt

    def create(self, name: str, body: Body) -> bool:
        session, path = self._session, path_of(name, self._address)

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

        upload = Upload(path, body, self._attempt)
        if body.size > WORTH_A_LOOK and session.entry(path):
            self._uploads.forgo(session, upload)
            return False
        return self._deliver(upload, publish)

    def replace(self, name: str, body: Body) -> None:
        path = path_of(name, self._address)

        def publish(staged: str) -> bool:
            self._session.replace(staged, path)
            return True

        self._deliver(Upload(path, body, self._attempt), publish)

    def digest(self, name: str) -> bytes | None:
        if not (entry := self._session.entry(path := path_of(name, self._address))):
            return None
        if entry.kind != "file":
            raise Refused(f"cannot write {name}: it is a folder or a link")
        with self._session.read(path, entry.size) as stream:
            return digest_stream(stream)

    def _deliver(self, upload: Upload, publish: Callable[[str], bool]) -> bool:
        session, uploads = self._session, self._uploads
        staged = uploads.send(session, upload)
        uploads.evict(session, upload.path)
        try:
            if published := publish(staged):
                uploads.published(upload)
        except Refused as refusal:
            if not session.entry(staged):
                raise PassingFault(f"someone else may be writing {upload.path}: {refusal}") from None
            raise
        return published
