"""Freezes the journal's schema as the first migration: `python -m devtools.initial_migration`.

Once a release is out, a change to the schema needs a new migration instead.
"""

import subprocess
import sys
from pathlib import Path

import sqlalchemy as sa
from alembic.autogenerate import produce_migrations, render_python_code
from alembic.migration import MigrationContext

from paperway.journal import schema

TARGET = Path(schema.__file__).resolve().parent / "migrations/versions/0001_initial.py"

_TEMPLATE = '''"""The first schema. Written by `python -m devtools.initial_migration`."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None

_SPELLED_OUT = {spelled_out}


def upgrade() -> None:
    {tables}
    for statement in _SPELLED_OUT[op.get_bind().dialect.name]:
        op.execute(statement)
'''


def _render(kind: str, item: object, _: object) -> str | bool:
    # Alembic would spell these in the dialect that it compared with.
    default = getattr(item, "arg", None) if kind == "server_default" else None
    return "sa.false()" if default is sa.false() else False


def main() -> None:
    if schema.VERSION != "1":
        sys.exit("The schema has later versions, so the first must stay as it is.")
    schema.complete_indexes()
    with sa.create_engine("sqlite://").connect() as empty:
        changes = produce_migrations(MigrationContext.configure(empty), schema.metadata).upgrade_ops
    assert changes
    lines = render_python_code(changes, render_item=_render).splitlines()  # type: ignore[arg-type]
    tables = "\n".join(line for line in lines if "# ###" not in line).strip()
    # Alembic leaves out the prefix inside a type that has variants.
    tables = tables.replace("ARRAY(", "ARRAY(sa.").replace("sa.sa.", "sa.")
    statements = (
        f"{dialect!r}: [{', '.join(map(_wrapped, listed))}]" for dialect, listed in schema.SPELLED_OUT.items()
    )
    TARGET.write_text(_TEMPLATE.format(tables=tables, spelled_out=f"{{{', '.join(statements)}}}"))
    subprocess.run([sys.executable, "-m", "ruff", "format", "--quiet", TARGET], check=True)


def _wrapped(statement: str) -> str:
    words = statement.split(" ")
    pieces = [" ".join(words[start : start + 8]) for start in range(0, len(words), 8)]
    return " ".join([*(repr(f"{piece} ") for piece in pieces[:-1]), repr(pieces[-1])])


if __name__ == "__main__":
    main()
