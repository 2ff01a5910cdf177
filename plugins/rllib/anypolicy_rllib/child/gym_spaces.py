"""Spaces and actions in the gym, or Gymnasium, that this RLlib uses."""

from collections import OrderedDict
from typing import Any, Dict

import numpy as np
import tree
from ray.rllib.models import catalog
from ray.rllib.utils.spaces import space_utils

gym = catalog.gym


def make_space(data: Dict[str, Any]) -> Any:
    kind = data["type"]
    if kind == "Dict":
        return gym.spaces.Dict(OrderedDict((key, make_space(part)) for key, part in data["spaces"]))
    if kind == "Tuple":
        return gym.spaces.Tuple([make_space(part) for part in data["spaces"]])
    if kind == "Box":
        shape, dtype = tuple(data["shape"]), data["dtype"]
        low, high = (np.resize(np.array(data[end], object).astype(dtype), shape) for end in ("low", "high"))
        return gym.spaces.Box(low, high, shape, dtype)
    start = {"start": data["start"]} if np.any(data.get("start")) else {}
    return getattr(gym.spaces, kind)(data["nvec" if kind == "MultiDiscrete" else "n"], **start)


def trial_observation(space: Any) -> Any:
    """Ones, as far as the bounds allow. A sample can overflow a network, and zeros can mask every action."""
    if isinstance(space, gym.spaces.Dict):
        return OrderedDict((key, trial_observation(part)) for key, part in space.spaces.items())
    if isinstance(space, gym.spaces.Tuple):
        return tuple(map(trial_observation, space.spaces))
    if isinstance(space, gym.spaces.Box):
        return np.clip(1, space.low, space.high).astype(space.dtype)
    return np.ones(space.shape, space.dtype) if isinstance(space, gym.spaces.MultiBinary) else space.sample()


def as_policy_action(space: Any, normalized: bool, own: Any, sent: Any, played: Any) -> Any:
    """What the policy would have output for the environment to get `played`; for `own`, it got `sent`."""

    def convert(leaf: Any, own_part: Any, sent_part: Any, played_part: Any) -> Any:
        if np.array_equal(np.asarray(sent_part, leaf.dtype), played_part):
            return own_part  # clipping cannot be undone
        if normalized and isinstance(leaf, gym.spaces.Box) and leaf.is_bounded():
            played_part = 2 * (played_part - leaf.low) / (leaf.high - leaf.low) - 1
        return np.asarray(played_part, np.asarray(own_part).dtype).reshape(np.shape(own_part))[()]

    parts = (
        tree.flatten(each) for each in (space_utils.get_base_struct_from_space(space), own, sent, played)
    )
    return tree.unflatten_as(own, list(map(convert, *parts)))
