"""Sharing tasks among workers, wherever they run."""

import logging
import pickle
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

from anypolicy.errors import ChildError, EpisodeError
from anypolicy.running.episodes import Episode, Job, Task
from anypolicy.running.worker import job_message

_SHARE = 4096  # tasks; a long job is dealt in shares, so that a slow worker takes fewer
_ATTEMPTS = 3

log = logging.getLogger("anypolicy")


class Remote(Protocol):
    """A running `Worker`."""

    def ask(self, message: bytes) -> bytes:
        """Raises ChildError if the worker has died."""

    def close(self) -> object: ...


def share_out(
    job: Job, tasks: Sequence[Task], workers: int, start: Callable[[], Remote]
) -> Iterator[Episode]:
    workers = min(workers, len(tasks))
    pool = _Pool(job_message(job), start)
    shares = workers * -(-len(tasks) // (workers * _SHARE))
    for index in range(shares):
        pool.shares.put(tasks[index::shares])
    threads = [threading.Thread(target=pool.serve, daemon=True) for _ in range(workers)]
    try:
        for thread in threads:
            thread.start()
        unfinished = len(tasks)
        while unfinished:
            report = pool.reports.get()
            if isinstance(report, Exception):
                raise report
            unfinished -= len(report)
            yield from report
    finally:
        pool.stop()
        for thread in filter(threading.Thread.is_alive, threads):
            thread.join()


class _Pool:
    def __init__(self, job: bytes, start: Callable[[], Remote]) -> None:
        self.job, self.start = job, start
        self.shares: queue.SimpleQueue[Sequence[Task]] = queue.SimpleQueue()
        self.reports: queue.SimpleQueue[list[Episode] | Exception] = queue.SimpleQueue()
        self.remotes: list[Remote] = []
        self.lock, self.stopped = threading.Lock(), False

    def stop(self) -> None:
        with self.lock:
            self.stopped = True
        for remote in self.remotes:
            remote.close()

    def serve(self) -> None:
        """One worker's thread. It outlives the worker, whose successor takes over what is left."""
        left: dict[int, Task] = {}
        deaths = 0
        while True:
            before = len(left)
            try:
                return self._feed(left)
            except ChildError as error:
                deaths = 1 if len(left) < before else deaths + 1
                if self.stopped:
                    return None
                if deaths == _ATTEMPTS:
                    return self.reports.put(_gave_up(left, error))
                log.warning("A worker died; its %d unfinished episodes run again.", len(left))
            except Exception as error:
                return self.reports.put(error)

    def _feed(self, left: dict[int, Task]) -> None:
        with self.lock:
            if self.stopped:
                return
            self.remotes.append(remote := self.start())
        _call(remote, self.job)  # a worker takes a share only once it is really there
        while True:
            try:
                left.update(() if left else ((task.number, task) for task in self.shares.get_nowait()))
            except queue.Empty:
                return
            _call(remote, pickle.dumps(("begin", list(left.values()))))
            while left:
                episodes = _call(remote, pickle.dumps(("advance",)))
                for episode in episodes:
                    del left[episode.number]
                self.reports.put(episodes)


def _call(remote: Remote, message: bytes) -> Any:
    result, error = pickle.loads(remote.ask(message))
    if isinstance(error, ChildError):  # the worker lives; it is the agent's own child that failed
        raise EpisodeError(str(error)) from error
    if error is not None:
        raise error
    return result


def _gave_up(left: dict[int, Task], error: ChildError) -> EpisodeError:
    first = next(iter(left.values()), None)
    where = (
        f", with episode {first.number} (seed {first.seed}) and {len(left) - 1} more unfinished"
        if first
        else ""
    )
    return EpisodeError(f"A worker died {_ATTEMPTS} times running{where}. Try workers=1 to see why. {error}")
