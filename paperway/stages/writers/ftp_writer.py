"""Delivery to an FTP, FTPS or SFTP server."""

import posixpath
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Annotated

from pydantic import Field

from paperway.connectors.ftp.resource import FileServer, OnFileServer
from paperway.core import media_types
from paperway.core.context import Context
from paperway.core.document import Document
from paperway.core.errors import DocumentError, PassingFault
from paperway.core.stage import BulkStage
from paperway.core.templates import PathTemplate
from paperway.stages.writers.remote_files import RemoteFiles, path_of
from paperway.stages.writers.uploads import Upload, Uploads
from paperway.stages.writers.writer import WORTH_A_LOOK, Writer

_FED_NAME = PathTemplate("{{ file_name }}")

# A group shares one time-out, which must have room for a server that stays silent several times.
_GROUP, _TIME_FOR_A_GROUP = 32, 300.0


class FtpWriter(OnFileServer, Writer, BulkStage):
    """Write the document to an FTP, FTPS or SFTP server. The file gets its name only once it is whole."""

    ftp_folder: PathTemplate | None = None
    """The folder, from the user's home unless it starts with a slash. Missing folders are made."""

    ftp_filename: PathTemplate | None = None
    """The file's name. By default `file_name`, with a new ending if the document was converted."""

    temporary_prefix: Annotated[str, Field(pattern=r"^[\w.~-]+$")] = ".paperway-"
    """How the name of an unfinished upload starts. It ends in `.part`."""

    @property
    def threads(self) -> int:
        # Many servers allow a user very few sessions.
        return self.concurrency or 1

    @property
    def most_at_once(self) -> int:
        return _GROUP if self.timeout >= _TIME_FOR_A_GROUP and self.retries else 1

    def written_paths(self) -> Mapping[str, PathTemplate]:
        return {}

    @cached_property
    def _inline(self) -> FileServer:
        return self.spelled_out()

    def _server(self, context: Context) -> FileServer:
        return self.connection(context) if self.resource_name else self._inline

    def name(self, document: Document, context: Context) -> str:
        folder = self.ftp_folder.text(document, context) if self.ftp_folder else ""
        if not self.ftp_filename and document.attributes.get("file_name"):
            document = document.with_attributes({"file_name": media_types.file_name(document)})
        path = posixpath.normpath(
            posixpath.join(folder, (self.ftp_filename or _FED_NAME).text(document, context))
        )
        return self._server(context).address + (path if path.startswith("/") else f"/~/{path}")

    def process(self, document: Document, context: Context) -> Document:
        (result,) = self.process_all([document], [context])
        if isinstance(result, Exception):
            raise result
        return result

    def process_all(
        self, documents: Sequence[Document], contexts: Sequence[Context]
    ) -> Sequence[Document | Exception]:
        server, uploads = self._server(contexts[0]), Uploads(self.temporary_prefix)
        pairs, address = list(zip(documents, contexts, strict=True)), server.address
        last_start = time.monotonic() + self.timeout / 3
        # Other workers may want a name that repeats, and would delete all that waited for it.
        if len({context.output for context in contexts}) == len(pairs) > 1:
            # A fault here recurs below, for the document that it belongs to.
            with suppress(Exception), server.session() as session:
                small = [
                    Upload(path_of(context.output, address), self.content(document), context.idempotency_key)
                    for document, context in pairs
                    if context.output and document.size <= WORTH_A_LOOK
                ]
                uploads.send_ahead(session, small)
        results: list[Document | Exception] = []

        def goes_on() -> bool:
            return len(results) < len(pairs) and (not results or time.monotonic() < last_start)

        while goes_on():
            try:
                with server.session() as session:
                    while goes_on():
                        document, context = pairs[len(results)]
                        files = RemoteFiles(session, address, uploads, context.idempotency_key)
                        self.deliver(files, document, context)
                        results.append(document)
            except Exception as fault:
                results.append(fault)
        if uploads.untidy:
            with suppress(DocumentError), server.session() as session:
                uploads.tidy(session)
        late = f"{address} is slow or silent: the files before this one used up the time"
        return results + [PassingFault(late) for _ in pairs[len(results) :]]
