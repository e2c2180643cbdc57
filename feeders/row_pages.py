"""Where a query's rows wait, so that its transaction is short and only one page is in memory."""

import pickle
from collections.abc import Iterable, Iterator
from tempfile import SpooledTemporaryFile

from msgspec import Struct

from paperway.core import limits
from paperway.core.attributes import Attributes
from paperway.core.templates.sql import Statement
from paperway.feeders.scan import GROUP_COUNT


class Record(Struct, gc=False):
    place: int
    key: bytes
    data: bytes
    encoding: str | None
    columns: Attributes
    marks: list[Statement]
    weight: int
    """About how much memory it takes."""


class Pages:
    """Filled once, and then read any number of times, by one reader at a time."""

    def __init__(self) -> None:
        self._scratch = SpooledTemporaryFile(limits.SMALL_BODY)  # noqa: SIM115
        self._written = 0
        self._last: list[Record] = []

    def fill(self, records: Iterable[Record]) -> None:
        page, weight = self._last, 0
        for record in records:
            if len(page) == GROUP_COUNT or weight > limits.SMALL_BODY:
                pickle.dump(page, self._scratch)
                page.clear()
                weight, self._written = 0, self._written + 1
            page.append(record)
            weight += record.weight

    def __iter__(self) -> Iterator[list[Record]]:
        self._scratch.seek(0)
        for _ in range(self._written):
            yield pickle.load(self._scratch)
        if self._last:
            yield self._last

    def close(self) -> None:
        self._scratch.close()
        self._last = []
