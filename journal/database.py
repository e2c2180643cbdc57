"""The connection to Postgres or SQLite, and the few things that the two spell differently."""

import functools
import random
import time
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec
import sqlalchemy as sa
from sqlalchemy.dialects import sqlite

from paperway.core import clock, secrets
from paperway.core.errors import Outage

if TYPE_CHECKING:
    from sqlalchemy.dialects import postgresql

T = TypeVar("T")
Row = sa.Row[*tuple[Any, ...]]
Values = Collection[Any] | sa.BindParameter[Any]
"""The values themselves, or a parameter that will be given a list of them."""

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
_POSTGRES_SESSION = (
    "SET idle_in_transaction_session_timeout = '15s'; "
    "SET enable_seqscan = off; SET random_page_cost = 1.1; SET jit = off"
)
_SQLITE_SESSION = (
    "PRAGMA journal_mode = WAL",
    "PRAGMA synchronous = FULL",
    "PRAGMA secure_delete = ON",
    "PRAGMA cache_size = -16000",
)


class _Listed(sa.types.UserDefinedType[Any]):
    """Many values as one text: JSON for SQLite, and for Postgres an array of integers.

    That costs a tenth of what the driver's adapter does. The parameter has no type of its own, since
    Postgres would work out a cast from text again for each row.
    """

    cache_ok = True

    def bind_processor(self, dialect: sa.Dialect) -> Callable[[Any], str]:
        if dialect.name == "postgresql":
            return lambda values: f"{{{_json(values)[1:-1]}}}"
        return _json


def _listed(values: Values, kind: sa.types.TypeEngine[Any] | None = None) -> sa.BindParameter[Any]:
    if isinstance(values, sa.BindParameter):
        return sa.bindparam(values.key, type_=kind or _Listed())
    return sa.literal(list(values), kind or _Listed())


def built_once(build: Callable[["Database"], T]) -> Callable[["Database"], T]:
    """For statements on the path of every document. Building one takes longer than running it."""
    built: dict[bool, T] = {}

    @functools.wraps(build)
    def get(database: "Database") -> T:
        if database.postgres not in built:
            built[database.postgres] = build(database)
        return built[database.postgres]

    return get


class Database:
    """Every call may raise Outage. None holds a connection after it returns."""

    def __init__(self, location: str | Path, client: str = "paperway") -> None:
        self.postgres = isinstance(location, str)
        options: dict[str, Any] = {"isolation_level": "AUTOCOMMIT", "hide_parameters": True}
        if isinstance(location, str):
            url = sa.make_url(location).set(drivername="postgresql+psycopg")
            arguments = {**_POSTGRES_OPTIONS, "application_name": client}
            options["connect_args"] = {key: it for key, it in arguments.items() if key not in url.query}
            self.now: sa.ColumnElement[float] = sa.literal_column(
                "date_part('epoch', statement_timestamp())", sa.Double
            )
        else:
            url = sa.URL.create("sqlite", database=str(location))
            options["connect_args"] = {"timeout": 60}
            self.now = sa.literal_column("((julianday('now') - 2440587.5) * 86400.0)", sa.Double)
        self.select_now = sa.select(self.now)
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

    def insert(self, table: sa.Table) -> "postgresql.Insert | sqlite.Insert":
        """An INSERT that takes ON CONFLICT."""
        if not self.postgres:
            return sqlite.insert(table)
        from sqlalchemy.dialects import postgresql

        return postgresql.insert(table)

    def among(self, column: sa.ColumnElement[Any], values: Values) -> sa.ColumnElement[bool]:
        """IN, with any number of values in one parameter."""
        if not self.postgres:
            return column.in_(sa.select(sa.func.json_each(_listed(values)).table_valued("value")))
        if isinstance(column.type, sa.Integer):
            return column == sa.any_(self.integers(values))
        return column == sa.any_(_listed(values, sa.ARRAY(sa.Text)))

    def texts(self, values: Values) -> sa.ColumnElement[str]:
        """A column to select these values from."""
        if self.postgres:
            array = _listed(values, sa.ARRAY(sa.Text))
            return sa.func.unnest(array).table_valued("value").render_derived().c.value
        return sa.func.json_each(_listed(values)).table_valued("value").c.value

    def integers(self, values: Values, kind: Any = sa.BigInteger) -> sa.ColumnElement[Any]:
        """A Postgres array."""
        return sa.cast(_listed(values), sa.ARRAY(kind))

    def columns_of(self, rows: Sequence[tuple[int | None, ...]]) -> Sequence[sa.ColumnElement[Any]]:
        """Columns to select many rows of integers from, in one statement."""
        if self.postgres:
            arrays = [self.integers(column) for column in zip(*rows, strict=True)]
            names = [f"c{number}" for number in range(len(arrays))]
            return list(sa.func.unnest(*arrays).table_valued(*names).render_derived().c)
        row = sa.func.json_each(_json(rows)).table_valued("value").c.value
        return [sa.func.json_extract(row, sa.literal_column(f"'$[{n}]'")) for n in range(len(rows[0]))]


def _json(values: object) -> str:
    return msgspec.json.encode(values).decode()
