"""Wrappers that change pictures, which are [height, width] or [height, width, channels]."""

from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from typing import Any, Literal

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict
from gymnasium.wrappers import TransformObservation

from anypolicy.envs.atari import Env, Stepped, emulator
from anypolicy.envs.interpolation import Bilinear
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


def _changed(env: Env, change: Callable[[Array], Array]) -> Env:
    """Apply a function of one picture. Its result for a blank one tells the new space."""
    blank = change(np.zeros(picture_shape(env), env.observation_space.dtype))
    low, high = (0, 255) if blank.dtype == np.uint8 else (-np.inf, np.inf)
    dtype = blank.dtype if blank.dtype == np.uint8 else np.result_type(blank.dtype, np.float32)
    return TransformObservation(env, change, box(low, high, blank.shape, dtype))


def interpolate(env: Env, height: int, width: int, smooth: bool = False) -> Env:
    """Bilinear resizing in float64, truncated to bytes."""
    return _changed(env, Bilinear(picture_shape(env), height, width, smooth))


def zoom(env: Env, factor: float) -> Env:
    height, width = (int(factor * size) for size in picture_shape(env)[:2])
    return interpolate(env, height, width)


def luma(env: Env, weights: Sequence[float]) -> Env:
    """A weighted sum of the colours, unrounded."""
    if picture_shape(env)[2:] != (3,):
        raise ValueError("its pictures are not RGB")
    red, green, blue = weights
    return _changed(env, lambda rgb: red * rgb[..., 0] + green * rgb[..., 1] + blue * rgb[..., 2])


def to_bytes(env: Env, low: float, high: float) -> Env:
    """From low..high to 0..255, truncated."""
    return _changed(env, lambda frame: ((frame - low) / (high - low) * 255).astype(np.uint8))


def clip(env: Env, low: float, high: float) -> Env:
    return _changed(env, lambda frame: np.clip(frame, low, high))


def crop(env: Env, starts: Sequence[int], stops: Sequence[int | None]) -> Env:
    window = tuple(map(slice, starts, stops))
    if len(window) > len(picture_shape(env)):
        raise ValueError("its pictures have too few axes")
    return _changed(env, lambda frame: frame[window])


def move_axis(env: Env, source: int, target: int) -> Env:
    return _changed(env, lambda frame: np.moveaxis(frame, source, target))


def squeeze(env: Env, axis: int | None) -> Env:
    return _changed(env, lambda frame: frame.squeeze(axis))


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
        self.stacked = np.zeros(shape, space.dtype)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, Any]:
        frame, info = self.env.reset(seed=seed, options=options)
        return self._push(frame, self.count), info

    def step(self, action: Any) -> Stepped:
        frame, reward, terminated, truncated, info = self.env.step(action)
        return self._push(frame, self.count if info.get(RESTART) else 1), reward, terminated, truncated, info

    def _push(self, frame: Array, times: int) -> Array:
        flat, depth = self.stacked.reshape(-1), self.stacked.shape[2] // self.count
        for _ in range(times):
            flat[:-depth] = flat[depth:]  # one move shifts every pixel's channels
            self.stacked[..., -depth:] = np.atleast_3d(frame)
        return self.stacked.copy()


class _Picked(gymnasium.ObservationWrapper[Any, Any, Any]):
    """Shows one key of a Dict observation, and keeps the whole."""

    def __init__(self, env: Env, key: str) -> None:
        super().__init__(env)
        if not isinstance(env.observation_space, Dict) or key not in env.observation_space.spaces:
            raise TypeError(f"it shows nothing under the key {key!r}")
        self.key, self.spaces = key, env.observation_space.spaces
        self.observation_space = self.spaces[key]

    def observation(self, observation: Any) -> Any:
        self.whole = observation
        return observation[self.key]


def part(env: Env, key: str, steps: Sequence[Mapping[str, Any]]) -> Env:
    """Apply steps, each a `name` and its `settings`, to one picture of a Dict observation."""
    env = picked = _Picked(env, key)
    for step in steps:
        if step["name"] not in WRAPPERS:
            raise ValueError(f"there is no picture step {step['name']!r}")
        env = WRAPPERS[step["name"]](env, **step["settings"])
    space = Dict(list({**picked.spaces, key: env.observation_space}.items()))
    return TransformObservation(env, lambda picture: {**picked.whole, key: picture}, space)


WRAPPERS: dict[str, Callable[..., Env]] = {
    "grey": grey,
    "emulator_grey": emulator_grey,
    "resize": resize,
    "interpolate": interpolate,
    "zoom": zoom,
    "luma": luma,
    "to_bytes": to_bytes,
    "clip": clip,
    "crop": crop,
    "move_axis": move_axis,
    "squeeze": squeeze,
    "stack": Stack,
    "part": part,
}
