"""What must not grow, and by how much it may differ all the same."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import psutil
import redis
import sqlalchemy as sa

from benchmarks.bench import Bench
from benchmarks.engine import Engine
from benchmarks.processes import CORES, family

_MB = 10**6


@dataclass(frozen=True)
class Gauge:
    name: str
    unit: str = ""
    growth: float | None = 1.1
    """The most that the last third may be, as a multiple of the middle one."""
    floor: float = 0.01
    """Smaller values count as this: two batches in flight are not twice as bad as one."""


def read(bench: Bench, cluster: Engine) -> dict[Gauge, float]:
    return dict([*_processes(bench, cluster), *_redis(bench), *_journal(cluster), *_store(bench)])


def _processes(bench: Bench, cluster: Engine) -> Iterator[tuple[Gauge, float]]:
    # A worker's later children come and go: they do its housekeeping.
    supervisor, *children = sorted(family(cluster.groups["workers"]), key=psutil.Process.create_time)
    named = {"Supervisor": supervisor} | {f"Worker {at}": it for at, it in enumerate(children[:CORES], 1)}
    named |= {role.title(): psutil.Process(cluster.groups[role][0]) for role in ("feeder", "console")}
    for name, process in named.items():
        with suppress(psutil.NoSuchProcess):
            yield Gauge(f"{name}, memory", " MB"), process.memory_info().rss / _MB
            yield Gauge(f"{name}, open files", growth=1.25, floor=20), process.num_fds()
    private = 0
    for process in family([bench.postgres.pid]):
        with suppress(psutil.NoSuchProcess):
            memory = process.memory_info()
            private += memory.rss - memory.shared
    yield Gauge("Postgres, private memory", " MB", 1.25), private / _MB


def _redis(bench: Bench) -> Iterator[tuple[Gauge, float]]:
    with redis.Redis.from_url(bench.redis.url) as broker:
        yield Gauge("Redis, memory", " MB"), broker.info("memory")["used_memory"] / _MB
        yield Gauge("Redis, keys", floor=20), broker.dbsize()


def _journal(cluster: Engine) -> Iterator[tuple[Gauge, float]]:
    def value(query: str) -> Any:
        return cluster.journal.database.value(sa.text(f"SELECT {query}"))

    yield Gauge("Batches, rows", growth=1.25, floor=10), value("count(*) FROM batches")
    yield Gauge("Batches, size", " MB", 1.25, 1), value("pg_total_relation_size('batches')") / _MB
    yield Gauge("Tickets, rows"), value("count(*) FROM tickets")
    # The row of a deleted pack is kept for 30 days, so that table levels off only then.
    packs = value("pg_total_relation_size('packs')")
    yield Gauge("Journal without the list of packs", " MB", 1.25), (cluster.journal_bytes() - packs) / _MB
    yield Gauge("List of packs", " MB", None), packs / _MB


def _store(bench: Bench) -> Iterator[tuple[Gauge, float]]:
    # Listing through S3 would be a load of its own. MinIO keeps a folder of files for each object.
    bucket = bench.s3.folder / "data" / os.environ["PAPERWAY_STORE_URL"].split("/")[2]
    size = 0
    for folder, _, names in os.walk(bucket):
        with suppress(FileNotFoundError):
            size += sum(os.stat(f"{folder}/{name}").st_size for name in names)
    yield Gauge("Store, size", " MB"), size / _MB
