"""The runner for a Ray cluster that the user has started."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from anypolicy.errors import ChildError, UsageError, require
from anypolicy.running.episodes import Episode, Job, Task
from anypolicy.running.pool import share_out
from anypolicy.running.worker import Worker


@dataclass(frozen=True)
class RayRunner:
    """The nodes need anypolicy and the environment installed, but not the checkpoint's files."""

    address: str | None = None
    """Needed unless `ray.init` has been called. We never start a cluster."""
    workers: int | None = None
    """By default, one for each of the cluster's CPUs."""

    def run(self, job: Job, tasks: Sequence[Task]) -> Iterator[Episode]:
        require("ray", "ray", "Running on a Ray cluster")
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        os.environ.setdefault("RAY_ENABLE_AUTO_CONNECT", "0")
        ray = import_module("ray")
        ours = not ray.is_initialized()
        if ours:
            self._connect(ray)
        try:
            workers = self.workers or max(1, int(ray.cluster_resources().get("CPU", 1)))
            actor_class = ray.remote(num_cpus=1)(Worker)
            yield from share_out(job, tasks, workers, lambda: _Actor(ray, actor_class.remote()))
        finally:
            if ours:
                ray.shutdown()

    def _connect(self, ray: Any) -> None:
        if not self.address or self.address == "local":
            raise UsageError(
                "Give the address of a running Ray cluster, or call ray.init first. We start none."
            )
        try:
            ray.init(address=self.address, log_to_driver=False, logging_level="ERROR")
        except Exception as error:
            raise UsageError(f"Could not join the Ray cluster at {self.address}: {error}") from error


@dataclass(frozen=True)
class _Actor:
    ray: Any
    handle: Any

    def ask(self, message: bytes) -> bytes:
        try:
            reply: bytes = self.ray.get(self.handle.answer.remote(message))
        except self.ray.exceptions.RayError as error:
            raise ChildError(str(error)) from error
        return reply

    def close(self) -> None:
        self.ray.kill(self.handle)
