"""Native vector environments, which step a whole batch in one call."""

from collections.abc import Iterator, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode, VectorEnv

from anypolicy.envs import registry
from anypolicy.envs.making import check_spaces
from anypolicy.errors import EpisodeError, UsageError
from anypolicy.observations import all_valid
from anypolicy.running.episodes import Episode, Job, Task
from anypolicy.running.loop import play
from anypolicy.spaces import Array, join, leaves, split

_WIDTH = 1024


def has_native_vector(job: Job) -> bool:
    """Native forms do their own preprocessing, if any, so an agent with ours cannot use them."""
    spec, recipe = job.env.origin, job.agent.environment
    native = isinstance(spec, EnvSpec) and spec.vector_entry_point is not None
    return native and not (recipe.wrappers or recipe.missing or registry.is_atari(spec))


class VectorRunner:
    def run(self, job: Job, tasks: Sequence[Task]) -> Iterator[Episode]:
        if job.max_steps:
            raise UsageError("One lane of a vector environment cannot be cut short. Leave out max_steps.")
        env = job.env.origin if job.env.is_instance else _make(job, len(tasks))
        try:
            check_spaces(job.agent, env.single_observation_space, env.single_action_space, job.env.name)
            yield from play(job, VectorLanes(job, env, tasks))
        finally:
            if not job.env.is_instance:
                env.close()


def _make(job: Job, episodes: int) -> VectorEnv[Any, Any, Any]:
    rounds = -(-episodes // _WIDTH)
    width = min(episodes, job.batch_size or -(-episodes // rounds))
    try:
        return gymnasium.make_vec(job.env.origin, width, "vector_entry_point", **job.env.kwargs)
    except Exception as error:
        raise UsageError(f"Could not make the vector form of {job.env.name}: {error}") from error


class VectorLanes:
    """Lane i plays tasks i, i + width and so on, so that quick lanes do not add more short episodes."""

    def __init__(self, job: Job, env: VectorEnv[Any, Any, Any], tasks: Sequence[Task]) -> None:
        self._env, self._all, self._agent = env, tasks, job.agent
        mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        if mode == AutoresetMode.DISABLED:
            raise UsageError(
                "The vector environment must reset its lanes itself. Choose another autoreset_mode."
            )
        self._resets_late = mode == AutoresetMode.NEXT_STEP
        self.tasks: list[Any] = [None] * env.num_envs
        self._next, self._unfinished = list(range(env.num_envs)), len(tasks)
        self._busy = np.zeros(env.num_envs, bool)
        self._resetting: list[int] | None = None
        self._leaves = list(leaves(job.agent.observation_space).values())
        self._observations = self._guarded(env.reset, seed=tasks[0].seed)[0]

    def step(self, actions: Sequence[Array]) -> tuple[Any, list[int]]:
        batch = join(self._agent.action_space, [values.copy() for values in actions])
        self._observations, rewards, terminated, truncated, _ = self._guarded(self._env.step, batch)
        return rewards, np.flatnonzero(np.logical_or(terminated, truncated) & self._busy).tolist()

    def refill(self, ended: Sequence[int]) -> list[int]:
        ready = list(ended)
        if self._resetting is None:  # the first call, in which nothing has really ended
            self._resetting = []
        elif ready or self._resetting:
            self._unfinished -= len(ready)
            self._busy[ready] = False
            if self._resets_late:
                ready, self._resetting = self._resetting, ready
        begun = [lane for lane in ready if self._next[lane] < len(self._all)]
        for lane in begun:
            self.tasks[lane] = self._all[self._next[lane]]
            self._next[lane] += len(self.tasks)
            self._busy[lane] = True
        return begun

    def restarted(self) -> list[int]:
        return []

    def narrow(self) -> list[int] | None:
        return None if self._unfinished else []

    def show(self, targets: Sequence[Array]) -> None:
        batches = split(self._agent.observation_space, self._observations)
        for leaf, target, values in zip(self._leaves, targets, batches, strict=True):
            target[...] = values
            if not all_valid(leaf, target) or (target.dtype.kind != "f" and (target != values).any()):
                raise EpisodeError(f"The vector environment gave NaN, or an observation outside {leaf}.")

    def _guarded(self, call: Any, *arguments: Any, **keywords: Any) -> Any:
        try:
            return call(*arguments, **keywords)
        except Exception as error:
            raise EpisodeError(
                f"The vector environment (seed {self._all[0].seed}) failed: {type(error).__name__}: {error}"
            ) from error
