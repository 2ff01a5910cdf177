"""The environments behind a batch: one lane for each row."""

import time
from collections.abc import Iterator, Sequence
from math import prod
from operator import call
from typing import Any, Protocol

from anypolicy.envs.recipe import Restart
from anypolicy.envs.wrapping import Env, preprocessing_of
from anypolicy.errors import EpisodeError, UsageError
from anypolicy.observations import checked_leaves, write_rows
from anypolicy.running.episodes import Job, Task
from anypolicy.spaces import Array, Space, join, leaves, shape_of

_MAKING_SECONDS = 1.0
_SMALL_OBSERVATION = 1024


class Lanes(Protocol):
    tasks: list[Any]
    """Each lane's task, or None while it idles."""

    def step(self, actions: Sequence[Array]) -> tuple[Any, list[int]]:
        """Play a batch of actions. Returns the rewards, and the lanes whose episode ended."""

    def refill(self, ended: Sequence[int]) -> list[int]:
        """Move on from the episodes that ended. Returns the lanes in which one begins now."""

    def restarted(self) -> list[int]:
        """The lanes in which the agent starts afresh within an episode."""

    def narrow(self) -> list[int] | None:
        """Drop idle lanes. Returns those that are left, or None if all are."""

    def show(self, targets: Sequence[Array]) -> None:
        """Write the observations into a batch."""


class SeparateLanes:
    """Ordinary environments. A free lane takes the next task, which its seed alone decides."""

    def __init__(self, job: Job, envs: Sequence[Env], tasks: Iterator[Task]) -> None:
        self.envs, self._waiting = list(envs), tasks
        self._observation_space, self._action_space = job.agent.observation_space, job.agent.action_space
        self.tasks: list[Any] = [None] * len(envs)
        self._steps = [env.step for env in envs]
        self._observations: Sequence[Any] = [None] * len(envs)
        self._may_restart = preprocessing_of(envs[0]) is not None

    def step(self, actions: Sequence[Array]) -> tuple[Any, list[int]]:
        results: list[Any] = []
        try:
            results.extend(map(call, self._steps, _rows(self._action_space, actions)))
        except Exception as error:
            raise _failure(self.tasks[len(results)], error) from error
        try:
            self._observations, rewards, terminated, truncated, _ = zip(*results, strict=True)
        except (ValueError, TypeError):
            raise UsageError(
                "env.step must return (observation, reward, terminated, truncated, info)."
            ) from None
        if any(terminated) or any(truncated):
            return rewards, [lane for lane, result in enumerate(results) if result[2] or result[3]]
        return rewards, []

    def refill(self, ended: Sequence[int]) -> list[int]:
        if not ended:
            return []
        self._observations = observations = list(self._observations)
        for lane in ended:
            self.tasks[lane] = task = next(self._waiting, None)
            if task is not None:
                try:
                    observations[lane], _ = self.envs[lane].reset(seed=task.seed)
                except Exception as error:
                    raise _failure(task, error) from error
                self._check(lane, observations[lane])
        return [lane for lane in ended if self.tasks[lane] is not None]

    def restarted(self) -> list[int]:
        if not self._may_restart:
            return []
        return [lane for lane, each in enumerate(self._observations) if isinstance(each, Restart)]

    def narrow(self) -> list[int] | None:
        if None not in self.tasks:
            return None
        kept = [lane for lane, task in enumerate(self.tasks) if task is not None]
        columns: list[Sequence[Any]] = [self.envs, self.tasks, self._steps, self._observations]
        self.envs, self.tasks, self._steps, self._observations = ([each[i] for i in kept] for each in columns)
        return kept

    def show(self, targets: Sequence[Array]) -> None:
        if not write_rows(self._observation_space, self._observations, targets):
            for lane, observation in enumerate(self._observations):
                for target, values in zip(targets, self._check(lane, observation), strict=True):
                    target[lane] = values

    def _check(self, lane: int, observation: Any) -> list[Array]:
        try:
            return checked_leaves(self._observation_space, observation)
        except UsageError as error:
            raise _failure(self.tasks[lane], error) from None


def make_envs(job: Job, episodes: int) -> list[Env]:
    """As many copies as are worth having. Results do not depend on the number."""
    first = job.env.make_for(job.agent)
    if job.env.is_instance or job.agent.state_spec.carries_over:
        return [first]
    small = (
        sum(prod(shape_of(leaf)) for leaf in leaves(job.agent.observation_space).values())
        <= _SMALL_OBSERVATION
    )
    width = min(
        episodes, job.batch_size or (128 if small else 8), getattr(job.agent, "batch_limit", episodes)
    )
    envs, deadline = [first], time.monotonic() + _MAKING_SECONDS
    while len(envs) < width and (job.batch_size or time.monotonic() < deadline):
        env = job.env.make_for(job.agent)
        if env.unwrapped is first.unwrapped:  # a factory that hands out one instance
            break
        envs.append(env)
    return envs


def _rows(space: Space, actions: Sequence[Array]) -> Sequence[Any]:
    """Each lane's action, in memory of its own: an environment may keep it."""
    if space.shape is not None:  # an index stays numpy's, which Gymnasium checks sooner than an int
        return list(actions[0].copy())
    columns = [_rows(leaf, [values]) for leaf, values in zip(leaves(space).values(), actions, strict=True)]
    return [join(space, row) for row in zip(*columns, strict=True)]


def _failure(task: Task, error: Exception) -> EpisodeError:
    why = error if isinstance(error, UsageError) else f"{type(error).__name__}: {error}"
    return EpisodeError(
        f"The environment failed in episode {task.number} (seed {task.seed}): {why} "
        f"To see it again: anypolicy.run_episode(agent, env, seed={task.seed})."
    )
