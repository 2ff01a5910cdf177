"""RLlib's action distributions, and its scaling of Box actions."""

from dataclasses import dataclass

import numpy as np
from gymnasium.spaces import Box, Dict, MultiDiscrete, Tuple

from anypolicy.graph import (
    Tensor,
    choose,
    clip_to_bounds,
    gaussian,
    map_boxes,
    ordered_parts,
    rescale_to_bounds,
)
from anypolicy.plugin import Nested, Space, unsupported
from anypolicy_rllib.reading.saved import Version

_MAX_LOG_STD = 2


def is_integer_box(space: Space) -> bool:
    return isinstance(space, Box) and space.low.dtype.kind == "i"


def distribution_space(space: Space) -> Space:
    """The space that the distribution draws from. An integer Box is a categorical for each entry."""
    parts = ordered_parts(space, sort_keys=False)
    if parts is not None:
        changed = [(key, distribution_space(part)) for key, part in parts]
        return Dict(changed) if isinstance(space, Dict) else Tuple([part for _, part in changed])
    if isinstance(space, Box) and is_integer_box(space):
        return MultiDiscrete(np.full(space.shape, int(space.high.max()) - int(space.low.min()) + 1))
    return space


def stock_action(space: Space, logits: Tensor) -> Nested:
    return choose(distribution_space(space), logits)


def squashed_action(space: Space, logits: Tensor, version: Version, *, greedy_tanh: bool) -> Nested:
    """SAC's distribution: for a Box, a Gaussian through tanh."""
    lowest = -20 if version < (1, 4) else -5

    def squashed(_: Box, inputs: Tensor) -> Tensor:
        size = inputs.size // 2
        spread = inputs.slice(size, 2 * size).clip(lowest, _MAX_LOG_STD).op("Exp")
        action = gaussian(inputs.slice(0, size), spread)
        return action.op("Tanh") if greedy_tanh or inputs.graph.sampled else action

    return choose(space, logits, squashed)


@dataclass(frozen=True)
class Scaling:
    """What happens to a Box action between the policy and the environment."""

    normalize: bool = False
    clip: bool = False
    by_wrapper: bool = False
    """Up to Ray 1.4 a wrapper normalised, after the clipping, and only if the whole action was a Box."""

    def apply(self, space: Space, action: Nested) -> Nested:
        def scale(leaf: Box, part: Tensor) -> Tensor:
            if self.by_wrapper:
                part = clip_to_bounds(leaf, part.cast()) if self.clip else part.cast()
                if not self.normalize or leaf is not space:
                    return part
                if not leaf.is_bounded():
                    raise unsupported("it sets normalize_actions for an unbounded Box, which gives NaN")
                return rescale_to_bounds(leaf, part)
            if self.normalize and leaf.is_bounded():
                if not is_integer_box(leaf):
                    return rescale_to_bounds(leaf, part)
                part = part + leaf.low
            return clip_to_bounds(leaf, part) if self.clip else part

        return map_boxes(space, action, scale)
