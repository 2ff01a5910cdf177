"""Wrappers that play an Atari game on the agent's behalf. An episode is always a whole game."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias

import gymnasium
import numpy as np

from anypolicy.envs.recipe import RESTART

Env: TypeAlias = gymnasium.Env[Any, Any]
Stepped: TypeAlias = tuple[Any, Any, bool, bool, dict[str, Any]]

NOOP = 0


def emulator(env: Env) -> Any:
    if not hasattr(env.unwrapped, "ale"):
        raise TypeError("it is no Atari game")
    return env.unwrapped.ale


class NoopStart(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Begins each game with `low` to `high` idle steps, drawn from the episode's seed."""

    def __init__(self, env: Env, low: int, high: int) -> None:
        super().__init__(env)
        emulator(env)
        self.low, self.high = low, high

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, Any]:
        observation, info = self.env.reset(seed=seed, options=options)
        for _ in range(self.np_random.integers(self.low, self.high + 1)):
            observation, _, terminated, truncated, info = self.env.step(NOOP)
            if terminated or truncated:
                observation, info = self.env.reset(options=options)
        return observation, info


class FrameSkip(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Repeats each action, sums the rewards and shows the maximum of the last `pool` frames."""

    def __init__(self, env: Env, repeat: int, pool: int = 2) -> None:
        super().__init__(env)
        self.repeat, self.pool = repeat, pool

    def step(self, action: Any) -> Stepped:
        total, pooled = 0.0, None
        for remaining in range(self.repeat, 0, -1):
            frame, reward, terminated, truncated, info = self.env.step(action)
            total += float(reward)
            if remaining <= self.pool:
                pooled = frame if pooled is None else np.maximum(pooled, frame)
            if terminated or truncated:
                break
        return frame if pooled is None else pooled, total, terminated, truncated, info


def frame_skip(env: Env, repeat: int, pool: int = 2, if_id_has: str = "") -> Env:
    """`FrameSkip`, unless the game's id lacks the text that marks those which do not skip by themselves."""
    return FrameSkip(env, repeat, pool) if if_id_has in getattr(env.unwrapped.spec, "id", "") else env


class Serve(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Plays the `fire` actions, in a game that has FIRE, at its start and when the lives change.

    With "restart", a lost life costs one idle step first, and ends the agent's own episode. With
    "continue", any change of lives only fires. Rewards earned meanwhile count for the step.
    """

    def __init__(self, env: Env, fire: Sequence[int], on_lives: Literal["restart", "continue"]) -> None:
        super().__init__(env)
        self.ale, self.lives, self.restarts = emulator(env), 0, on_lives == "restart"
        self.fire = list(fire) if "FIRE" in env.get_wrapper_attr("get_action_meanings")() else []

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, Any]:
        observation, info = self.env.reset(seed=seed, options=options)
        for action in self.fire:
            observation, _, terminated, truncated, info = self.env.step(action)
            if terminated or truncated:
                observation, info = self.env.reset(options=options)
        self.lives = self.ale.lives()
        return observation, info

    def step(self, action: Any) -> Stepped:
        observation, reward, terminated, truncated, info = self.env.step(action)
        lives, total = self.ale.lives(), float(reward)
        serve = 0 < lives < self.lives if self.restarts else lives != self.lives
        if serve and not (terminated or truncated):
            for served in [NOOP] * self.restarts + self.fire:
                observation, reward, terminated, truncated, info = self.env.step(served)
                total += float(reward)
                if terminated or truncated:
                    break
            info = {**info, RESTART: self.restarts}
        self.lives = self.ale.lives()
        return observation, total, terminated, truncated, info


WRAPPERS: dict[str, Callable[..., Env]] = {"noop_start": NoopStart, "frame_skip": frame_skip, "serve": Serve}
