"""Where each ticket of a replay would start: a document that the journal has stored."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import sqlalchemy as sa
from msgspec import structs

from paperway.core.errors import UsageError
from paperway.core.moves import EVIDENCE
from paperway.core.pipeline import Project
from paperway.core.stage import Effect
from paperway.core.ticket import DONE, FAIL, FAILED, RETRY, STATUS, Snapshot, Step, Ticket
from paperway.journal import history, search
from paperway.journal.database import Row
from paperway.journal.entries import Entry
from paperway.journal.journal import Journal
from paperway.journal.schema import tickets
from paperway.journal.search import Filters
from paperway.operations import viewing

START = "start"
Start = int | str | None
"""A step's number, a stage's name, START, or None for where the ticket stopped."""


@dataclass(frozen=True)
class Plan:
    row: Row
    entries: Sequence[Entry]
    snapshot: Snapshot
    first_superseded: int | None
    """The first of the forks that the ticket made from this point on. The replay replaces them."""
    step: int
    """The number of the first step that followed the snapshot."""

    def ticket(self) -> Ticket:
        """The ticket as it will set out."""
        row, snapshot = self.row, self.snapshot
        ticket = Ticket(row.id, snapshot.document, snapshot.stage, row.root, row.parent, journaled=True)
        ticket.resume(snapshot)
        ticket.attempt = ticket.hops = 0
        ticket.in_doubt = row.in_doubt and row.stage == snapshot.stage
        if not snapshot.trip.failure:
            attachments = {name: it for name, it in ticket.document.attachments.items() if name != EVIDENCE}
            ticket.document = ticket.document.replace(attachments=attachments)
        return ticket


def selection(filters: Filters) -> Filters:
    """Failed tickets, unless the filters name states or tickets."""
    return filters if filters.states or filters.tickets else replace(filters, states=[FAILED])


def plans(
    journal: Journal, project: Project, filters: Filters, start: Start
) -> Iterator[tuple[list[Plan], dict[int, str]]]:
    """A page at a time, oldest first: what would be replayed, and why the others cannot be."""
    _ = journal.installation
    # The replay's own forks may fail while it is still under way, and are not part of it.
    newest = journal.database.value(sa.select(sa.func.max(tickets.c.id)))
    for page in search.pages(journal, selection(filters)):
        named = filters.tickets is not None
        yield plan_rows(
            journal, project, [it for it in page if it.id <= newest and (named or not it.superseded)], start
        )


def plan_rows(
    journal: Journal, project: Project, rows: Sequence[Row], start: Start
) -> tuple[list[Plan], dict[int, str]]:
    planned, refused, entries = [], {}, history.entries(journal, rows)
    for row in rows:
        try:
            planned.append(_plan(journal, project, row, entries[row.id], start))
        except UsageError as reason:
            refused[row.id] = str(reason)
    return planned, refused


def _plan(journal: Journal, project: Project, row: Row, entries: Sequence[Entry], start: Start) -> Plan:
    if row.superseded:
        raise UsageError("a replay of its parent has replaced it")
    steps = history.steps(entries)
    number, snapshot = _point(project, row, entries, steps, start)
    for stage in (snapshot.stage, *(frame.stage for frame in snapshot.trip.calls)):
        if stage not in project.nodes:
            raise UsageError(f"the current revision has no stage {stage}. Replay it with `--from start`.")
    if snapshot.awaited and (part := search.get(journal, snapshot.awaited)) and part.superseded:
        raise UsageError("the parts that it gathered there have been replaced by a replay")
    first_fork = next((it.first_fork for it in steps[number:] if it.first_fork), None)
    return Plan(row, entries, snapshot, first_fork, number)


def _point(
    project: Project, row: Row, entries: Sequence[Entry], steps: Sequence[Step], start: Start
) -> tuple[int, Snapshot]:
    """The stored document to start from, and the number of the first step that followed it."""
    if isinstance(start, int):
        return start, viewing.stored_at(entries, row.id, start)
    stored: list[tuple[int, Snapshot]] = []
    count = 0
    for entry in entries:
        stored += [(count + at, step.snapshot) for at, step in enumerate(entry.steps) if step.snapshot]
        count += len(entry.steps)
        stored += [(count, entry.position)] if entry.position else []
    if start == START:
        number, first = stored[0]
        if (
            row.parent is None
            and first.stage not in project.nodes
            and (entry_node := project.find(row.pipeline))
        ):
            return number, structs.replace(first, stage=entry_node.name)
        return number, first
    if start is None:
        if row.state == FAILED:
            # An error stage may have failed too, but it is the first failure that needs another try.
            failures = [it for it in stored if it[0] < count and steps[it[0]].outcome == FAIL]
            return next(
                it for it in reversed(failures) if it[1] is steps[it[0]].snapshot and not it[1].trip.failure
            )
        return stored[0] if row.state == DONE else stored[-1]

    def named(stage: str) -> bool:
        return start in (stage, stage.partition(".")[2])

    passed = [at for at, step in enumerate(steps) if step.operation == STATUS and named(step.stage)]
    if not passed:
        if named(stored[-1][1].stage):
            return stored[-1]
        raise UsageError(f"it has not been through a stage {start}")
    # Stages without effects can be run again to get there from an earlier stored document.
    number, snapshot = next(it for it in reversed(stored) if it[0] <= passed[-1])
    for step in steps[number : passed[-1]]:
        node = project.nodes.get(step.stage)
        if (
            step.operation == STATUS
            and step.outcome != RETRY
            and node
            and node.stage.effect is not Effect.NONE
        ):
            raise UsageError(
                f"nothing is stored between {step.stage} and {start}. Replay it from {step.stage}, "
                f"and set `tracked: true` on {start} for the future."
            )
    return number, snapshot
