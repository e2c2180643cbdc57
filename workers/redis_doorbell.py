"""The cluster's doorbell: a sorted set of messages for each lane, oldest first.

Dramatiq's own Redis lists would not do. Ringing twice must leave one message, so that the sweeper
can ring for a backlog without flooding Redis. A process must wait on just the lanes that it has
room for, without polling. And since the journal holds the lease, nothing needs acknowledging.
"""

import time
import uuid
from collections.abc import Collection, Sequence
from contextlib import suppress

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from paperway.core.errors import Outage
from paperway.journal.due import Due
from paperway.workers import logs
from paperway.workers.doorbell import Lane

_LANES_MAX_AGE = 0.25
_QUIET_AFTER_FAULT = 1.0


class RedisDoorbell:
    def __init__(self, url: str, installation: str) -> None:
        self._redis = redis.Redis.from_url(
            url,
            socket_connect_timeout=2,
            socket_timeout=3,
            retry=Retry(NoBackoff(), 1),
            decode_responses=True,
        )
        self._prefix = f"paperway:{{{installation}}}"
        self._interruptions = f"{self._prefix}:interrupt:{uuid.uuid4().hex}"
        self._lanes: list[Lane] = []
        self._lanes_read = self._failed = float("-inf")

    def _key(self, lane: Lane) -> str:
        return f"{self._prefix}:lane:{lane[0]}:{lane[1]}"

    def ring(self, batches: Sequence[Due]) -> None:
        # While Redis is away, senders and workers must not each wait for it to time out.
        if not batches or time.monotonic() - self._failed < _QUIET_AFTER_FAULT:
            return
        lanes: dict[Lane, dict[str, float]] = {}
        for it in batches:
            # Padding makes batches of the same age sort by id.
            lanes.setdefault(it.lane, {})[f"{it.batch:016} {it.queue} {it.stage}"] = it.since
        pipe = self._redis.pipeline(transaction=False)
        pipe.sadd(f"{self._prefix}:lanes", *(" ".join(lane) for lane in lanes))
        for lane, messages in lanes.items():
            pipe.zadd(self._key(lane), messages)
        try:
            pipe.execute()
        except redis.RedisError as error:
            self._failed = time.monotonic()
            logs.get_logger().warning("Redis is unavailable; batches wait in the journal", error=error)

    def listen(self, queues: Collection[str] | None, busy: Collection[Lane], timeout: float) -> Due | None:
        try:
            self._read_lanes()
            free = [it for it in self._lanes if it not in busy and (not queues or it[0] in queues)]
            popped = self._redis.bzpopmin(
                [self._interruptions, *map(self._key, free)], min(timeout, _LANES_MAX_AGE)
            )
        except redis.RedisError as error:
            raise Outage(f"Redis is unavailable: {error}") from None
        if not popped or popped[0] == self._interruptions:
            return None
        batch, queue, stage = str(popped[1]).split(" ")
        found = Due(int(batch), queue, stage, float(popped[2]))
        # Redis serves the first key that has a message, so a lane that was served goes to the back.
        self._lanes.append(self._lanes.pop(self._lanes.index(found.lane)))
        return found

    def _read_lanes(self) -> None:
        if time.monotonic() - self._lanes_read >= _LANES_MAX_AGE:
            listed = {tuple(str(it).split(" ")) for it in self._redis.smembers(f"{self._prefix}:lanes")}
            self._lanes += [(queue, pipeline) for queue, pipeline in listed.difference(self._lanes)]
            self._lanes_read = time.monotonic()

    def ping(self) -> None:
        try:
            self._redis.ping()
        except redis.RedisError as error:
            raise Outage(f"Redis is unavailable: {error}") from None

    def interrupt(self) -> None:
        with suppress(redis.RedisError):
            pipe = self._redis.pipeline(transaction=False)
            pipe.zadd(self._interruptions, {"": 0})
            pipe.expire(self._interruptions, 60)
            pipe.execute()
