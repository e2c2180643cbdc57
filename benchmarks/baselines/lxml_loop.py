"""The orders job in bare lxml. The other baselines do their XML work with these functions too."""

import threading
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lxml import etree

from benchmarks.run import Outputs

_STYLESHEET = Path(__file__).parents[1] / "workloads" / "orders.xsl"


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.transform = etree.XSLT(etree.parse(_STYLESHEET), regexp=False)


_compiled = _PerThread()


def orders(path: Path | str) -> Iterator[etree._Element]:
    for _, order in etree.iterparse(path, tag="order"):
        yield order
        order.clear()
        if (earlier := order.getprevious()) is not None and (parent := order.getparent()) is not None:
            parent.remove(earlier)


def parts(path: Path | str) -> Iterator[bytes]:
    return (etree.tostring(order, encoding="utf-8", with_tail=False) for order in orders(path))


def serialised(result: Any) -> bytes:
    """A stylesheet's result, as its `xsl:output` asks."""
    return bytes(result)


def invoice(order: etree._Element) -> tuple[str, bytes]:
    """An order's key and its result."""
    country = next(order.iter("country")).text
    return f"{country}-{order.get('id')}", serialised(_compiled.transform(order))


def invoice_of(part: bytes) -> tuple[str, bytes]:
    return invoice(etree.fromstring(part))


def discard(path: Path) -> None:
    deque(map(invoice, orders(path)), maxlen=0)


def outputs(path: Path) -> Outputs:
    return Outputs.of(invoice(order)[1] for order in orders(path))
