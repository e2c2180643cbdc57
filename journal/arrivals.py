"""Accepting documents, and the duplicate keys that make each arrival one ticket."""

import hashlib
from collections.abc import Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import sqlalchemy as sa

from paperway.core.errors import Outage
from paperway.journal import revisions, writing
from paperway.journal.database import Database, built_once
from paperway.journal.dialect import Dialect
from paperway.journal.draft import Draft
from paperway.journal.due import Due
from paperway.journal.journal import Journal
from paperway.journal.manifests import TURN, Manifest
from paperway.journal.schema import arrivals, runs
from paperway.journal.script import Given, Script, Unmet

_REVISION = "revision"

# Inserting this many tickets takes longer than a thread and a transaction do.
_MANY = 200

Covering = tuple[Manifest, bytes]
"""A manifest, and the keys that an accept adds to it."""


class Taken(NamedTuple):
    ticket: int
    digest: str | None


class Overtaken(Exception):
    """Another process accepted one of the arrivals first, or deployed. Nothing was committed."""


def _hashed(key: str) -> str:
    # A key holds a path or a header, of any length and with any character in it.
    return hashlib.sha256(key.encode(errors="surrogatepass")).hexdigest()[:32]


@built_once
def _find(dialect: Dialect) -> sa.Executable:
    return sa.select(arrivals.c.key, arrivals.c.ticket, arrivals.c.digest).where(_named(dialect))


@built_once
def _forget(dialect: Dialect) -> sa.Executable:
    return arrivals.delete().where(_named(dialect))


def _named(dialect: Dialect) -> sa.ColumnElement[bool]:
    return (arrivals.c.source == sa.bindparam("origin")) & dialect.among(arrivals.c.key, sa.bindparam("keys"))


def _add(dialect: Dialect, given: Given) -> sa.Insert:
    own = arrivals.c["key", "ticket", "digest"].values()
    new = sa.select(given("source", sa.Text), dialect.now, *dialect.columns_of(given, *own))
    return arrivals.insert().from_select(["source", "created", *own], new)


def _if_current(_: Dialect, given: Given) -> sa.Select[str]:
    latest = revisions.LATEST.subquery()
    return sa.select(latest.c.revision).where(latest.c.revision == given("revision"))


def taken(journal: Journal, source: str, keys: Collection[str]) -> dict[str, Taken]:
    if not keys:
        return {}
    database, plain = journal.database, {_hashed(key): key for key in keys}
    rows = database.run(_find(database), {"origin": source, "keys": list(plain)})
    return {plain[key]: Taken(ticket, digest) for key, ticket, digest in rows}


def accept(
    journal: Journal,
    draft: Draft,
    source: str,
    keys: Sequence[tuple[str, Taken]],
    covering: Covering | None = None,
    *,
    if_current: bool = False,
) -> list[Due]:
    """Commit new tickets, their batches and their duplicate keys together, once their bodies are stored."""
    database, script = journal.database, Script(journal.database)
    ready = writing.add(database, script, draft)
    if if_current:
        # After the packs, at which an accept that is sent again waits for its first attempt to end.
        script.require(_REVISION, 1, {"revision": draft.revision}, _if_current)
    if keys:
        rows = sorted((_hashed(key), *it) for key, it in keys)
        script.add(_add, {"source": source, **database.spread(rows)})
    if covering:
        covering[0].extend(script, covering[1])
    try:
        ready = _store_and_commit(database, draft, script) + ready
    except (Unmet, sa.exc.IntegrityError) as refusal:
        # Our own commit may be the obstacle, if it was sent again because its answer was lost.
        if not database.value(sa.select(runs.c.id).where(runs.c.id == draft.run)):
            raise _meaning(refusal) from None
        ready = []
    if covering:
        covering[0].extended()
    return ready


def _store_and_commit(database: Database, draft: Draft, script: Script) -> list[Due]:
    """Postgres inserts many tickets while their pack is on its way, and commits when it has arrived."""
    if not database.postgres or len(draft.ids) < _MANY:
        draft.packer.flush()
        return script.commit()
    with ThreadPoolExecutor(1) as thread:
        stored = thread.submit(draft.packer.flush)
        script.then(lambda _: stored.result() or [])
        return script.commit()


def _meaning(refusal: Exception) -> BaseException:
    subject = refusal.subject if isinstance(refusal, Unmet) else None
    if subject == writing.PACKS:
        return Outage("the document's body was collected before its ticket was committed")
    return Outage("another process took some of these rows first") if subject == TURN else Overtaken()


def forget(journal: Journal, source: str, keys: Collection[str]) -> None:
    if keys:
        journal.database.run(_forget(journal.database), {"origin": source, "keys": list(map(_hashed, keys))})


def forget_missing(journal: Journal, source: str, present: Iterable[str], listed_since: float) -> None:
    """Drop the keys that a complete listing no longer has."""
    database = journal.database
    old = sa.select(arrivals.c.key).where(arrivals.c.source == source, arrivals.c.created < listed_since)
    # A scan of a million rows leaves few keys behind, so it is the journal's side that is held in memory.
    if gone := {key for (key,) in database.run(old)}:
        gone.difference_update(map(_hashed, present))
    if gone:
        database.run(_forget(database), {"origin": source, "keys": list(gone)})
