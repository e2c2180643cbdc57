"""A real FTP server in this process, whose habits a test sets."""

import os
import threading

from pyftpdlib import authorizers, filesystems, handlers, ioloop, servers

from paperway.connectors import pool
from paperway.core.document import Document
from paperway.stages.writers.ftp_writer import FtpWriter
from tests.delivery.tickets import context_for

SILENCE = "silence"


class _Files(filesystems.AbstractedFS):
    def chdir(self, path):
        # The library's own would change this process's working directory.
        os.listdir(path)
        self.cwd = self.fs2ftp(path)


class _Handler(handlers.FTPHandler):
    abstracted_fs = _Files

    def pre_process_command(self, line, verb, argument):
        partner = self.server.partner
        partner.heard.append(verb)
        if (reply := partner.habit(verb, partner.root / argument.lstrip("/"), self.username)) is None:
            super().pre_process_command(line, verb, argument)
        elif reply != SILENCE:
            if self.data_channel:
                self.data_channel.close()
            self.respond(reply)


class Partner:
    """`habit` hears each command's verb, path and user. It may give a reply, or SILENCE, in its place."""

    def __init__(self, root):
        self.root, self.heard, self.habit = root, [], lambda verb, path, user: None
        (root / "out").mkdir(parents=True)
        users = authorizers.DummyAuthorizer()
        for name in ("ann", "bob"):
            users.add_user(name, "right", str(root), perm="elradfmw")
        handler = type("Handler", (_Handler,), {"authorizer": users})
        self._server = servers.FTPServer(("127.0.0.1", 0), handler, ioloop.IOLoop())
        self._server.partner, self._ended = self, threading.Event()
        self.writer = {
            "ftpHost": f"127.0.0.1:{self._server.address[1]}",
            "ftpUsername": "ann",
            "ftpPassword": "right",
            "ftpFolder": "out",
        }
        self._thread = threading.Thread(target=self._serve)
        self._thread.start()

    def _serve(self):
        while not self._ended.is_set():
            self._server.ioloop.loop(0.01, blocking=False)
        self._server.close_all()

    def close(self):
        pool.close_idle()
        self._ended.set()
        self._thread.join()

    def write(self, files, **options):
        """Runs the writer on a group, and gives each file's outcome: done, or its fault's kind."""
        stage = FtpWriter(**self.writer | options)
        documents = [Document(data, attributes={"file_name": name}) for name, data in files.items()]
        return outcomes_of(stage, [context_for(it, ticket) for ticket, it in enumerate(documents, 1)])

    def files(self):
        top = self.root / "out"
        return {str(it.relative_to(top)): it.read_bytes() for it in top.rglob("*") if it.is_file()}


def outcomes_of(stage, contexts):
    documents = [it.current.document for it in contexts]
    for document, context in zip(documents, contexts, strict=True):
        context.current.output = (stage.output(document, context) or [None])[0]
    return ["done" if isinstance(it, Document) else it.kind for it in stage.process_all(documents, contexts)]
