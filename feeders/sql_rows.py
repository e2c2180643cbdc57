"""Reads a query's rows, and marks them once their documents are durable."""

import io
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import IO, TYPE_CHECKING

from paperway.connectors.sql.resource import SqlResource
from paperway.connectors.sql.session import Row, plain
from paperway.core import limits
from paperway.core.attributes import Attributes
from paperway.core.body import Body, Spool
from paperway.core.context import Context
from paperway.core.document import Document
from paperway.core.errors import DocumentError
from paperway.core.templates import SqlTemplate
from paperway.core.templates.sql import Statement
from paperway.feeders.row_pages import Pages, Record
from paperway.feeders.source import Item, Ledger, Source, arrival_key
from paperway.feeders.tally import Tally

if TYPE_CHECKING:
    from paperway.feeders.sql import SqlScanner

# What has become of a row.
_WAITING, _BUNDLED, _DURABLE = range(3)
_NO_BODY = Body(b"")


class Rows(Source[Record | None]):
    """Every row has a duplicate key, even in a document of many: after a crash, more may have arrived.

    An item's handle is its row, or None for the document of all the rows.
    """

    def __init__(self, options: "SqlScanner", resource: SqlResource, folder: Path) -> None:
        super().__init__()
        self._options, self._resource, self._folder = options, resource, folder
        self._update, self._context = options.update_statement, Context()
        self._blanket = self._update is not None and self._update.constant is not None
        self._simple = options.document_type == "simple"

    @contextmanager
    def scanning(self, ledger: Ledger) -> Iterator[None]:
        self.troubles, self.refused, self._ledger = {}, {}, ledger
        self._layout, self._states = self._options.layout(), bytearray()
        with (
            self._resource.session(self._folder) as self._session,
            closing(Pages()) as self._pages,
        ):
            with ExitStack() as transaction:
                # A statement that names no row is safe only in the transaction that read them.
                if self._blanket:
                    transaction.enter_context(self._session.transaction("snapshot"))
                yield
                durable = self._states.count(_DURABLE)
                if not durable or (self._blanket and durable < len(self._states)):
                    return
                if not self._blanket:
                    transaction.enter_context(self._session.transaction("write"))
                self._mark(durable)
                found = Tally(key for key, _ in self._select())
            self._forget(durable, found)

    def _select(self) -> Iterator[tuple[str, Row]]:
        """Each row with its key. Rows that nothing marks are new at every scan, and have none."""
        statements = self._statements(self._options.sql_statement)
        if len(statements) != 1:
            raise DocumentError("sqlStatement must be one statement", kind="configuration")
        seen = Tally()
        with closing(self._session.rows(statements[0])) as rows:
            for row in rows:
                yield f"{(digest := _digest(row))}{seen.add(digest)}" if self._update else "", row

    def _statements(self, template: SqlTemplate, columns: Attributes | None = None) -> list[Statement]:
        return template.statements(
            Document(_NO_BODY, attributes=columns), self._context, self._resource.dialect
        )

    def items(self) -> Iterator[Item[Record | None]]:
        with ExitStack() as transaction:
            if not self._blanket:
                transaction.enter_context(self._session.transaction("read"))
            with self._session.translated():
                for place, (key, row) in enumerate(self._select()):
                    self._states.append(_WAITING)
                    try:
                        self._keep(place, key, row)
                    except (DocumentError, UnicodeError) as error:
                        self.refused[f"row {place + 1}"] = str(error)
        if not self._simple:
            yield from self._bundled()
            return
        for page in self._pages:
            items = [self._item(record) for record in page]
            items[-1].ends_page = True
            yield from items

    def _keep(self, place: int, key: str, row: Row) -> None:
        (names, values), simple, update = row, self._simple, self._update
        data, marks, columns = self._layout.row(row), [], {}
        size = len(data)
        for at in range(simple, len(names)):
            columns[names[at]] = value = plain(values[at])
            size += len(value) if type(value) is str else 0
        if update and not self._blanket:
            # The document's own column is seldom named, and may be costly to turn into text.
            named = simple and names[0] in update.source and len(data) <= limits.ATTRIBUTE_SIZE
            marks = self._statements(update, {names[0]: plain(values[0])} | columns if named else columns)
        encoding = None if simple and isinstance(values[0], bytes) else self._layout.encoding
        self._pages.add(Record(place, key, data, encoding, columns if simple else {}, marks), size)

    def _item(self, record: Record) -> Item[Record | None]:
        place, key, data, encoding, columns, _ = record
        attributes = {"scan_path": self._options.resource_name, "file_name": self._file_name(key), **columns}
        item: Item[Record | None] = Item(f"row {place + 1}", key, len(data), record, attributes)
        item.media_type, item.encoding = self._layout.media_type, encoding
        item.body = Body(data) if len(data) <= limits.SMALL_BODY else None
        return item

    def _file_name(self, key: str) -> str:
        return (key or uuid.uuid4().hex)[:12] + self._layout.ending

    def _bundled(self) -> Iterator[Item[Record | None]]:
        bundle, covers, size = None, [], 0
        for page in self._pages:
            known = self._ledger.known([it.key for it in page if it.key])
            for record in page:
                if record.key in known:
                    yield self._item(record)
                    continue
                self._states[record.place] = _BUNDLED
                size += len(record.data)
                if bundle is None:
                    bundle = self._item(record)
                elif record.key:
                    covers.append(record.key)
        if bundle:
            name = self._file_name(bundle.key and arrival_key(bundle.key, covers))
            attributes = bundle.attributes | {"file_name": name}
            yield replace(
                bundle,
                name="the rows",
                size=size,
                handle=None,
                attributes=attributes,
                covers=covers,
                body=None,
            )

    def _having(self, state: int) -> Iterator[list[Record]]:
        states = self._states
        return ([it for it in page if states[it.place] == state] for page in self._pages)

    def open(self, item: Item[Record | None]) -> AbstractContextManager[IO[bytes]]:
        if item.handle:
            return io.BytesIO(item.handle.data)
        spool = Spool()
        for piece in self._layout.document(it.data for page in self._having(_BUNDLED) for it in page):
            spool.write(piece)
        return spool.finish().open()

    @property
    def releases(self) -> bool:
        return self._update is not None

    def release(self, item: Item[Record | None]) -> None:
        if item.handle is None:
            self._states[:] = self._states.replace(bytes([_BUNDLED]), bytes([_DURABLE]))
        else:
            self._states[item.handle.place] = _DURABLE

    def _mark(self, durable: int) -> None:
        assert self._update
        pages = (
            [[self._statements(self._update)]]
            if self._blanket
            else ([it.marks for it in page] for page in self._having(_DURABLE))
        )
        changed = Counter[int]()
        for lists in pages:
            for at in range(max(map(len, lists), default=0)):
                changed[at] += self._session.run([marks[at] for marks in lists if at < len(marks)])
        if (most := max(changed.values(), default=0)) > durable:
            raise DocumentError(
                f"updateStatement would change {most:,} rows, but {durable:,} were read, "
                "so it was undone. Name each row by its key, as in WHERE id = {{ id }}",
                kind="configuration",
            )

    def _forget(self, marked: int, found: Tally) -> None:
        """Drop the keys of the rows that are gone. One with the same content may come, and is a new one."""
        for page in self._having(_DURABLE):
            self._ledger.forget(gone := [it.key for it in page if it.key not in found])
            marked -= len(gone)
        if marked:
            self.refused["updateStatement"] = (
                f"sqlStatement still finds {marked:,} of the rows that it marked"
            )


def _digest(row: Row) -> str:
    # Python's repr of long text or bytes is slow, and up to four times their size.
    facts = [_hash(it) if type(it) is bytes or (type(it) is str and len(it) > 100) else it for it in row[1]]
    return sha256(repr(facts).encode()).hexdigest()[:32]


def _hash(value: str | bytes) -> tuple[str]:
    """In a tuple, so that it equals no short text."""
    return (sha256(value if isinstance(value, bytes) else value.encode()).hexdigest(),)
