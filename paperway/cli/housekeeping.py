"""The commands that look after the journal and the store: `erase`, `collect`, `check` and `restored`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from paperway.cli.filters import with_filters
from paperway.cli.options import (
    HERE,
    JsonOption,
    ProjectOption,
    TicketsArgument,
    YesOption,
)
from paperway.cli.terminal import confirm, plural, print_json, say
from paperway.core.errors import UsageError
from paperway.operations.typed_values import duration

if TYPE_CHECKING:
    from paperway.journal.search import Filters

_UNFINISHED = (
    "An erasure is not finished, because a worker is still busy with the same data. "
    "Workers finish it by themselves, and so does `paperway collect`."
)


@with_filters
def erase(
    filters: "Filters",
    tickets: TicketsArgument = None,
    yes: YesOption = False,
    as_json: JsonOption = False,
    project: ProjectOption = HERE,
) -> None:
    """Remove fed documents for good, with all their forks. Naming a fork removes its whole document."""
    from paperway.journal import search
    from paperway.operations import audit
    from paperway.operations import erase as operation
    from paperway.workers.services import Services

    filters = replace(filters, tickets=tickets or None)
    if filters.empty:
        raise UsageError("say which documents to erase: name their tickets, or give a filter such as --attr")
    with Services.open(project) as services:
        roots = operation.documents(services.journal, filters)
        unknown = [ticket for ticket in tickets or () if not search.get(services.journal, ticket)]
        if roots:
            confirm(f"Erase {plural(len(roots), 'fed document')}, with all forks, for good?", yes)
        result = operation.erase(services, roots, audit.local_user())
    for ticket in unknown:
        say(f"there is no ticket {ticket}. It may have been erased already.")
    if as_json:
        print_json({"erased": result.count, "finished": result.finished})
    else:
        print(f"{plural(result.count, 'document')} erased.")
    _end(result.finished)


def collect(
    older_than: Annotated[
        str | None,
        typer.Option(metavar="90d", help="Remove what ended this long ago. By default, PAPERWAY_RETENTION."),
    ] = None,
    yes: YesOption = False,
    as_json: JsonOption = False,
    project: ProjectOption = HERE,
) -> None:
    """Run retention and the collector once. Unfinished and failed documents always stay."""
    from paperway.operations import audit, upkeep
    from paperway.workers.services import Services

    age = None if older_than is None else duration(older_than)
    if age is not None:
        confirm(f"Remove all documents that were done or cancelled more than {older_than} ago?", yes)
    with Services.open(project) as services:
        tidied = upkeep.collect(services, age, audit.local_user())
    if as_json:
        print_json(vars(tidied))
    else:
        print(f"{plural(tidied.removed, 'document')} removed, {plural(tidied.deleted, 'pack')} deleted.")
    _end(not tidied.erasing)


def check(
    deep: Annotated[bool, typer.Option("--deep", help="Also read everything, and verify it.")] = False,
    as_json: JsonOption = False,
    project: ProjectOption = HERE,
) -> None:
    """Verify the journal against the store, and against itself."""
    from paperway.journal.checking import Check
    from paperway.workers.services import Services

    problems = 0
    with Services.open(project) as services:
        checking = Check(services.journal, deep)
        for damage in checking.run():
            problems += 1
            ids = [str(ticket) for ticket in damage.tickets]
            if as_json:
                print_json({"problem": damage.problem, "count": damage.count, "tickets": ids})
            else:
                more = f" and {damage.count - len(ids):,} more" if damage.count > len(ids) else ""
                named = f"ticket{'s' * (damage.count > 1)} {', '.join(ids)}{more}: " if ids else ""
                print(named + damage.problem)
    if not as_json:
        seen = f"{plural(checking.tickets, 'ticket')} and {plural(checking.packs, 'pack')}"
        print(f"{seen} checked: {plural(problems, 'problem') if problems else 'no damage'}.")
    raise typer.Exit(int(bool(problems)))


def restored(project: ProjectOption = HERE) -> None:
    """Prepare a journal that was restored from a backup. Run it before workers and feeders start."""
    from paperway.operations import audit, upkeep
    from paperway.workers.services import Services

    with Services.open(project) as services:
        result = upkeep.restored(services, audit.local_user())
    print(f"No ticket id will be given out twice. {plural(result.count, 'document')} erased again.")
    _end(result.finished)


def _end(finished: bool) -> None:
    if not finished:
        say(_UNFINISHED)
    raise typer.Exit(int(not finished))
