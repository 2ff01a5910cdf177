"""Wrappers that change pictures, which are [height, width] or [height, width, channels]."""

from collections import deque
from collections.abc import Callable
from importlib import import_module
from typing import Any, Literal

import gymnasium
import numpy as np
from gymnasium.spaces import Box
from gymnasium.wrappers import TransformObservation

from anypolicy.envs.atari import Env, Stepped, emulator
from anypolicy.envs.recipe import RESTART
from anypolicy.errors import require
from anypolicy.spaces import Array, box


def picture_shape(env: Env) -> tuple[int, ...]:
    space = env.observation_space
    if not isinstance(space, Box) or len(space.shape) not in (2, 3):
        raise TypeError("it shows no picture")
    return space.shape


def opencv() -> Any:
    require("cv2", "atari", "Preprocessing pictures")
    cv2 = import_module("cv2")
    cv2.setNumThreads(0)  # its threads cost more than a frame takes
    return cv2


def grey(env: Env) -> Env:
    """OpenCV's conversion from RGB."""
    cv2, (height, width, channels) = opencv(), picture_shape(env)
    if channels != 3:
        raise ValueError("its pictures are not RGB")
    space = box(0, 255, (height, width), np.uint8)
    return TransformObservation(env, lambda frame: cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), space)


def emulator_grey(env: Env) -> Env:
    """The emulator's own grey screen, which a game made with obs_type="grayscale" already shows."""
    shape, ale = picture_shape(env), emulator(env)
    if len(shape) == 2:
        return env
    return TransformObservation(env, lambda _: ale.getScreenGrayscale(), box(0, 255, shape[:2], np.uint8))


def resize(env: Env, height: int, width: int, method: Literal["area", "linear"]) -> Env:
    """OpenCV's resizing. A grey picture comes out with one channel."""
    cv2, shape = opencv(), (height, width, *(picture_shape(env)[2:] or [1]))
    interpolation = cv2.INTER_AREA if method == "area" else cv2.INTER_LINEAR

    def apply(frame: Array) -> Any:
        return cv2.resize(frame, (width, height), interpolation=interpolation).reshape(shape)

    return TransformObservation(env, apply, box(0, 255, shape, np.uint8))


class Stack(gymnasium.Wrapper[Any, Any, Any, Any]):
    """The last `frames` pictures on the channel axis, oldest first. The first one fills every slot."""

    def __init__(self, env: Env, frames: int) -> None:
        super().__init__(env)
        height, width, *channels = picture_shape(env)
        space = env.observation_space
        assert isinstance(space, Box)
        shape = (height, width, frames * (channels[0] if channels else 1))
        self.observation_space = box(space.low.min(), space.high.max(), shape, space.dtype)
        self.count = frames
        self.frames: deque[Array] = deque(maxlen=frames)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, Any]:
        frame, info = self.env.reset(seed=seed, options=options)
        return self._push(frame, self.count), info

    def step(self, action: Any) -> Stepped:
        frame, reward, terminated, truncated, info = self.env.step(action)
        return self._push(frame, self.count if info.get(RESTART) else 1), reward, terminated, truncated, info

    def _push(self, frame: Array, times: int) -> Array:
        self.frames.extend([np.atleast_3d(frame)] * times)
        return np.concatenate(self.frames, axis=2)


WRAPPERS: dict[str, Callable[..., Env]] = {
    "grey": grey,
    "emulator_grey": emulator_grey,
    "resize": resize,
    "stack": Stack,
}
