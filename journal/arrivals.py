"""Accepting documents, and the duplicate keys that make each arrival one ticket."""

import hashlib
from collections.abc import Collection, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sa

from paperway.core.errors import Outage
from paperway.journal import writing
from paperway.journal.database import Database, built_once
from paperway.journal.draft import Draft
from paperway.journal.due import Due
from paperway.journal.journal import Journal
from paperway.journal.schema import arrivals, runs


class Taken(NamedTuple):
    ticket: int
    digest: str | None


class KeyTaken(Exception):
    """Another process accepted one of the arrivals first. Nothing was committed."""


def _hashed(key: str) -> str:
    # A key holds a path or a header, of any length and with any character in it.
    return hashlib.sha256(key.encode(errors="surrogatepass")).hexdigest()[:32]


@built_once
def _statements(database: Database) -> SimpleNamespace:
    """The new rows are one JSON text. Sent one by one, they would cost more than their tickets."""
    rows = sa.bindparam("rows", type_=sa.Text)
    if database.postgres:
        from sqlalchemy.dialects.postgresql import JSONB

        row = sa.func.jsonb_array_elements(sa.cast(rows, JSONB)).table_valued("value").c.value
        cells: list[sa.ColumnElement[Any]] = [row.op("->>")(sa.literal_column(str(at))) for at in range(3)]
    else:
        row = sa.func.json_each(rows).table_valued("value").c.value
        cells = [sa.func.json_extract(row, f"$[{at}]") for at in range(3)]
    key, ticket, digest = cells
    origin, now = sa.bindparam("origin", type_=sa.Text), sa.bindparam("now", type_=sa.Double)
    new = sa.select(origin, now, key, sa.cast(ticket, sa.BigInteger), digest)
    named = arrivals.c.source == origin, database.among(arrivals.c.key, sa.bindparam("keys"))
    return SimpleNamespace(
        find=sa.select(arrivals.c.key, arrivals.c.ticket, arrivals.c.digest).where(*named),
        add=arrivals.insert().from_select(["source", "created", "key", "ticket", "digest"], new),
    )


def taken(journal: Journal, source: str, keys: Collection[str]) -> dict[str, Taken]:
    if not keys:
        return {}
    database, plain = journal.database, {_hashed(key): key for key in keys}
    rows = database.run(_statements(database).find, {"origin": source, "keys": list(plain)})
    return {plain[row.key]: Taken(row.ticket, row.digest) for row in rows}


def accept(journal: Journal, draft: Draft, source: str, keys: Sequence[tuple[str, Taken]]) -> list[Due]:
    """Commit new tickets, their batches and their duplicate keys together."""
    database, attempts = journal.database, 0
    draft.packer.flush()

    def work(connection: sa.Connection) -> list[Due]:
        nonlocal attempts
        attempts += 1
        if attempts > 1 and connection.scalar(sa.select(runs.c.id).where(runs.c.id == draft.run)):
            return []
        now = connection.execute(database.select_now).scalar_one()
        ready = writing.write(database, connection, draft, now)
        if keys:
            rows = msgspec.json.encode(sorted((_hashed(key), *it) for key, it in keys)).decode()
            connection.execute(_statements(database).add, {"origin": source, "now": now, "rows": rows})
        return ready

    try:
        return database.transact(work)
    except writing.PackCollected:
        raise Outage("the document's body was collected before its ticket was committed") from None
    except sa.exc.IntegrityError:
        # The clash is with our own commit, which was still under way when it was sent again, or a rival's.
        if database.value(sa.select(runs.c.id).where(runs.c.id == draft.run)):
            return []
        raise KeyTaken from None


def forget(journal: Journal, source: str, keys: Collection[str]) -> None:
    if keys:
        named = journal.database.among(arrivals.c.key, list(map(_hashed, keys)))
        journal.database.run(arrivals.delete().where(arrivals.c.source == source, named))


def forget_missing(journal: Journal, source: str, present: Collection[str], listed_since: float) -> None:
    """Drop the keys that a complete listing no longer has."""
    database, here = journal.database, {_hashed(key) for key in present}
    own = arrivals.c.source == source
    rows = database.run(sa.select(arrivals.c.key).where(own, arrivals.c.created < listed_since))
    if gone := [row.key for row in rows if row.key not in here]:
        database.run(arrivals.delete().where(own, database.among(arrivals.c.key, gone)))
