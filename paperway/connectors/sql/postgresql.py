"""Postgres, through psycopg's pipeline mode."""

import re
import ssl
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from itertools import groupby
from typing import Any

import psycopg
from psycopg.abc import AdaptContext, Buffer
from psycopg.adapt import Loader
from psycopg.types.string import TextLoader

from paperway.connectors.sql.session import CONNECT_SECONDS, Mode, Row, Session
from paperway.core.templates.sql import Statement

# Lost connections, deadlocks, exhausted resources, locks, time-outs, shutdowns and I/O errors.
_PASSING = ("08", "40", "53", "55P03", "55006", "57", "58")
_PROTOCOL_VIOLATION, _UNKNOWN_TYPE = "08P01", "42P18"
# libpq gives no code for a refused connection, only words.
_REFUSED = re.compile(
    "authentication failed|no password|does not exist|pg_hba|certificate|support SSL|invalid "
)


class _TimeLoader(Loader):
    """What Python has no date or time for, such as `infinity`, stays text. An error would end the query."""

    def __init__(self, oid: int, context: AdaptContext | None = None) -> None:
        super().__init__(oid, context)
        usual = psycopg.adapters.get_loader(oid, self.format)
        assert usual
        self._load = usual(oid, context).load

    def load(self, data: Buffer) -> Any:
        try:
            return self._load(data)
        except psycopg.DataError:
            return bytes(data).decode()


class Driver(Session):
    errors = (psycopg.Error,)
    beginnings = {
        "read": ["BEGIN READ ONLY"],
        "write": ["BEGIN"],
        "snapshot": ["BEGIN ISOLATION LEVEL REPEATABLE READ"],
    }

    def connect(self) -> Any:
        url = self.target.url
        options: dict[str, Any] = {"connect_timeout": CONNECT_SECONDS, "application_name": "paperway"}
        options |= {"keepalives_idle": 30, "keepalives_interval": 10, "tcp_user_timeout": 60_000}
        options |= url.translate_connect_args(username="user", database="dbname") | dict(url.query)
        if self.target.tls:
            options["sslmode"] = "verify-full"
        if options.get("sslmode") == "verify-full":
            # The binary wheel's own OpenSSL does not know where this system keeps its authorities.
            usual = options.get("sslrootcert") or ssl.get_default_verify_paths().cafile or "system"
            options["sslrootcert"] = self.target.ca_file or usual
        options["client_encoding"] = "utf8"
        connection = psycopg.connect(autocommit=True, cursor_factory=psycopg.RawCursor, **options)
        for name in ("json", "jsonb", "interval"):
            # Python's types would round long numbers, and turn months into days.
            connection.adapters.register_loader(name, TextLoader)
        for name in ("date", "time", "timetz", "timestamp", "timestamptz"):
            connection.adapters.register_loader(name, _TimeLoader)
        return connection

    def explain(self, error: Exception) -> tuple[str, bool]:
        assert isinstance(error, psycopg.Error)
        if not (code := error.sqlstate):
            return str(error), isinstance(error, psycopg.OperationalError) and not _REFUSED.search(str(error))
        hint = "Give the value a type, as in CAST(... AS text)" if code == _UNKNOWN_TYPE else None
        parts = error.diag.message_primary, error.diag.message_detail, hint
        # A changed table spoils the statements that this connection has prepared.
        passing = (code.startswith(_PASSING) and code != _PROTOCOL_VIOLATION) or "cached plan" in str(error)
        return ". ".join(it.rstrip(".") for it in parts if it), passing

    def command(self, text: str) -> None:
        self.connection.execute(text, prepare=False)

    def begin(self, mode: Mode) -> None:
        limit = f"SET LOCAL statement_timeout = {self.target.timeout * 1000:.0f}"
        self.command(f"{self.beginnings[mode][0]}; {limit}")

    def send(self, statements: Sequence[Statement]) -> int:
        if len(statements) == 1:
            return max(0, int(self.connection.execute(statements[0].text, statements[0].values).rowcount))
        cursors = []
        with self.connection.pipeline():
            for text, values in _alike(statements):
                cursors.append(cursor := self.connection.cursor())
                cursor.executemany(text, values)
        return sum(max(0, cursor.rowcount) for cursor in cursors)

    def first_rows(self, statements: Sequence[Statement]) -> list[Row | None]:
        found: list[Row | None] = []
        cursor = self.connection.cursor()
        for text, values in _alike(statements):
            cursor.executemany(text, values, returning=True)
            names = [it.name for it in cursor.description or ()]
            for _ in values:
                row = cursor.fetchone()
                found.append(None if row is None else (names, row))
                cursor.nextset()
        return found

    def rows(self, statement: Statement) -> Generator[Row, None, None]:
        cursor = self.connection.cursor()
        names: list[str] = []
        size = 32 if psycopg.capabilities.has_stream_chunked() else 1
        with closing(cursor.stream(statement.text, statement.values, size=size)) as stream:
            for row in stream:
                names = names or [it.name for it in cursor.description]
                yield names, row


def _alike(statements: Sequence[Statement]) -> Iterator[tuple[str, list[Sequence[Any]]]]:
    """Each run of statements with one text, and their values."""
    for text, run in groupby(statements, lambda it: it.text):
        yield text, [it.values for it in run]
