"""Runners on this machine's cores."""

import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

from anypolicy.process.child import channel
from anypolicy.process.parent import Child
from anypolicy.running.episodes import Episode, Job, Task
from anypolicy.running.lanes import SeparateLanes
from anypolicy.running.local import LocalRunner
from anypolicy.running.loop import play
from anypolicy.running.pool import share_out
from anypolicy.running.worker import Worker

_WORTH_WORKERS = 3.0  # seconds of episodes played singly, which is about a second in batches


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Process:
    """A fresh interpreter, which never imports the caller's script. So notebooks work, with no guard."""

    def __init__(self) -> None:
        env = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)), "OPENBLAS_NUM_THREADS": "1"}
        self._child = Child("The worker", [sys.executable, "-P", "-m", __name__], env)

    def ask(self, message: bytes) -> bytes:
        return self._child.ask(message, timeout=None)

    def close(self) -> None:
        self._child.close()


@dataclass(frozen=True)
class ProcessRunner:
    workers: int | None = None
    """By default, one for each core."""

    def run(self, job: Job, tasks: Sequence[Task]) -> Iterator[Episode]:
        return share_out(job, tasks, self.workers or usable_cores(), _Process)


class AutoRunner:
    """Plays the first episode here, and the rest on every core if its length says that this pays."""

    def run(self, job: Job, tasks: Sequence[Task]) -> Iterator[Episode]:
        if len(tasks) < 3 or usable_cores() < 2 or hasattr(job.agent, "batch_limit"):
            yield from LocalRunner().run(job, tasks)
            return
        with closing(job.env.make_for(job.agent)) as env:
            started = time.monotonic()
            yield from play(job, SeparateLanes(job, [env], iter(tasks[:1])))
            long = (time.monotonic() - started) * len(tasks) > _WORTH_WORKERS
        yield from (ProcessRunner() if long else LocalRunner()).run(job, tasks[1:])


if __name__ == "__main__":
    channel.serve(Worker().answer)
