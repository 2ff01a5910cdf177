"""From a network's output to an action: the mode in a greedy graph, a sample in a sampled one."""

from collections.abc import Callable

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete

from anypolicy.agent import Nested
from anypolicy.errors import unsupported
from anypolicy.graph.builder import Graph
from anypolicy.graph.encoding import ordered_parts
from anypolicy.graph.tensor import Operand, Tensor, concat
from anypolicy.spaces import Space, join, leaves, shape_of, split

BoxAction = Callable[[Box, Tensor], Tensor]


def uniform(graph: Graph, size: int) -> Tensor:
    """Draws from 0..1, through the normal distribution's own CDF."""
    return ((graph.noise(size) / 2**0.5).op("Erf") + 1) * 0.5


def categorical(logits: Tensor) -> Tensor:
    """An index into a vector of logits."""
    if not logits.graph.sampled:
        return logits.argmax()
    running = logits.softmax().op("CumSum", np.array(1))
    # Scaled by the rounded total, and kept below it, a draw never lands on an impossible last action.
    draw = uniform(logits.graph, 1).clip(0, 1 - 1e-7) * running.take([logits.size - 1])
    return running.binary("Greater", draw).cast().argmax()


def epsilon_greedy(index: Tensor, actions: int, epsilon: float) -> Tensor:
    """In a sampled graph, a uniformly random index takes this one's place with probability `epsilon`."""
    if not index.graph.sampled or not epsilon:
        return index
    draws = uniform(index.graph, 2)
    random = (draws.take(0) * actions).cast(np.int64).binary("Min", actions - 1)
    return draws.take(1).clip(0, 1 - 1e-7).binary("Less", epsilon).op("Where", random, index)


def gaussian(mean: Tensor, std: Operand) -> Tensor:
    if not mean.graph.sampled:
        return mean
    return mean + mean.graph.noise(mean.size).reshape(*mean.shape) * std


def diagonal_gaussian(space: Box, inputs: Tensor) -> Tensor:
    """From means followed by the logarithms of the standard deviations."""
    size = inputs.size // 2
    return gaussian(inputs.slice(0, size), inputs.slice(size, 2 * size).op("Exp"))


def input_size(space: Space) -> int:
    """How many values `choose` reads for a space."""
    total = 0
    for leaf in leaves(space).values():
        if isinstance(leaf, Discrete | MultiDiscrete):
            total += int(np.sum(leaf.n if isinstance(leaf, Discrete) else leaf.nvec))
        elif isinstance(leaf, Box):
            total += 2 * leaf.low.size
        else:
            raise unsupported(f"there is no stock distribution for the action space {leaf}")
    return total


def choose(space: Space, inputs: Tensor, box: BoxAction = diagonal_gaussian) -> Nested:
    """An unscaled action from a vector with one slice per leaf, a Dict's in sorted key order.

    `box` makes a Box's action from its slice, which is twice the Box's size.
    """
    if inputs.shape != (input_size(space),):
        raise unsupported(f"its network gives {inputs.size} values, but {space} needs {input_size(space)}")
    parts = ordered_parts(space, sort_keys=True)
    if parts is not None:
        slices = inputs.split([input_size(part) for _, part in parts])
        chosen = {key: choose(part, each, box) for (key, part), each in zip(parts, slices, strict=True)}
        return chosen if isinstance(space, Dict) else tuple(chosen.values())
    if isinstance(space, Box):
        return box(space, inputs).reshape(*shape_of(space))
    if isinstance(space, MultiDiscrete):
        indices = [categorical(each).reshape(1) for each in inputs.split(space.nvec.ravel().tolist())]
        return concat(indices).reshape(*shape_of(space))
    return categorical(inputs)


def clip_to_bounds(space: Box, action: Tensor) -> Tensor:
    return action.reshape(*shape_of(space)).clip(space.low, space.high)


def rescale_to_bounds(space: Box, action: Tensor) -> Tensor:
    """From -1..1 to a bounded Box, clipped."""
    low, high = space.low.astype(np.float64), space.high.astype(np.float64)
    return clip_to_bounds(space, action.reshape(*shape_of(space)) * ((high - low) / 2) + (high + low) / 2)


def map_boxes(space: Space, action: Nested, change: BoxAction) -> Nested:
    """Apply `change` to each Box part of an action."""
    pairs = zip(leaves(space).values(), split(space, action), strict=True)
    return join(space, [change(leaf, part) if isinstance(leaf, Box) else part for leaf, part in pairs])
