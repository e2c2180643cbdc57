"""The `paperway` command. Commands import the engine inside their functions, to keep `--help` quick."""

import gc
import io
import sys

import typer

from paperway.cli import (
    authoring,
    cluster,
    converting,
    feeding,
    garbage,
    housekeeping,
    journal,
    migrating,
    process,
    recovery,
    testing,
)
from paperway.cli.project_option import HERE, ProjectOption
from paperway.core.errors import DocumentError, Outage, UsageError

app = typer.Typer(
    help="Run documents through pipelines, and see what happened to each.",
    no_args_is_help=True,
    add_completion=False,
    # Tracebacks with local variables could show secrets.
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
app.command()(authoring.init)
app.command()(process.process)
app.command()(journal.journal)
app.command()(authoring.lint)
app.command()(testing.test)
app.command()(testing.schema)
app.command()(authoring.pipeline)
app.command()(recovery.replay)
app.command()(recovery.cancel)
app.command()(recovery.pause)
app.command()(recovery.resume)
app.command()(converting.flat2xml)
app.command()(converting.xls2xml)
app.command()(migrating.convert)
app.command()(migrating.lightconfig)
app.command()(migrating.module)
app.command()(housekeeping.erase)
app.command()(housekeeping.collect)
app.command()(housekeeping.check)
app.command()(housekeeping.restored)
app.command()(cluster.deploy)
app.command()(cluster.rollback)
app.command()(cluster.migrate)
app.command()(cluster.ready)
app.command()(cluster.worker)
app.command()(feeding.serve)
app.command()(feeding.console)
app.command()(feeding.feeder)
app.command()(feeding.scanner)


@app.callback()
def _before_the_command(context: typer.Context, project: ProjectOption = HERE) -> None:
    context.default_map = {context.invoked_subcommand or "": {"project": project}}


def main() -> None:
    garbage.collect_rarely()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except (UsageError, DocumentError, Outage) as error:
        from paperway.core.secrets import mask

        print(mask(str(error)), file=sys.stderr)
        sys.exit(1 if isinstance(error, Outage) else 2)
    finally:
        # On its way out, Python would search every object for cycles.
        gc.freeze()
