"""Vector observations, and the normaliser that V-trace and SAC can put around a network."""

import numpy as np
from gymnasium.spaces import Dict, Tuple

from anypolicy.graph import Tensor, concat, normalize, ordered_parts
from anypolicy.plugin import EnvInfo, Nested, Request, Space, leaves, shape_of
from anypolicy_seedrl import environments
from anypolicy_seedrl.stored import Stored


def vector_space(request: Request, env: EnvInfo | None, width: int, *, nested: bool = False) -> Space:
    """The observation space of a network that reads `width` values. Only SAC joins nested ones."""

    def fits(space: Space) -> bool:
        shapes = [shape_of(leaf) for leaf in leaves(space).values()]
        if isinstance(space, Dict | Tuple) and not nested:
            return False
        return all(len(shape) == 1 for shape in shapes) and sum(shape[0] for shape in shapes) == width

    reads = f"a vector of {width} values"
    return environments.observation_space(request, env, reads, fits, environments.vector(width))


def joined(space: Space, value: Nested) -> Tensor:
    """The parts as one vector, in `tf.nest`'s order. SEED makes nothing one-hot."""
    parts = ordered_parts(space, sort_keys=True)
    if parts is None:
        leaf: Tensor = value
        return leaf.flatten().cast()
    return concat([joined(part, value[key]) for key, part in parts])


def note_normalizer(request: Request, stored: Stored) -> None:
    used = "clip((x - mean) / (std + 0.001), -5, 5)" if stored.has("normalizer") else "none"
    request.fact("observation_normalizer", used, "checkpoint")


def normalized(x: Tensor, stored: Stored) -> Tensor:
    if not stored.has("normalizer"):
        return x
    stored.weights.ignore(r"normalizer/(steps|sum|sumsq)(_acc)?")
    mean, std = (stored.weights.take(f"normalizer/{name}", np.float64) for name in ("mean", "std"))
    return x.graph.layer("normalizer", normalize(x, mean, std + 0.001, (-5, 5)))
