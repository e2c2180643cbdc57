"""`paperway replay`."""

from collections import Counter
from contextlib import closing
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Annotated

import typer

from paperway.cli import previewing
from paperway.cli.filters import with_filters
from paperway.cli.options import (
    HERE,
    JsonOption,
    NoWaitOption,
    ProjectOption,
    TicketsArgument,
    TimeoutOption,
    YesOption,
)
from paperway.cli.terminal import CUT_OFF, confirm, plain, plural, print_json, say, until_the_reader_leaves
from paperway.core.errors import UsageError
from paperway.operations.typed_values import duration

if TYPE_CHECKING:
    from paperway.journal.search import Filters
    from paperway.operations.replay_plans import Start
    from paperway.workers.services import Services


_SHOWN = 10


@with_filters
def replay(
    filters: "Filters",
    tickets: TicketsArgument = None,
    start: Annotated[
        str | None,
        typer.Option("--from", metavar="STAGE|start", help="By default, from where each one failed."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would be replayed.")] = False,
    diff: Annotated[
        bool, typer.Option("--diff", help="With --dry-run: show how each output would change.")
    ] = False,
    yes: YesOption = False,
    no_wait: NoWaitOption = False,
    timeout: TimeoutOption = None,
    as_json: JsonOption = False,
    project: ProjectOption = HERE,
) -> None:
    """Run tickets again on the current revision: by default, all that failed."""
    from paperway.journal import search
    from paperway.operations import replay_plans, viewing
    from paperway.workers.services import Services

    if diff and not dry_run:
        raise UsageError("--diff goes with --dry-run")
    filters = replace(filters, tickets=tickets or None)
    with Services.open(project) as services:
        for ticket in tickets or ():
            viewing.find(services.journal, ticket)
        if dry_run:
            _preview(services, filters, start, diff, as_json)
            return
        if (count := search.count(services.journal, replay_plans.selection(filters))) > 1:
            confirm(f"Replay {plural(count, 'ticket')}?", yes)
        run_replay(services, filters, start, no_wait, timeout, as_json)


def _preview(services: "Services", filters: "Filters", start: "Start", diff: bool, as_json: bool) -> None:
    from paperway.operations.preview import Preview, current_project
    from paperway.operations.replay_plans import plans

    _ = services.journal.installation
    project, count, failing, changes = current_project(services), 0, 0, Counter[str]()
    with closing(Preview(services, project)) as preview:
        for planned, refused in plans(services.journal, project, filters, start):
            _say_refused(refused)
            count += len(planned)
            for plan in planned:
                row, stage = plan.row, plan.snapshot.stage
                forecast = preview.forecast(plan) if diff else None
                if as_json:
                    view = {"ticket": str(row.id), "state": row.shown, "from": stage, "error": row.error}
                    print_json({**view, "forecast": asdict(forecast)} if forecast else view)
                    continue
                error = f": {row.error}" if row.error else ""
                print(plain(f"ticket {row.id} ({row.shown}) from {stage}{error}"))
                if forecast:
                    previewing.show(forecast)
                    changes.update(it.change for it in forecast.outputs)
                    failing += bool(forecast.failures)
    if not as_json:
        outlook = f" {previewing.summary(changes, failing)}" if diff else ""
        print(f"{plural(count, 'ticket')} would be replayed.{outlook}")


def _say_refused(refused: dict[int, str]) -> None:
    for ticket, reason in list(refused.items())[:_SHOWN]:
        say(f"ticket {ticket} cannot be replayed: {reason}")
    if len(refused) > _SHOWN:
        say(f"... and {len(refused) - _SHOWN:,} more")


@until_the_reader_leaves(CUT_OFF)
def run_replay(
    services: "Services",
    filters: "Filters",
    start: "Start",
    no_wait: bool,
    timeout: str | None,
    as_json: bool,
) -> None:
    from paperway.cli.following import following, summary
    from paperway.operations import audit
    from paperway.operations.replay import replay as operation

    seconds = duration(timeout) if timeout else None
    result, waited = operation(services, filters, start, audit.local_user()), None
    _say_refused(result.refused)
    if result.count and not no_wait:
        with following(services, seconds) as follow:
            waited = follow(result.roots)
    if as_json:
        counts = {"done": 0, "failed": 0, **waited.counts} if waited else {}
        print_json({"replayed": result.count, "refused": len(result.refused), **counts})
    else:
        outcome = f" The fed documents' tickets now: {summary(waited.counts)}." if waited else ""
        print(f"{plural(result.count, 'ticket')} replayed.{outcome}")
    if result.refused:
        raise typer.Exit(1 if result.count else 2)
    raise typer.Exit(int(waited is not None and not result.all_done(services.journal)))
