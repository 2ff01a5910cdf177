"""From observations to a network's input."""

from typing import Any

import numpy as np
from gymnasium.spaces import Dict, Discrete, MultiDiscrete

from anypolicy.agent import Nested
from anypolicy.errors import CheckpointError, unsupported
from anypolicy.graph.tensor import Tensor, concat
from anypolicy.limits import MAX_SPACE_SIZE, check_limit
from anypolicy.spaces import Array, Space, children

_SMALL_TABLE = 128
_FLOAT32_SAFE_OFFSET = 16  # in standard deviations


def one_hot(index: Tensor, size: int) -> Tensor:
    """Adds a last axis. The index -1 gives all zeros."""
    check_limit(size, MAX_SPACE_SIZE, "values in one space")
    if size <= _SMALL_TABLE:
        table = np.eye(size + 1, size, dtype=np.float32)
        return index.graph.nodes.add(index.graph, "Gather", [table, index], {})[0]
    return index.reshape(*index.shape, 1).binary("Equal", np.arange(size)).cast()


def ordered_parts(space: Space, sort_keys: bool) -> list[tuple[Any, Space]] | None:
    """A Dict's or Tuple's keys and parts, a Dict's sorted or in its own order. None for a leaf."""
    parts = children(space)
    return (
        sorted(parts, key=lambda part: part[0]) if parts and sort_keys and isinstance(space, Dict) else parts
    )


def flatten(space: Space, value: Nested, *, sort_keys: bool, dtype: Any = np.float32) -> Tensor:
    """One vector: Boxes ravelled, Discrete and MultiDiscrete one-hot, and parts joined."""
    parts = ordered_parts(space, sort_keys)
    if parts is not None:
        return concat([flatten(part, value[key], sort_keys=sort_keys, dtype=dtype) for key, part in parts])
    tensor: Tensor = value
    if isinstance(space, Discrete):
        return one_hot(tensor, int(space.n)).flatten().cast(dtype)
    if isinstance(space, MultiDiscrete):
        sizes = space.nvec.ravel().tolist()
        return concat([one_hot(tensor.flatten().take(i), size) for i, size in enumerate(sizes)]).cast(dtype)
    return tensor.flatten().cast(dtype)


def normalize(
    x: Tensor, mean: Array | float, scale: Array | float, clip: tuple[float, float] | None = None
) -> Tensor:
    """`clip((x - mean) / scale)` as float32, true to a float64 computation."""
    mean, scale = np.asarray(mean, np.float64), np.asarray(scale, np.float64)
    if not (np.isfinite(mean).all() and np.isfinite(scale).all() and (scale > 0).all()):
        raise CheckpointError("The observation statistics hold NaN or a zero scale. Use another checkpoint.")
    if any(each.ndim and each.shape != x.shape[-each.ndim :] for each in (mean, scale)):
        raise unsupported(f"its observation statistics have shape {mean.shape}, but observations {x.shape}")
    # Rounding a mean that lies many deviations from zero would show in the result.
    exact = x.dtype == np.float64 or (np.abs(mean) > _FLOAT32_SAFE_OFFSET * scale).any()
    scaled = (x.cast(np.float64 if exact else np.float32) - mean) / scale
    return scaled.cast() if clip is None else scaled.cast().clip(*clip)
