"""`record`."""

import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from anypolicy import spaces
from anypolicy.agent import Agent
from anypolicy.envs.making import EnvLike
from anypolicy.errors import UsageError
from anypolicy.recording.format import Columns
from anypolicy.running.episodes import Episode, Moment, Observer, Tasks, check_counts
from anypolicy.running.evaluation import make_job
from anypolicy.running.local import LocalRunner
from anypolicy.saving import checked_target, replacing
from anypolicy.seeds import checked_seed

PathLike = str | os.PathLike[str] | None


def record(
    agent: Agent,
    env: EnvLike = None,
    output: PathLike = None,
    *,
    episodes: int = 1,
    seed: int | None = 0,
    deterministic: bool = True,
    max_steps: int | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    video: PathLike = None,
    plot: PathLike = None,
    overwrite: bool = False,
    on_episode: Callable[[Episode], object] | None = None,
) -> list[Episode]:
    """Play the episodes that `evaluate` would, and save every step to the `.npz` file `output`.

    The first episode has `seed` itself, so a seed that an evaluation reported replays that episode.
    `video` (.mp4 or .gif) shows all the episodes, and `plot` (.png, .svg or .pdf) the first.
    """
    check_counts(episodes=episodes)
    given = {"output": output, "video": video, "plot": plot}
    targets = {name: checked_target(path, overwrite) for name, path in given.items() if path is not None}
    if not targets or len({path.resolve() for path in targets.values()}) < len(targets):
        raise UsageError("Name a file of its own for each of output (.npz), video and plot that you want.")
    job = make_job(agent, env, env_kwargs, deterministic, max_steps, 1)
    seed, played = checked_seed(seed), []
    with ExitStack() as stack:
        observers: list[Observer] = []
        scratch = {name: stack.enter_context(replacing(path)) for name, path in targets.items()}
        if "output" in scratch:
            observers.append(steps := _Steps(agent, Columns(stack, scratch["output"].parent)))
        if "plot" in scratch:
            from anypolicy.recording.plot import Plot

            observers.append(Plot(agent, scratch["plot"], job.env.name))
        if "video" in scratch:
            from anypolicy.recording.video import Video, rendering

            observers.append(stack.enter_context(Video(scratch["video"])))
            job = replace(job, env=rendering(job.env))
        for episode in LocalRunner(observers).run(job, Tasks(seed, range(episodes))):
            played.append(episode)
            if on_episode is not None:
                on_episode(episode)
        if "output" in scratch:
            steps.save(scratch["output"], env=job.env.name, seed=seed, deterministic=deterministic)
    return played


class _Steps:
    def __init__(self, agent: Agent, columns: Columns) -> None:
        self.agent, self.columns = agent, columns
        self.observations = list(spaces.leaves(agent.observation_space, "observation"))
        self.actions = list(spaces.leaves(agent.action_space, "action"))

    def on_step(self, moment: Moment) -> None:
        row: dict[str, Any] = {
            "episode_start": moment.start,
            "seed": np.int64(moment.task.seed),
            "reward": moment.reward,
        }
        row["episode"] = np.int64(moment.task.number)
        row.update(
            zip(
                self.observations, spaces.split(self.agent.observation_space, moment.observation), strict=True
            )
        )
        row.update(zip(self.actions, spaces.split(self.agent.action_space, moment.action), strict=True))
        row.update((f"output/{name}", values) for name, values in moment.outputs.items())
        row.update((f"state/{name}", values) for name, values in moment.state.items())
        self.columns.append(row)

    def on_episode(self, episode: Episode) -> None:
        self.columns.append({f"episodes/{name}": value for name, value in episode._asdict().items()})

    def save(self, path: Path, **settings: Any) -> None:
        agent = self.agent
        described = {
            "observation_space": spaces.to_json(agent.observation_space),
            "action_space": spaces.to_json(agent.action_space),
            "state_spec": asdict(agent.state_spec),
        }
        self.columns.save(path, {**settings, **described})
