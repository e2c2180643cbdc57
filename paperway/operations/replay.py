"""Running tickets again, on the current revision, from a document that the journal has stored."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import sqlalchemy as sa

from paperway.core.moves import printable
from paperway.core.ordering import assign_key
from paperway.core.ticket import DONE, REPLAY, STATES, Step
from paperway.journal import search, waits, withdrawal, writing
from paperway.journal.draft import Draft
from paperway.journal.due import Due
from paperway.journal.journal import Journal
from paperway.journal.schema import runs
from paperway.journal.search import Filters
from paperway.operations import audit
from paperway.operations.replay_plans import Plan, Start, plan_rows, plans, selection
from paperway.workers.library import Revision
from paperway.workers.services import Services


@dataclass
class Replayed:
    tickets: list[int] = field(default_factory=list)
    roots: set[int] = field(default_factory=set)
    refused: dict[int, str] = field(default_factory=dict)

    @property
    def count(self) -> int:
        return len(self.tickets)

    def all_done(self, journal: Journal) -> bool:
        """Whether these tickets and their forks are, whatever became of the rest of their documents."""
        unfinished = Filters([state for state in STATES if state != DONE], families=self.tickets)
        return all(row.superseded for page in search.pages(journal, unfinished) for row in page)


def replay(services: Services, filters: Filters, start: Start, who: str) -> Replayed:
    journal, revision, result = services.journal, services.library.current(), Replayed()
    for planned, refused in plans(journal, revision.project, filters, start):
        while planned:
            try:
                services.doorbell.ring(commit(journal, revision, planned, who))
                break
            except withdrawal.InFlight as flying:
                # It may be one of a ticket's forks that is being delivered.
                held = {plan.row.id for plan in planned} & flying.tickets
                held = held or {plan.row.id for plan in planned if plan.first_superseded}
                refused |= dict.fromkeys(
                    held, "it, or one of its forks, is being delivered just now. Try again."
                )
                planned = [plan for plan in planned if plan.row.id not in held]
            except (withdrawal.Changed, writing.PackCollected):
                again = replace(selection(filters), tickets=[plan.row.id for plan in planned])
                rows = [row for page in search.pages(journal, again) for row in page]
                planned, more = plan_rows(journal, revision.project, rows, start)
                refused |= more
        result.tickets += [plan.row.id for plan in planned]
        result.roots.update(plan.row.root for plan in planned)
        result.refused |= refused
    return result


def commit(
    journal: Journal, revision: Revision, planned: Sequence[Plan], who: str, edited: str = ""
) -> list[Due]:
    """`edited` names what was corrected in the plans' documents."""
    database, project, now = journal.database, revision.project, time.time()
    draft, change = Draft(journal, project, revision.id), edited and f", with corrected {edited}"
    note = printable(f"by {who}, on revision {revision.id}{change}")
    replayed, action = [plan.ticket() for plan in planned], "edit" if edited else "replay"
    for ticket in replayed:
        ticket.steps.append(Step(REPLAY, ticket.stage, now, note=note, snapshot=ticket.snapshot()))
        if ticket.trip.key is None:
            assign_key(project, ticket)
    draft.add(replayed)
    draft.packer.flush()

    def work(connection: sa.Connection) -> list[Due]:
        if connection.scalar(sa.select(runs.c.id).where(runs.c.id == draft.run)):
            return []
        draft.keys |= withdrawal.withdraw_rows(database, connection, [plan.row for plan in planned])
        ready = writing.write(database, connection, draft)
        keys: set[str] = set()
        for plan in planned:
            if plan.first_superseded:
                keys |= withdrawal.supersede(
                    database, connection, plan.row.root, plan.row.id, plan.first_superseded
                )
        audit.record(database, connection, who, action, audit.name_tickets(draft.ids) + change)
        return ready + waits.settle(database, connection, (), keys)

    return database.transact(work)
