"""Messages that wait in a JMS queue."""

import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO

from paperway.connectors import stomp
from paperway.connectors.stomp import QueueName, Stomp, StompResource
from paperway.connectors.stomp_frames import Frame
from paperway.core import media_types
from paperway.core.resource import Resource
from paperway.feeders.feeder import Feeder
from paperway.feeders.scan import GROUP_COUNT, GROUP_SIZE
from paperway.feeders.source import Item, Source, arrival_key

# A queue counts as empty after this much silence. A scan that has its own connection waits longer.
_QUIET, _QUIET_AT_LAST = 0.02, 1.0

# A page ends after this much. ActiveMQ pauses after every 200 messages, until they are acknowledged.
_PAUSE = 0.003

# A busy queue's scan ends after this long, so that the scanner reports its state.
_LONGEST_SCAN = 5.0

# No page gathers messages for longer than this, so that a trickle is not held back.
_LONGEST_PAGE = 0.25


class JmsScanner(Feeder):
    """Take each message of a queue, and acknowledge it once it is durable. Its headers are in `jms`."""

    default_period = 0.1

    resource_name: str
    """A `stomp` resource."""

    destination: QueueName
    """The queue's name."""

    selector: str | None = None
    """A JMS selector, such as `country = 'DE'`. Other messages stay in the queue."""

    def resources(self) -> Mapping[str, type[Resource]]:
        return {self.resource_name: StompResource}

    def source(self, folder: Path, resources: Mapping[str, Resource]) -> "Queue":
        resource = resources[self.resource_name]
        assert isinstance(resource, StompResource)
        return Queue(self, resource)


class Queue(Source[Frame]):
    def __init__(self, options: JmsScanner, resource: StompResource) -> None:
        super().__init__()
        self._options, self._resource = options, resource
        self._client: Stomp | None = None
        self._held: dict[str, Item[Frame]] = {}
        self._accepted: list[Frame] = []
        # Between rare scans, a subscription would only keep messages from other consumers.
        rare = options.cron_schedule or options.count_down or options.pause() > stomp.HEARTBEAT / 3
        self._stays = not rare

    def items(self) -> Iterator[Item[Frame]]:
        try:
            yield from self._pages()
        except Exception:
            self.close()
            raise
        if not self._stays:
            self.close()

    def _pages(self) -> Iterator[Item[Frame]]:
        if self._client is None:
            self._client = Stomp(self._resource, consuming=True)
            self._client.subscribe(self._options.destination, self._options.selector, GROUP_COUNT)
        client, deadline = self._client, time.monotonic() + _LONGEST_SCAN
        # What an earlier scan could not accept comes first: the broker does not send it again.
        page = list(self._held.values()) or self._gather(client)
        while True:
            for item in page:
                item.ends_page = item is page[-1]
                yield item
            accepted, self._accepted = self._accepted, []
            client.acknowledge(accepted)
            if (
                not page
                or (self._stays and time.monotonic() > deadline)
                or not (page := self._gather(client))
            ):
                return

    def _gather(self, client: Stomp) -> list[Item[Frame]]:
        page: list[Item[Frame]] = []
        size, wait = 0, _QUIET if self._stays else _QUIET_AT_LAST
        deadline = time.monotonic() + wait + _LONGEST_PAGE
        while len(page) < GROUP_COUNT and size < GROUP_SIZE and time.monotonic() < deadline:
            if (message := client.receive(_PAUSE if page else wait)) is None:
                break
            page.append(item := self._item(message, client.server))
            self._held[item.key] = item
            size += item.size
        return page

    def _item(self, message: Frame, server: str) -> Item[Frame]:
        headers = {name: it for name, it in message.headers.items() if name not in ("ack", "subscription")}
        media_type, encoding = media_types.parse(headers.get("content-type"))
        if "content-length" not in headers:
            # A text message, which the broker has put into UTF-8.
            encoding = "utf-8"
        name, queue = headers["message-id"], self._options.destination
        attributes = {stomp.HEADERS: headers, "scan_path": f"{server}/{queue}"}
        return Item(
            name, arrival_key(queue, name), message.body.size, message, attributes, media_type, encoding
        )

    def open(self, item: Item[Frame]) -> AbstractContextManager[IO[bytes]]:
        return item.handle.body.open()

    def release(self, item: Item[Frame]) -> None:
        if self._held.pop(item.key, None):
            self._accepted.append(item.handle)

    def stand_by(self) -> None:
        self.close()

    def close(self) -> None:
        client, self._client, self._held, self._accepted = self._client, None, {}, []
        if client:
            client.close()
