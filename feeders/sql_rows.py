"""Reads a query's rows, and marks them once their documents are durable."""

import io
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from hashlib import sha256
from itertools import repeat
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
from paperway.feeders.row_keys import RowKeys, keyed
from paperway.feeders.row_pages import Pages, Record
from paperway.feeders.source import Item, Ledger, Source
from paperway.feeders.tally import Tally

if TYPE_CHECKING:
    from paperway.feeders.sql import SqlScanner

# What has become of a row.
_WAITING, _BUNDLED, _DURABLE = range(3)


class Rows(Source[Record | None]):
    """Every row has a duplicate key, even in a document of many: after a crash, more may have arrived.

    An item's handle is its row, or None for the document of all the rows.
    """

    def __init__(self, options: "SqlScanner", resource: SqlResource, folder: Path) -> None:
        super().__init__()
        self._options, self._resource, self._folder = options, resource, folder
        self._update, self._name = options.update_statement, options.resource_name
        self._blanket = self._update is not None and self._update.constant is not None
        self._simple, self._keys = options.document_type == "simple", RowKeys()

    @contextmanager
    def scanning(self, ledger: Ledger) -> Iterator[None]:
        self.troubles, self.refused = {}, {}
        self._layout, self._states = self._options.layout(), bytearray()
        self._keys.begin(ledger.manifest())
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
                marks = durable and (not self._blanket or durable == len(self._states))
                if marks:
                    if not self._blanket:
                        transaction.enter_context(self._session.transaction("write"))
                    self._mark(durable)
                found = Tally(key for key, _ in (self._select() if durable else ()))
            self._keys.prune(found, none_left=not (found if durable else self._states))
            if marks and found:
                self._complain(sum(it.key in found for page in self._having(_DURABLE) for it in page))

    def _complain(self, unmarked: int) -> None:
        if unmarked:
            self.refused["updateStatement"] = (
                f"sqlStatement still finds {unmarked:,} of the rows that it marked"
            )

    def _select(self) -> Iterator[tuple[bytes, Row]]:
        """Each row with its key. Rows that nothing marks are new at every scan, and have none."""
        statements = self._statements(self._options.sql_statement)
        if len(statements) != 1:
            raise DocumentError("sqlStatement must be one statement", kind="configuration")
        with closing(self._session.rows(statements[0])) as rows:
            yield from keyed(rows) if self._update else zip(repeat(b""), rows, strict=False)

    def _statements(self, template: SqlTemplate) -> list[Statement]:
        return template.statements(Document(), Context(), self._resource.dialect)

    def items(self) -> Iterator[Item[Record | None]]:
        with ExitStack() as transaction:
            if not self._blanket:
                transaction.enter_context(self._session.transaction("read"))
            with self._session.translated():
                self._pages.fill(self._records())
        for place in self._keys.known((it.key, it.place) for page in self._pages for it in page):
            self._states[place] = _DURABLE
        if not self._simple:
            yield from self._bundled()
            return
        for page in filter(None, self._having(_WAITING)):
            yield from self._items(page)

    def _records(self) -> Iterator[Record]:
        """The rows that can be both a document and marked."""
        written, encoding, simple = self._layout.row, self._layout.encoding, self._simple
        update, states = None if self._blanket else self._update, self._states
        marked, context, dialect = Document(), Context(), self._resource.dialect
        others: list[tuple[int, str]] | None = None
        for place, (key, row) in enumerate(self._select()):
            states.append(_WAITING)
            (names, values), columns, marks = row, {}, []
            if others is None:
                others = list(enumerate(names))[simple:]
                # The document's own column is seldom named, and may be costly to turn into text.
                named = simple and update and names[0] in update.source
            try:
                weight = len(data := written(row))
                for at, name in others:
                    columns[name] = value = plain(values[at])
                    weight += len(value) if type(value) is str else 0
                if update:
                    marked.attributes = columns
                    if named and len(data) <= limits.ATTRIBUTE_SIZE:
                        marked.attributes = {names[0]: plain(values[0])} | columns
                    marks = update.statements(marked, context, dialect)
            except (DocumentError, UnicodeError) as error:
                self.refused[f"row {place + 1}"] = str(error)
                continue
            said = None if simple and type(values[0]) is bytes else encoding
            yield Record(place, key, data, said, columns if simple else {}, marks, weight)

    def _items(self, page: list[Record]) -> list[Item[Record | None]]:
        items: list[Item[Record | None]] = []
        media_type, describe = self._layout.media_type, self._attributes
        for it in page:
            size, attributes = len(it.data), describe(it.key, it.columns)
            item: Item[Record | None] = Item(
                f"row {it.place + 1}", "", size, it, attributes, media_type, it.encoding
            )
            item.covers, item.body = it.key, Body(it.data) if size <= limits.SMALL_BODY else None
            items.append(item)
        items[-1].ends_page = True
        return items

    def _attributes(self, key: bytes, columns: Attributes) -> Attributes:
        name = (key or uuid.uuid4().bytes)[:6].hex() + self._layout.ending
        return {"scan_path": self._name, "file_name": name, **columns}

    def _bundled(self) -> Iterator[Item[Record | None]]:
        keys, size = bytearray(), 0
        for page in self._having(_WAITING):
            for record in page:
                self._states[record.place] = _BUNDLED
                size += len(record.data)
                keys += record.key
        if _BUNDLED in self._states:
            attributes, layout = self._attributes(sha256(keys).digest() if keys else b"", {}), self._layout
            yield Item(
                "the rows", "", size, None, attributes, layout.media_type, layout.encoding, covers=bytes(keys)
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
