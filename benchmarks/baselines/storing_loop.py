"""An lxml loop over whole documents that puts its inputs and outputs in S3, 8 MB at a time."""

import uuid
from collections.abc import Sequence
from pathlib import Path

from lxml import etree

from benchmarks.baselines import lxml_loop, stores

_OBJECT_SIZE = 8 * 10**6


class _Batches:
    def __init__(self, bucket: str, prefix: str) -> None:
        self._bucket, self._prefix = bucket, prefix
        self._bodies: list[bytes] = []
        self._size = 0

    def add(self, body: bytes) -> None:
        self._bodies.append(body)
        self._size += len(body)
        if self._size >= _OBJECT_SIZE:
            self.flush()

    def flush(self) -> None:
        if self._bodies:
            stores.put_batch(self._bucket, f"{self._prefix}{uuid.uuid4().hex}", self._bodies)
        self._bodies, self._size = [], 0


def transform_all(stylesheet: Path, bucket: str, files: Sequence[Path]) -> None:
    transform = etree.XSLT(etree.parse(stylesheet), regexp=False)
    inputs, outputs = _Batches(bucket, "in/"), _Batches(bucket, "out/")
    for path in files:
        inputs.add(body := path.read_bytes())
        outputs.add(lxml_loop.serialised(transform(etree.fromstring(body))))
    inputs.flush()
    outputs.flush()
