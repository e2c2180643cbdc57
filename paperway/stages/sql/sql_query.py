"""A document from a database."""

from collections.abc import Iterable
from contextlib import closing

from pydantic import Field

from paperway.connectors.sql.session import Row, cell
from paperway.core.context import Context
from paperway.core.document import XML, Document
from paperway.core.templates import SqlTemplate
from paperway.stages import markup
from paperway.stages.flat import records
from paperway.stages.sql.database_stage import QueryStage


class SqlQuery(QueryStage):
    """Replace the document with the rows of some queries, as `/queryresults/query/row/column`."""

    sql: dict[str, SqlTemplate] = Field(min_length=1)
    """Each query's name and text."""

    def process(self, document: Document, context: Context) -> Document:
        queries = {name: self.query(template, document, context) for name, template in self.sql.items()}
        output = records.Output("queryresults")
        with self.session(context) as session, session.transaction(self.mode):
            for number, (name, query) in enumerate(queries.items(), 1):
                session.spoiled |= query.foreign
                output.start(f'query "{name}", row')
                output.tag(f'<query query-name={markup.quoted(name)} query-number="{number}">\n')
                with closing(session.rows(query)) as rows:
                    _write(rows, output)
                output.tag("</query>\n")
            body = output.finish()
        return document.replace(body=body, media_type=XML, encoding="utf-8")


def _write(rows: Iterable[Row], output: records.Output) -> None:
    tags: list[str] = []
    for number, (names, values) in enumerate(rows, 1):
        tags = tags or [
            f'<column column-name={markup.quoted(name).replace("%", "%%")} column-number="{at}"'
            for at, name in enumerate(names, 1)
        ]
        columns = "".join(
            tag + (' null="true">%s</column>' if value is None else ">%s</column>")
            for tag, value in zip(tags, values, strict=True)
        )
        output.add(f'<row row-number="{number}">{columns}</row>\n', names, number, list(map(cell, values)))
