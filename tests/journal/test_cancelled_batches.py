"""Batches stay in step with their tickets when some are cancelled under a worker."""

import sqlalchemy as sa

from paperway.journal import claims, due, fence
from paperway.journal.draft import ORDER, Draft
from paperway.journal.schema import batches
from paperway.journal.search import Filters
from paperway.operations.cancel import cancel


def test_handing_on_a_cancelled_ticket_leaves_no_empty_batch_and_no_wrong_size(installation):
    installation.deploy(p="stages: {end: {type: Null}}")
    fed, journal = installation.feed("p", "a", "b", "c"), installation.journal
    [batch] = due.oldest(journal.database, 1)
    claim = claims.claim(journal, batch.batch, installation.crew().claimant, "token", lambda _: 3)
    cancel(installation.services(), Filters(tickets=fed[2:]), "tester")
    draft = Draft(journal, installation.services().library.current().project, claim.revision)
    draft.pass_on(claim.tickets[2:], wait=ORDER)
    fence.commit(journal, claim, draft)
    assert journal.database.run(sa.select(batches.c.id, batches.c.size)) == [(batch.batch, 2)]
