"""What every measure is given: sizes, servers, a scratch folder and a stopwatch."""

import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Self, TextIO
from unittest import mock

import httpx
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.processes import cpu_seconds
from benchmarks.run import Outputs, Run
from devtools.servers import Minio, Postgres, Redis
from devtools.watchdog import Watchdog


class Bench:
    """Servers start when they are first used, and stop when the block ends."""

    def __init__(self, scale: float = 1.0, repeat: int = 3, only: Sequence[str] = ()) -> None:
        self.scale, self.repeat, self._only = scale, repeat, only
        self.history: list[tuple[str, list[Run]]] = []
        self._stack = ExitStack()
        self._servers: dict[str, Sequence[int]] = {}
        self.folder = Path(self._stack.enter_context(tempfile.TemporaryDirectory(prefix="paperway-bench-")))
        self._stack.enter_context(Watchdog(folder=self.folder))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def scaled(self, count: int, least: int = 1) -> int:
        return max(least, round(count * self.scale))

    def wants(self, case: str) -> bool:
        """For measures with many cases: whether `--only` names a part of this one's title."""
        return not self._only or any(word.lower() in case.lower() for word in self._only)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            yield Path(folder)

    @contextmanager
    def input_file(self, path: Path) -> Iterator[TextIO]:
        with path.open("w", encoding="utf-8", newline="") as file:
            yield file
            # Writing it back to disk later would slow whoever runs first.
            file.flush()
            os.fsync(file.fileno())

    @cached_property
    def redis(self) -> Redis:
        server = self._stack.enter_context(Redis())
        self._servers["Redis"] = [server.pid]
        return server

    @cached_property
    def postgres(self) -> Postgres:
        server = self._stack.enter_context(Postgres())
        self._servers["Postgres"] = [server.pid]
        return server

    @cached_property
    def s3(self) -> Minio:
        """From here on, boto3 finds this server, in this process and in those that it starts."""
        server = self._stack.enter_context(Minio(settings={"MINIO_PROMETHEUS_AUTH_TYPE": "public"}))
        files = {"AWS_CONFIG_FILE": os.devnull, "AWS_SHARED_CREDENTIALS_FILE": os.devnull}
        self._stack.enter_context(mock.patch.dict(os.environ, server.aws_env | files))
        self._servers["S3"] = [server.pid]
        return server

    def s3_requests(self) -> float:
        """How many requests the S3 server has answered, by its own count."""
        page = httpx.get(f"{self.s3.url}/minio/metrics/v3/api/requests", trust_env=False).raise_for_status()
        samples = (it for family in text_string_to_metric_families(page.text) for it in family.samples)
        return sum(it.value for it in samples if it.name == "minio_api_requests_total")

    @contextmanager
    def timed(self, **groups: Sequence[int]) -> Iterator[Run]:
        """Each keyword names processes to count CPU time for, with their children.

        The servers are always counted, and so is this process, as `driver`: it feeds and waits.
        """

        def used() -> dict[str, float]:
            counted = {name: cpu_seconds(pids) for name, pids in (groups | self._servers).items()}
            return counted | {"driver": time.process_time()}

        # What setting up left to write would otherwise hold up the first commits, for up to a second.
        os.sync()
        run, before = Run(), used()
        start, before["driver"] = time.perf_counter(), time.process_time()
        yield run
        run.seconds, driver = time.perf_counter() - start, time.process_time()
        run.cpu = {name: it - before.get(name, 0) for name, it in (used() | {"driver": driver}).items()}

    def interleave(
        self, contenders: Mapping[str, Callable[[], Run]], *, same_outputs: bool = True
    ) -> dict[str, list[Run]]:
        """Run each in turn, `repeat` times. Contenders with unlike inputs check their own outputs."""
        runs: dict[str, list[Run]] = {name: [] for name in contenders}
        for _ in range(self.repeat):
            for name, contender in contenders.items():
                runs[name].append(run := contender())
                print(f"  {name}: {run.documents:,} in {run.seconds:.2f} s", file=sys.stderr, flush=True)
            if same_outputs:
                *others, (baseline, expected) = ((name, it[-1].outputs) for name, it in runs.items())
                for name, outputs in others:
                    (outputs or Outputs()).check(name, expected or Outputs(), baseline)
        self.history += runs.items()
        return runs
