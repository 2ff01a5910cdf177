"""The runner that plays in this process. Every other runner is a number of these."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from anypolicy.running.episodes import Episode, Job, Observer, Task
from anypolicy.running.lanes import SeparateLanes, make_envs
from anypolicy.running.loop import play


@dataclass(frozen=True)
class LocalRunner:
    observers: Sequence[Observer] = ()

    def run(self, job: Job, tasks: Sequence[Task]) -> Iterator[Episode]:
        envs = make_envs(job, len(tasks))
        try:
            yield from play(job, SeparateLanes(job, envs, iter(tasks)), self.observers)
        finally:
            for env in () if job.env.is_instance else envs:
                env.close()
