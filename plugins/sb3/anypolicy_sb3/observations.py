"""From the environment's observation to the policy's: what the vectorised wrappers did in training."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import prod

import numpy as np
from gymnasium.spaces import Box, Dict

from anypolicy.graph import Graph, Tensor, concat, normalize
from anypolicy.plugin import EnvInfo, Nested, Request, Space, UsageError, box, shape_of, summary
from anypolicy_sb3.environments import uses_atari_wrapper
from anypolicy_sb3.saved import Saved
from anypolicy_sb3.vecnormalize import Statistics, mismatch
from anypolicy_sb3.zoo import Zoo


@dataclass(frozen=True)
class Part:
    """A key of a Dict observation, or the whole of any other."""

    stored: Space
    """As the policy reads it: stacked, and a picture channels-first."""
    turned: bool
    """Whether the environment shows it channels-last."""
    frames: int
    statistics: Statistics | None

    @property
    def stack_axis(self) -> int:
        return 0 if is_picture(self.stored) else -1

    @property
    def shown(self) -> Space:
        if not isinstance(self.stored, Box):
            return self.stored
        # VecFrameStack repeats each bound in place, although it joins whole frames.
        every_frame = (
            np.arange(0, self.stored.shape[self.stack_axis], self.frames) if self.frames > 1 else None
        )
        low, high = (
            bound if every_frame is None else bound.take(every_frame, self.stack_axis)
            for bound in (self.stored.low, self.stored.high)
        )
        low, high = (np.moveaxis(bound, 0, -1) if self.turned else bound for bound in (low, high))
        return box(low, high, low.shape, self.stored.dtype)

    def prepare(self, x: Tensor, name: str) -> Tensor:
        """VecNormalize may have stood anywhere among the wrappers. The shape of its statistics says where."""
        pending = self.statistics
        for step in (self._turn, self._stack, None):
            if pending and pending.mean.shape == x.shape:
                x = normalize(x, pending.mean, pending.std, (-pending.clip, pending.clip))
                x, pending = x.graph.layer(f"vecnormalize{name}", x), None
            x = step(x, name) if step else x
        if pending:
            raise mismatch(pending.file)
        return x

    def _turn(self, x: Tensor, _: str) -> Tensor:
        return x.transpose(2, 0, 1) if self.turned else x

    def _stack(self, x: Tensor, name: str) -> Tensor:
        if self.frames == 1:
            return x
        window = x.graph.window(f"frames{name}", x, self.frames)
        if self.stack_axis == 0 or len(x.shape) == 1:
            return window.reshape(*shape_of(self.stored))
        return concat([window.take(frame, axis=0) for frame in range(self.frames)])


@dataclass(frozen=True)
class Observations:
    parts: Mapping[str | None, Part]

    @property
    def space(self) -> Space:
        if None in self.parts:
            return self.parts[None].shown
        return Dict([(str(key), part.shown) for key, part in self.parts.items()])

    def prepare(self, graph: Graph) -> Nested:
        """Tensors that fit the stored space."""
        if None in self.parts:
            return self.parts[None].prepare(graph.observation, "")
        return {key: part.prepare(graph.observation[key], f"/{key}") for key, part in self.parts.items()}


def read(
    request: Request, saved: Saved, zoo: Zoo, env: EnvInfo | None, statistics: Mapping[str | None, Statistics]
) -> Observations:
    stored = _by_key(saved.observation_space)
    shown = {} if env is None else _by_key(env.observation_space)
    if request.observation_space is not None:
        shown = _by_key(request.observation_space)
    frames = _frame_count(request, zoo, stored, shown)
    parts = {}
    for key, space in stored.items():
        part = Part(space, False, frames, statistics.get(key))
        if frames > 1 and (not isinstance(space, Box) or space.shape[part.stack_axis] % frames):
            raise UsageError(f"The model reads {summary(space)}, which is no stack of {frames} observations.")
        if is_picture(space) and np.argmin(shape_of(space)) == 0:
            turned = replace(part, turned=True)
            said = shape_of(shown[key]) if key in shown else None
            fitting = [each for each in (turned, part) if shape_of(each.shown) == said]
            part = fitting[0] if fitting else part if _came_channels_first(saved, key) else turned
        parts[key] = part
    observations = Observations(parts)
    request.space("observation_space", observations.space)
    return observations


def is_picture(space: Space) -> bool:
    if not isinstance(space, Box) or len(space.shape) != 3 or space.dtype != np.uint8:
        return False
    return bool((space.low == 0).all() and (space.high == 255).all())


def _came_channels_first(saved: Saved, key: str | None) -> bool:
    """Nothing records that training turned a picture, but the last one is then a view with its axes swapped.

    Only numpy's buffer pickles keep that order. Without them, channels-last is the more common.
    """
    pickled = saved.pickled("_last_obs")
    if pickled is None or b"_reconstruct" in pickled:
        return False
    last = saved.attribute("_last_obs")
    batch = last if key is None else last[key]
    return bool(batch.shape[1] > 1 and batch.flags.c_contiguous)


def _by_key(space: Space) -> dict[str | None, Space]:
    return {key: space[key] for key in space} if isinstance(space, Dict) else {None: space}


def _frame_count(
    request: Request,
    zoo: Zoo,
    stored: Mapping[str | None, Space],
    shown: Mapping[str | None, Space],
) -> int:
    """How many frames the agent stacks itself. One, if the environment shows the whole stack."""
    if (frames := request.option("frame_stack")) is not None:
        source = "option"
    elif all(key in shown and _size(shown[key]) == _size(space) for key, space in stored.items()):
        return 1
    elif uses_atari_wrapper(request, zoo) and None in stored:
        frames, source = shape_of(stored[None])[0], "the channels, of which AtariWrapper gives one"
    else:
        frames, source = int(zoo.settings.get("frame_stack", 1)), "config.yml"
    if frames < 1:
        raise UsageError(f"frame_stack must be 1 or more, not {frames}.")
    return int(request.fact("frame_stack", frames, source) if frames > 1 else frames)


def _size(space: Space) -> int:
    return prod(shape_of(space))
