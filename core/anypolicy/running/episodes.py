"""What runners are given and what they report."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple, Protocol

from anypolicy.agent import Agent, Nested
from anypolicy.envs.making import EnvSource
from anypolicy.envs.wrapping import Env
from anypolicy.errors import UsageError
from anypolicy.limits import MAX_EPISODES
from anypolicy.seeds import episode_seed
from anypolicy.spaces import Array


class Task(NamedTuple):
    """An episode to play. Its seed decides the environment's start and every sample."""

    number: int
    seed: int


@dataclass(frozen=True)
class Tasks(Sequence[Task]):
    """The episodes of an evaluation, assigned before any runs, and made only as they are needed."""

    seed: int
    numbers: range

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, index: Any) -> Any:
        chosen = self.numbers[index]
        return (
            Tasks(self.seed, chosen)
            if isinstance(chosen, range)
            else Task(chosen, episode_seed(self.seed, chosen))
        )


class Episode(NamedTuple):
    number: int
    """Its place in the evaluation."""
    seed: int
    total_reward: float
    length: int
    capped: bool = False
    """Whether `max_steps` cut it short."""


@dataclass(frozen=True)
class Job:
    """How to play. Only the agent, the environment, `deterministic` and `max_steps` affect results."""

    agent: Agent
    env: EnvSource
    deterministic: bool = True
    max_steps: int | None = None
    batch_size: int | None = None

    def __post_init__(self) -> None:
        check_counts(max_steps=self.max_steps, batch_size=self.batch_size)


def check_counts(**counts: int | None) -> None:
    for name, count in counts.items():
        if count is not None and not (isinstance(count, Integral) and 1 <= int(count) <= MAX_EPISODES):
            raise UsageError(f"{name} must be a whole number from 1 to {MAX_EPISODES:,}, not {count!r}.")


class Runner(Protocol):
    def run(self, job: Job, tasks: Sequence[Task]) -> Iterator[Episode]:
        """Play each task once and yield the episodes as they end. Closing the iterator stops all work."""


class Moment(NamedTuple):
    """One decision, seen before the environment answers it. Copy what you keep."""

    task: Task
    env: Env
    start: bool
    """Whether the agent's state was reset for this step."""
    observation: Nested
    reward: float
    """The reward that came with the observation."""
    action: Nested
    outputs: Mapping[str, Array]
    state: Mapping[str, Array]


class Observer(Protocol):
    def on_step(self, moment: Moment) -> None: ...

    def on_episode(self, episode: Episode) -> None: ...
