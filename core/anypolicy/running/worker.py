"""A worker's side of a shared evaluation, the same in a local process and on a cluster."""

import pickle
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from typing import Any

import cloudpickle
import gymnasium

from anypolicy.envs import registry
from anypolicy.errors import AnyPolicyError, EpisodeError, UsageError
from anypolicy.running.episodes import Episode, Job
from anypolicy.running.local import LocalRunner

_REPORT_SECONDS = 0.1


def job_message(job: Job) -> bytes:
    """The job, with the ids that only this process has registered, which a factory may use."""
    own = []
    for spec in gymnasium.registry.values():
        if not registry.is_stock(spec):
            with suppress(Exception):
                own.append(cloudpickle.dumps(spec))
    atari = "ale_py" in sys.modules and not job.env.is_id
    try:
        return pickle.dumps(("accept", cloudpickle.dumps(job), own, atari))
    except Exception as error:
        raise UsageError(
            f"The agent or the environment's factory cannot be sent to a worker: {error}"
        ) from error


class Worker:
    """Is sent a job, then shares of its tasks, and is asked for episodes until each share is done."""

    def answer(self, message: bytes) -> bytes:
        try:
            call, *arguments = pickle.loads(message)
            return pickle.dumps((getattr(self, call)(*arguments), None))
        except Exception as error:
            failure = (
                error if isinstance(error, AnyPolicyError) else EpisodeError(f"A worker failed: {error!r}")
            )
            failure.add_note("In the worker:\n" + "".join(traceback.format_exception(error)))
            return pickle.dumps((None, failure))

    def accept(self, job: bytes, specs: list[bytes], atari: bool) -> None:
        if atari:
            import_module("ale_py")
        for packed in specs:
            with suppress(Exception):
                spec = pickle.loads(packed)
                gymnasium.registry.setdefault(spec.id, spec)
        self.job: Job = pickle.loads(job)

    def begin(self, tasks: Any) -> None:
        self.stream: Iterator[Episode] = LocalRunner().run(self.job, tasks)
        self.unfinished = len(tasks)

    def advance(self) -> list[Episode]:
        """The next episodes to end. With a share's last one, its environments have been closed."""
        episodes, deadline = [], time.monotonic() + _REPORT_SECONDS
        for episode in self.stream:
            episodes.append(episode)
            self.unfinished -= 1
            if self.unfinished and time.monotonic() > deadline:
                break
        return episodes
