"""A frozen `MeanStdFilter`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium.spaces import Dict, Discrete, MultiDiscrete

from anypolicy.graph import Tensor, normalize, ordered_parts
from anypolicy.plugin import Array, Nested, Space, unsupported
from anypolicy_rllib.reading.statistics import Filter


def sorted_leaves(space: Space, value: Nested) -> Iterator[tuple[Space, Any]]:
    """In the order of `tree.flatten`, which RLlib uses for every nested value."""
    parts = ordered_parts(space, sort_keys=True)
    if parts is None:
        yield space, value
    for key, part in parts or ():
        yield from sorted_leaves(part, value[key])


def filter_tensor(x: Tensor, stored: Filter, leaf: int = 0) -> Tensor:
    mean, scale = stored.means[leaf], stored.scales[leaf]
    clip = None if stored.clip is None else (-stored.clip, stored.clip)
    if stored.keeps_dtype and x.dtype.kind in "iu":
        return _truncated(x, mean, scale, clip)
    return normalize(x, mean, scale, clip)


def _truncated(x: Tensor, mean: Array, scale: Array, clip: tuple[float, float] | None) -> Tensor:
    """RLlib casts the result back to the integer type, in which negative values may wrap around."""
    scaled = (x.cast(np.float64) - mean) / scale
    return (scaled if clip is None else scaled.clip(*clip)).cast(np.int64).cast(x.dtype)


def filter_nested(space: Space, value: Nested, stored: Filter) -> Nested:
    """Each leaf by its own statistics. Indices pass unchanged."""
    count = len(list(sorted_leaves(space, value)))
    if count != len(stored.means):
        raise unsupported(f"its filter has {len(stored.means)} parts, but its observation {count}")
    numbers = iter(range(count))

    def apply(space: Space, value: Nested) -> Nested:
        parts = ordered_parts(space, sort_keys=True)
        if parts is None:
            leaf = next(numbers)
            return (
                value if isinstance(space, Discrete | MultiDiscrete) else filter_tensor(value, stored, leaf)
            )
        done = {key: apply(part, value[key]) for key, part in parts}
        return done if isinstance(space, Dict) else tuple(done.values())

    return apply(space, value)
