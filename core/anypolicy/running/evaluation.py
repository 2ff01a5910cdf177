"""`run_episode` and `evaluate`."""

import logging
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from gymnasium.vector import VectorEnv

from anypolicy.agent import Agent, checked_agent
from anypolicy.envs.making import EnvLike, EnvSource
from anypolicy.errors import UsageError
from anypolicy.host import host
from anypolicy.running.episodes import Episode, Job, Runner, Task, Tasks, check_counts
from anypolicy.running.local import LocalRunner
from anypolicy.running.result import EPISODE_RECORD, Result
from anypolicy.running.vector import VectorRunner, has_native_vector
from anypolicy.seeds import checked_seed

log = logging.getLogger("anypolicy")


def make_job(agent: Agent, env: Any, env_kwargs: Mapping[str, Any] | None, *settings: Any) -> Job:
    source = EnvSource.resolve(checked_agent(agent).environment, env, env_kwargs)
    source.announce()
    if source.is_id:  # our loop always resets first, so that check would only cost time at each step
        source = replace(source, origin=replace(source.origin, order_enforce=False))
    return Job(agent, source, *settings)


def run_episode(
    agent: Agent,
    env: EnvLike = None,
    *,
    seed: int | None = None,
    deterministic: bool = True,
    max_steps: int | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
) -> Episode:
    """Play one episode from `env.reset(seed=seed)`. Without a seed, a fresh one is drawn and reported."""
    job = make_job(agent, env, env_kwargs, deterministic, max_steps)
    (episode,) = LocalRunner().run(job, [Task(0, checked_seed(seed))])
    return episode


def evaluate(
    agent: Agent,
    env: "EnvLike | VectorEnv[Any, Any, Any]" = None,
    *,
    episodes: int = 100,
    seed: int | None = 0,
    deterministic: bool = True,
    workers: int | Literal["auto"] | None = None,
    runner: Runner | str | None = None,
    vectorized: bool = False,
    batch_size: int | None = None,
    max_steps: int | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    on_episode: Callable[[Episode], object] | None = None,
) -> Result:
    """Play `episodes` episodes, each with its own seed derived from `seed`.

    The returns do not depend on `workers` (local processes), `runner` or `batch_size`. `vectorized`
    uses the environment's native vector form, whose returns repeat only for the same seed and
    `batch_size`. Ctrl-C returns the finished episodes, marked as partial.
    """
    check_counts(episodes=0 if episodes is None else episodes, workers=None if workers == "auto" else workers)
    job = make_job(agent, env, env_kwargs, deterministic, max_steps, batch_size)
    seed = checked_seed(seed)
    chosen = _choose_runner(job, workers, runner, vectorized or isinstance(env, VectorEnv))
    table, finished = np.zeros(episodes, EPISODE_RECORD), 0
    stream: Iterator[Episode] = chosen.run(job, Tasks(seed, range(episodes)))
    try:
        for episode in stream:
            table[episode.number] = episode
            finished += 1
            if on_episode is not None:
                on_episode(episode)
    except KeyboardInterrupt:
        if not finished:
            raise
        table = table[table["length"] > 0]
        log.warning("Interrupted: this result is partial, with %d of %d episodes.", len(table), episodes)
    finally:
        getattr(stream, "close", lambda: None)()
    replayable = not (isinstance(chosen, VectorRunner) or agent.state_spec.carries_over)
    return Result(table, job.env.name, seed, deterministic, len(table) < episodes, replayable)


def _choose_runner(
    job: Job, workers: int | str | None, runner: Runner | str | None, vectorized: bool
) -> Runner:
    spread = runner is not None or workers not in (None, 1, "auto")
    if job.agent.state_spec.carries_over:
        if isinstance(job.env.origin, VectorEnv):
            raise UsageError("With carry-over, episodes form one chain. Pass an id or one environment.")
        if spread or vectorized:
            log.warning(
                "With carry-over, episodes form one chain, so they run one at a time in this process."
            )
        return LocalRunner()
    if vectorized and (isinstance(job.env.origin, VectorEnv) or has_native_vector(job)):
        if spread:
            raise UsageError("A vector environment runs in one process. Leave out workers and the runner.")
        return VectorRunner()
    if vectorized:
        log.warning("%s has no native vector form for this agent; stepping separate copies.", job.env.name)
    if job.env.is_instance or not (spread or workers == "auto"):
        if spread:
            log.warning(
                "One environment cannot be copied, so episodes run one at a time. Pass an id or a factory."
            )
        return LocalRunner()
    if runner is None or isinstance(runner, str):
        return find_runner(runner or ("auto" if workers == "auto" else "processes"), workers=workers)
    return runner


def find_runner(name: str, **settings: Any) -> Runner:
    settings = {key: value for key, value in settings.items() if value not in (None, "auto")}
    found: Runner | None = host().manager.hook.anypolicy_runner(name=name, settings=settings)
    if found is None:
        raise UsageError(
            f"No plugin provides a runner named {name!r}. Ours are local, processes, auto and ray."
        )
    return found
