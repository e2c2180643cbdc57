"""Which of a query's rows have a ticket already."""

import time
from collections.abc import Iterable, Iterator
from hashlib import sha256
from itertools import islice
from operator import length_hint

import msgspec

from paperway.connectors.sql.session import Row
from paperway.core import limits
from paperway.feeders.scan import GROUP_COUNT
from paperway.feeders.scanner import KEY_LINGER
from paperway.feeders.tally import Tally
from paperway.journal.manifests import KEY_SIZE, Manifest

_encode = msgspec.msgpack.Encoder(enc_hook=repr).encode


def keyed(rows: Iterable[Row]) -> Iterator[tuple[list[bytes], list[Row]]]:
    """A page at a time. A row's key stands for its values, and for how many rows before it had the same."""
    seen, rest = Tally[bytes](), iter(rows)
    while True:
        keys, page, size = [], [], 0
        for row in islice(rest, GROUP_COUNT):
            values = row[1]
            # The first column is the document, and can be far too long to copy.
            if (weight := length_hint(values[0])) > limits.MIB:
                values, size = [_digest(values[0]), *values[1:]], size + weight
            keys.append(sha256(encoded := _encode(values)).digest()[:KEY_SIZE])
            page.append(row)
            if (size := size + len(encoded)) > limits.SMALL_BODY:
                break
        if not page:
            return
        counted = zip(keys, seen.add_all(keys), strict=True)
        yield [key if number == 1 else _digest(b"%s%d" % (key, number)) for key, number in counted], page


def _digest(value: object) -> bytes:
    return sha256(value if isinstance(value, bytes) else str(value).encode()).digest()[:KEY_SIZE]


class RowKeys:
    """A key goes with its row, since one with the same content may come, and is then a new one."""

    def __init__(self) -> None:
        self._strays_since: float | None = None
        self._pruned_up_to = 0

    def begin(self, manifest: Manifest) -> None:
        self._manifest, self._earlier, self._met = manifest, Tally(manifest), Tally[bytes]()
        if manifest.last != self._pruned_up_to:
            # A scan broke off, or was a rival's. Its keys get their full time.
            self._strays_since = None

    def known(self, places: Iterable[tuple[bytes, int]]) -> Iterator[int]:
        """The places of those keys that an earlier scan accepted."""
        for key, place in places if self._earlier else ():
            if key in self._earlier:
                self._met.add(key)
                yield place

    def prune(self, found: Tally[bytes], *, none_left: bool) -> None:
        """`found` is what the query gives now.

        An earlier key that this scan has not met lingers: a LIMIT may hide a row that is yet to be marked.
        """
        now, earlier, met = time.monotonic(), self._earlier, self._met
        since = self._strays_since or now
        lingers = not none_left and len(met) < len(earlier) and now - since < KEY_LINGER
        self._strays_since, self._pruned_up_to = since if lingers else None, self._manifest.last
        if found or lingers:
            self._manifest.keep(lambda key: key in found or (lingers and key in earlier and key not in met))
        elif self._manifest:
            self._manifest.clear()
