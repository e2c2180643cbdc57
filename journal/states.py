"""The state that users see. A row says only `queued`; its batch says running, or blocked and on what."""

import sqlalchemy as sa

from paperway.core.ticket import BLOCKED, CANCELLED, FAILED, QUEUED, RUNNING
from paperway.journal import waits
from paperway.journal.database import Database, Row, built_once
from paperway.journal.dialect import Dialect
from paperway.journal.draft import JOIN, ORDER
from paperway.journal.schema import batches, holds, pauses, removals, tickets, turns, workers

RELEASED = sa.or_(tickets.c.hold.is_(None), tickets.c.hold.not_in(sa.select(holds.c.id)))
VISIBLE = sa.and_(RELEASED, ~sa.exists().where(removals.c.root == tickets.c.root))
WITH_BATCH = tickets.outerjoin(batches, batches.c.id == tickets.c.batch)

PAUSED, UNSERVED, TROUBLE = "paused", "unserved", "trouble"
_PARTS_NAMED = 5


def _unserved(database: Dialect) -> sa.ColumnElement[bool]:
    """Never in embedded mode, where the next command serves every queue."""
    if not database.postgres:
        return sa.false()
    from sqlalchemy.dialects.postgresql import JSONB

    serves = workers.c.queues.is_(None) | sa.cast(workers.c.queues, JSONB).has_key(batches.c.queue)
    return ~sa.exists().where(workers.c.expires > database.now, serves).correlate(batches)


@built_once
def obstacle(database: Dialect) -> sa.ColumnElement[str | None]:
    """For rows of WITH_BATCH: what keeps a ticket from moving until someone acts, or NULL."""
    own = turns.alias()
    first, earlier = tickets.alias(), turns.alias()
    # Joined instead, the key's tickets would all be read and sorted, for each of them.
    key = sa.select(own.c.key).where(own.c.ticket == tickets.c.id).correlate(tickets).scalar_subquery()
    earliest = (
        sa.select(earlier.c.ticket)
        .where(earlier.c.key == key)
        .order_by(earlier.c.turn, earlier.c.ticket)
        .limit(1)
        .correlate(tickets)
        .scalar_subquery()
    )
    head = sa.select(first.c.state).where(first.c.id == earliest).correlate(tickets).scalar_subquery()
    # Without this, the comparisons below give NULL, which does not spare the look-ups that follow them.
    waiting = batches.c.wait.is_not(None)
    return sa.case(
        (batches.c.id.is_(None) | batches.c.token.is_not(None), None),
        (sa.and_(waiting, batches.c.wait == JOIN, batches.c.strict, waits.has_part(FAILED, CANCELLED)), JOIN),
        (sa.and_(waiting, batches.c.wait == ORDER, head == FAILED), ORDER),
        (batches.c.pipeline.in_(sa.select(pauses.c.pipeline)), PAUSED),
        (_unserved(database), UNSERVED),
        (batches.c.trouble.is_not(None), TROUBLE),
    )


def shown(obstacle: sa.ColumnElement[str | None]) -> sa.ColumnElement[str]:
    return sa.case(
        (tickets.c.state != QUEUED, tickets.c.state),
        (batches.c.token.is_not(None), RUNNING),
        (obstacle.is_not(None), BLOCKED),
        else_=QUEUED,
    )


def culprits(database: Database, ticket: int, batch: Row) -> list[Row]:
    """The first few failed or cancelled tickets that a blocked one waits for."""
    if batch.wait == JOIN:
        query = sa.select(tickets).where(
            tickets.c.scope == batch.scope, tickets.c.state.in_((FAILED, CANCELLED))
        )
        return list(database.run(query.order_by(tickets.c.id).limit(_PARTS_NAMED)))
    key = sa.select(turns.c.key).where(turns.c.ticket == ticket)
    head = database.value(
        sa.select(waits.first_in_turn(sa.literal(database.value(key), sa.Text), tickets.c.id))
    )
    return list(database.run(sa.select(tickets).where(tickets.c.id == head)))
