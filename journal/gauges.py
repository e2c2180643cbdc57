"""How things stand now. No query here reads history, so none slows down as the journal grows."""

from collections.abc import Collection, Sequence

import sqlalchemy as sa

from paperway.journal import states
from paperway.journal.database import Database, Row
from paperway.journal.schema import IS_FAILED, batches, pauses, sources, tickets, workers

MOST_FAILED_COUNTED = 100_000

READY, RUNNING, RETRY, PAUSED = "ready", "running", "retry", "paused"


def in_flight(database: Database) -> Sequence[Row]:
    """Unfinished tickets by queue, pipeline and standing, with how long the oldest has waited."""
    standing = sa.case(
        (batches.c.token.is_not(None), RUNNING),
        (batches.c.pipeline.in_(sa.select(pauses.c.pipeline)), PAUSED),
        (batches.c.wait.is_not(None), batches.c.wait),
        ((batches.c.due > database.now) & batches.c.trouble.is_(None), RETRY),
        else_=READY,
    )
    # A batch that keeps being handed back is due anew each time, though its tickets have not moved.
    since = sa.case((batches.c.trouble.is_(None), batches.c.due), else_=batches.c.since)
    columns = (batches.c.queue, batches.c.pipeline, batches.c.size, standing.label("standing"))
    it = sa.select(*columns, since.label("since")).where(batches.c.hold.is_(None)).subquery().c
    groups = (it.queue, it.pipeline, it.standing)
    age = database.now - sa.func.min(it.since)
    return database.run(
        sa.select(*groups, sa.func.sum(it.size).label("tickets"), age.label("age")).group_by(*groups)
    )


def failed(database: Database, pipelines: Collection[str]) -> dict[str, int]:
    """Tickets that are failed now, up to MOST_FAILED_COUNTED for each pipeline."""
    name = database.texts(pipelines)
    some = sa.select(tickets.c.hold).where(IS_FAILED, tickets.c.pipeline == name, states.VISIBLE)
    bounded = some.limit(MOST_FAILED_COUNTED).correlate(name.table).subquery()
    count = sa.select(sa.func.count()).select_from(bounded).scalar_subquery()
    return {row[0]: row[1] for row in database.run(sa.select(name, count))}


def live_workers(database: Database) -> Sequence[Row]:
    return database.run(sa.select(workers).where(workers.c.expires > database.now))


def scanners(database: Database) -> Sequence[Row]:
    silence = (database.now - sources.c.checked).label("silence")
    return database.run(sa.select(sources.c.name, sources.c.error.is_not(None).label("failing"), silence))


def postgres_load(database: Database) -> Row:
    """Bytes in the journal's database, and the connections that the server has and allows."""
    query = """SELECT pg_database_size(current_database()) AS size,
        (SELECT sum(numbackends) FROM pg_stat_database) AS connections,
        current_setting('max_connections')::int AS most"""
    return database.run(sa.text(query))[0]
