"""Documents that are sent to a TCP port."""

import re
import socket
import threading
import time
import uuid
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import closing
from functools import lru_cache, partial
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, IPvAnyNetwork, model_validator

from paperway.connectors import endpoint, tcp
from paperway.connectors.endpoint import Host, Port
from paperway.connectors.inline import Connected
from paperway.connectors.tcp import SocketResource
from paperway.core import limits, units
from paperway.core.body import Body
from paperway.core.errors import DocumentError, Outage
from paperway.core.resource import Resource
from paperway.core.units import Duration, Size
from paperway.feeders.attendants import Attendants
from paperway.feeders.feeder import Feeder
from paperway.feeders.source import Item, Source, Stash
from paperway.workers import logs

Prompt = Callable[[Collection[str]], None]
Delivery = Item[threading.Event]

_LOOK_EVERY, _PROMPT_EVERY = 0.2, 1.0

# A large document takes about 60 MB on its way to the store. Further ones wait.
_MOST_UPLOADS = 4

# Any web page can make a browser send a request to a port on its own machine.
_WEB_REQUEST = re.compile(rb"(GET|HEAD|POST|OPTIONS) /")
_TLS_HELLO = re.compile(rb"\x16\x03[\x00-\x04]..\x01", re.DOTALL)


class SocketScanner(Connected[SocketResource], Feeder):
    """Listen on a TCP port. Each connection brings one document, and gets `OK` once that is durable."""

    kind = SocketResource
    inline = {"host": "host", "port": "port"}
    default_period = 1.0

    host: Host = "127.0.0.1"
    """The address to listen on. Any but a loopback address needs `allowFrom`."""

    port: Port | None = None
    """The port to listen on."""

    allow_from: list[IPvAnyNetwork] = Field(default_factory=list)
    """The addresses and networks that may send, such as `10.1.0.0/16`. By default, this machine alone."""

    max_size: Size = Size(1024 * limits.MIB)
    """The largest document."""

    timeout: Annotated[Duration, Field(gt=0)] = 60.0
    """How long a sender may take over one document."""

    max_connections: Annotated[int, Field(gt=0, le=1000)] = 64
    """How many senders are served at once. Others wait their turn."""

    @model_validator(mode="after")
    def _guarded(self) -> Self:
        if not self.allow_from and not re.fullmatch(r"localhost|::1|127\.[\d.]+", self.host):
            raise ValueError(f"other machines can reach {self.host}. Say which may send, in allowFrom")
        if self.count_down or self.cron_schedule:
            raise ValueError("a socket listens all the time, so it takes no countDown or cronSchedule")
        return self

    def allows(self, peer: str) -> bool:
        address = ip_address(peer)
        return any(address in it for it in self.allow_from) if self.allow_from else address.is_loopback

    def source(self, folder: Path, resources: Mapping[str, Resource]) -> "Listener":
        return Listener(self, self.connection(resources))


class Listener(Source[threading.Event]):
    """Every feeder process listens. Where several share a machine, the others wait for the port."""

    deafness, senders_wait = "not listening", True

    def __init__(self, options: SocketScanner, resource: SocketResource) -> None:
        super().__init__()
        self._options, self._resource = options, resource
        self._waiting: dict[str, Delivery] = {}
        self._places = threading.Semaphore(options.max_connections)
        self._uploads = threading.Semaphore(_MOST_UPLOADS)
        self._allows = lru_cache(options.allows)
        self._closed = threading.Event()

    def listen(self, prompt: Prompt, stop: threading.Event, stash: Stash) -> None:
        host, port = self._resource.host, self._resource.port
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        with socket.create_server((host, port), family=family, backlog=1024) as listener:
            # Connections inherit this, so a crash resets them, and no sender takes it for a receipt.
            tcp.reset_on_close(listener, True)
            prompt(())
            with closing(
                Attendants(listener, self._places, partial(self._serve, prompt, stash))
            ) as attendants:
                attendants.check()
                while not stop.wait(_LOOK_EVERY):
                    attendants.check()

    def _serve(self, prompt: Prompt, stash: Stash, connection: socket.socket, peer: str) -> None:
        try:
            if not self._allows(peer):
                raise DocumentError(f"{peer} is not in allowFrom")
            with closing(_Incoming(connection, self._options, self._uploads)) as incoming:
                body = stash(incoming.read)
        except DocumentError as error:
            connection.sendall(tcp.REFUSAL + f"{error}\n".encode())
            return
        except Outage as outage:
            # A refusal would tell the sender to give up.
            logs.get_logger().warning("a large document is turned away", sender=peer, error=outage)
            return
        # A connection that brings nothing is a health check.
        if not body.size or self._hand_over(body, peer, prompt):
            tcp.reset_on_close(connection, False)
            connection.sendall(b"OK\n" if body.size else tcp.REFUSAL + b"the document is empty\n")

    def _hand_over(self, body: Body, peer: str, prompt: Prompt) -> bool:
        """Whether the document became durable before the scanner ended."""
        name, durable = uuid.uuid4().hex, threading.Event()
        place = f"tcp://{self._resource.host}:{self._resource.port}"
        attributes = {"sender": peer, "scan_path": place}
        self._waiting[name] = Item(name, name, body.size, durable, attributes, body=body)
        try:
            while not self._closed.is_set():
                # A prompt is spent even if the journal was away.
                prompt([name])
                if durable.wait(_PROMPT_EVERY):
                    break
            return durable.is_set()
        finally:
            self._waiting.pop(name, None)

    def items(self) -> Iterator[Delivery]:
        return iter(list(self._waiting.values()))

    def release(self, item: Delivery) -> None:
        self._waiting.pop(item.name, None)
        item.handle.set()

    def close(self) -> None:
        self._closed.set()


class _Incoming:
    """One document. Only waiting for its sender counts towards the time-out, and not waiting for us."""

    def __init__(
        self, connection: socket.socket, options: SocketScanner, uploads: threading.Semaphore
    ) -> None:
        self._connection, self._options, self._uploads = connection, options, uploads
        self._size, self._left = 0, options.timeout

    def read(self, most: int) -> bytes:
        options, started = self._options, time.monotonic()
        if self._left <= 0 or not endpoint.readable(self._connection, self._left):
            raise DocumentError(
                f"no end after {units.describe(options.timeout)}. Close the sending side when done"
            )
        block = self._connection.recv(most)
        self._left -= time.monotonic() - started
        if not self._size and (_WEB_REQUEST.match(block) or _TLS_HELLO.match(block)):
            raise DocumentError("this port takes plain documents, not HTTP or TLS")
        if (size := self._size + len(block)) > options.max_size:
            raise DocumentError(f"the document has more than {options.max_size:,} bytes, which is maxSize")
        if self._size <= limits.SMALL_BODY < size:
            self._uploads.acquire()
        self._size = size
        return block

    def close(self) -> None:
        if self._size > limits.SMALL_BODY:
            self._uploads.release()
