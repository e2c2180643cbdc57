"""The connection to Postgres or SQLite."""

import functools
import random
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa

from paperway.core import clock, secrets
from paperway.core.errors import Outage
from paperway.journal import dialect
from paperway.journal.dialect import Dialect

T = TypeVar("T")
Row = sa.Row[*tuple[Any, ...]]

_ATTEMPTS = 6
_CONFLICTS = ("40001", "40P01")

# A frozen or cut-off client must give up its locks, and notice a server that is gone, in seconds.
_POSTGRES_OPTIONS = {
    "connect_timeout": 5,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": 15_000,
}
# Tables grow from empty to millions of rows between two runs of ANALYZE, and a plan that scans one
# because it looked small is then kept for the life of the connection. Every query here has an index.
# Whatever the server's default, a statement that follows a lock must see what its last holder wrote.
_POSTGRES_SESSION = (
    "SET idle_in_transaction_session_timeout = '15s'; "
    "SET enable_seqscan = off; SET random_page_cost = 1.1; SET jit = off; "
    "SET default_transaction_isolation = 'read committed'"
)
_SQLITE_SESSION = (
    "PRAGMA journal_mode = WAL",
    "PRAGMA synchronous = FULL",
    "PRAGMA secure_delete = ON",
    "PRAGMA cache_size = -16000",
)


def built_once(build: Callable[[Dialect], T]) -> Callable[[Dialect], T]:
    """For statements on the path of every document. Building one takes longer than running it."""
    built = functools.cache(build)
    return lambda database: built(dialect.shared(database.postgres))


class Database(Dialect):
    """Every call may raise Outage. None holds a connection after it returns."""

    def __init__(self, location: str | Path, client: str = "paperway") -> None:
        super().__init__(postgres=isinstance(location, str))
        options: dict[str, Any] = {"isolation_level": "AUTOCOMMIT", "hide_parameters": True}
        if isinstance(location, str):
            from psycopg import RawCursor

            url = sa.make_url(location).set(drivername="postgresql+psycopg")
            arguments = {**_POSTGRES_OPTIONS, "application_name": client}
            arguments = {key: it for key, it in arguments.items() if key not in url.query}
            # With Postgres's own placeholders, the driver need not read each statement.
            options |= {"paramstyle": "numeric_dollar", "use_native_hstore": False}
            options["connect_args"] = {**arguments, "cursor_factory": RawCursor}
        else:
            url = sa.URL.create("sqlite", database=str(location))
            options["connect_args"] = {"timeout": 60}
        self.engine = sa.create_engine(url, pool_size=4, max_overflow=12, pool_use_lifo=True, **options)
        sa.event.listen(self.engine, "connect", self._prepare)

    def _prepare(self, connection: Any, _: object) -> None:
        for statement in (_POSTGRES_SESSION,) if self.postgres else _SQLITE_SESSION:
            connection.execute(statement)

    def limit_lock_waits(self, seconds: float) -> None:
        """From the next connection on, a longer wait for a row of Postgres is an Outage."""
        if self.postgres:
            limit = f"SET lock_timeout = {max(1, round(seconds * 1000))}"
            sa.event.listen(self.engine, "connect", lambda connection, _: connection.execute(limit))

    def close(self) -> None:
        """Drop idle connections, as one must before a fork. Later calls open new ones."""
        self.engine.dispose()

    def run(self, statement: sa.Executable, parameters: Any = None) -> Sequence[Row]:
        """One statement, committed by itself. It may run twice if the connection breaks."""

        def work(connection: sa.Connection) -> Sequence[Row]:
            result = connection.execute(statement, parameters)
            return result.all() if result.returns_rows else ()

        return self.read(work)

    def value(self, statement: sa.Executable, parameters: Any = None) -> Any:
        rows = self.run(statement, parameters)
        return rows[0][0] if rows else None

    def transact(self, work: Callable[[sa.Connection], T]) -> T:
        """All of `work` or none. It is run again after a deadlock, and after a commit in doubt."""

        def transaction(connection: sa.Connection) -> T:
            # Taking SQLite's write lock first means that no transaction fails to upgrade to it later.
            connection.exec_driver_sql("BEGIN" if self.postgres else "BEGIN IMMEDIATE")
            result = work(connection)
            connection.exec_driver_sql("COMMIT")
            return result

        return self.read(transaction)

    def read(self, work: Callable[[sa.Connection], T]) -> T:
        """Run `work` on a connection, outside any transaction."""
        attempt = 0
        while True:
            attempt += 1
            try:
                # Closing the connection rolls back whatever `work` left open.
                with clock.stopped(), self.engine.connect() as connection:
                    return work(connection)
            except sa.exc.TimeoutError:
                raise Outage("the journal is too busy to give a connection") from None
            except sa.exc.DBAPIError as error:
                passing = sa.exc.OperationalError | sa.exc.InterfaceError | sa.exc.InternalError
                if not (error.connection_invalidated or isinstance(error, passing)):
                    raise
                conflict = getattr(error.orig, "sqlstate", None) in _CONFLICTS
                if attempt == _ATTEMPTS or not (conflict or error.connection_invalidated):
                    cause = secrets.mask(str(error.orig).partition("\n")[0])
                    raise Outage(f"the journal is unavailable: {cause}") from None
                time.sleep(random.uniform(0, 0.02 * attempt))
