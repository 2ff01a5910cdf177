"""An agent's observation space and environment, of which a checkpoint holds only hints."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from anypolicy.plugin import (
    EnvInfo,
    EnvRecipe,
    Request,
    Space,
    UsageError,
    Wrapper,
    box,
    shape_of,
    summary,
)

ATARI_SCREEN = 84
_ATARI_WIDTH = 160
_ALL_ATARI_ACTIONS = 18
_ASK_FOR_REPEAT = (
    "The files do not say how many frames each action lasted: SEED's --num_action_repeats was 4 by default "
    "until August 2020, and 1 since. Pass action_repeat= (--action-repeat) when loading, or an environment "
    "that is already preprocessed."
)


def vector(width: int) -> Space:
    return box(-np.inf, np.inf, [width])


def picture(height: int, width: int, channels: int, dtype: type[np.integer] = np.uint8) -> Space:
    return box(0, np.iinfo(dtype).max, [height, width, channels], dtype)


def screen() -> Space:
    """What SEED's Atari preprocessing shows."""
    return picture(ATARI_SCREEN, ATARI_SCREEN, 1)


def shows_raw_screen(env: EnvInfo) -> bool:
    return env.is_atari and shape_of(env.observation_space)[1:2] == (_ATARI_WIDTH,)


def stored_env_id(request: Request, folder: Path) -> str | None:
    """The environment in the flags that PPO leaves, unless the run swapped its MuJoCo model."""
    file = request.files.find(folder, "learner_flags.txt")
    flags = dict(re.findall(r"^--(\w+)=(.+)\n", request.files.text(file), re.MULTILINE)) if file else {}
    return None if "mujoco_model" in flags else flags.get("env_name")


def observation_space(
    request: Request,
    env: EnvInfo | None,
    reads: str,
    fits: Callable[[Space], bool],
    usual: Space | None,
    stand_in: Space | None = None,
) -> Space:
    """The caller's space or the environment's, else the `usual` one for these weights.

    `reads` describes, for a message, the spaces that the network `fits`.
    """
    given = request.observation_space
    if given is None and env is not None:
        raw_game = shows_raw_screen(env)
        if raw_game and fits(screen()):
            return request.space("observation_space", screen(), "SEED's Atari preprocessing")
        if fits(env.observation_space):
            return request.space("observation_space", env=env)
        if request.env is not None and not raw_game:
            given = env.observation_space
    if given is None:
        return request.space("observation_space", usual, "the weights' shapes", stand_in=stand_in)
    if not fits(given):
        raise UsageError(
            f"The observation space is {summary(given)}, but this network reads {reads}. Pass the "
            "environment that it was trained on, with the same wrappers. If your own network reshapes its "
            "input, pass trust_code=True and code=."
        )
    return request.space("observation_space")


def recipe(
    request: Request, env: EnvInfo | None, observations: Space, actions: Space, env_id: str | None = None
) -> EnvRecipe:
    """SEED's Atari preprocessing for an agent that reads one grey frame; otherwise none."""
    shape = shape_of(observations)
    if shape[2:] != (1,) or observations.dtype != np.uint8 or (env is not None and not env.is_atari):
        return EnvRecipe(env_id)
    repeat, noops = request.option("action_repeat"), request.option("max_random_noops", 30)
    if (repeat is not None and repeat < 1) or noops < 0:
        raise UsageError("action_repeat must be 1 or more, and max_random_noops 0 or more.")
    steps = [Wrapper("noop_start", {"low": 1, "high": noops})] if noops else []
    steps.append(Wrapper("emulator_grey"))
    if repeat is not None and request.fact("action_repeat", repeat, "option") > 1:
        steps.append(Wrapper("frame_skip", {"repeat": repeat, "pool": 2}))
    steps.append(Wrapper("resize", {"height": shape[0], "width": shape[1], "method": "linear"}))
    game = {
        "frameskip": 1,
        "full_action_space": bool(getattr(actions, "n", 0) == _ALL_ATARI_ACTIONS),
        "obs_type": "grayscale",
        "max_num_frames_per_episode": 108_000,
    }
    missing = _ASK_FOR_REPEAT if repeat is None else ""
    return EnvRecipe(env_id, wrappers=tuple(steps), atari_kwargs=game, missing=missing)
