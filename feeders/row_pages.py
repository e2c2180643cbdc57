"""Where a query's rows wait, so that its transaction is short and only one page is in memory."""

import pickle
from collections.abc import Iterator
from tempfile import SpooledTemporaryFile
from typing import Any, NamedTuple

from paperway.core import limits
from paperway.core.templates.sql import Statement
from paperway.feeders.scan import GROUP_COUNT


class Record(NamedTuple):
    place: int
    key: str
    data: bytes
    encoding: str | None
    columns: dict[str, Any]
    marks: list[Statement]


class Pages:
    """Filled once, and then read any number of times, by one reader at a time."""

    def __init__(
        self,
    ) -> None:
        self._scratch = SpooledTemporaryFile(limits.SMALL_BODY)  # noqa: SIM115
        self._written = self._size = 0
        self._last: list[Record] = []

    def add(self, record: Record, size: int) -> None:
        if len(self._last) == GROUP_COUNT or self._size > limits.SMALL_BODY:
            pickle.dump(self._last, self._scratch)
            self._last, self._size, self._written = [], 0, self._written + 1
        self._last.append(record)
        self._size += size

    def __iter__(self) -> Iterator[list[Record]]:
        self._scratch.seek(0)
        for _ in range(self._written):
            yield pickle.load(self._scratch)
        if self._last:
            yield self._last

    def close(self) -> None:
        self._scratch.close()
        self._last = []
