"""From the agent's choice to the environment's action: the space, the action filters and the clip."""

from dataclasses import dataclass

import numpy as np
from gymnasium.spaces import Box, Discrete

from anypolicy.graph import Tensor, clip_to_bounds
from anypolicy.plugin import Array, EnvInfo, Request, Space, UsageError, box, summary, unsupported
from anypolicy_coach.dump import Dump, Settings, integers, numbers
from anypolicy_coach.network import Network

_TABLES = ("BoxDiscretization", "PartialDiscreteActionSpaceMap", "FullDiscreteActionSpaceMap")
_KNOWN_FILTERS = (*_TABLES, "LinearBoxToBoxMap", "BoxMasking")


@dataclass(frozen=True)
class Actions:
    space: Space
    """The environment's."""
    choices: Space
    """The agent's own, before the filters."""
    filters: list[Settings]
    """From the environment's side inwards."""

    def check_fits(self, head: Tensor, discrete: bool) -> None:
        size = self.choices.n if isinstance(self.choices, Discrete) else np.prod(self.choices.shape or ())
        if not isinstance(self.choices, Discrete if discrete else Box) or head.shape[-1:] != (size,):
            raise UsageError(
                f"The network gives {'scores' if discrete else 'an action'} of shape {head.shape}, but the "
                f"action space is {summary(self.choices)}. Pass the space of training or, if Coach filtered "
                "the actions, name its parameter dump with parameters=."
            )

    def for_environment(self, action: Tensor) -> Tensor:
        for settings in reversed(self.filters):
            action = _apply(settings, action)
        return clip_to_bounds(self.space, action) if isinstance(self.space, Box) else action


def read_actions(request: Request, network: Network, dump: Dump | None, env: EnvInfo | None) -> Actions:
    if dump is None:
        space = _space_without_dump(request, network, env)
        return Actions(space, space, [])
    filters = list(dump.agent["output_filter"]["_action_filters"].values())
    kinds = [each["__class__"] for each in filters]
    if unknown := [kind for kind in kinds if kind not in _KNOWN_FILTERS]:
        raise unsupported(f"its action filter {unknown[0]} is not one that we know")
    if filters:
        request.fact("action filters", ", ".join(reversed(kinds)), dump.path)
    choices = _dumped_space(dump.exploration["action_space"])
    stored = _dumped_space(filters[0]["output_action_space"]) if filters else choices
    return Actions(request.space("action_space", stored, dump.path), choices, filters)


def _dumped_space(settings: Settings) -> Space:
    match settings["__class__"]:
        case "DiscreteActionSpace":
            return Discrete(integers(settings["_high"])[0] + 1)
        case "BoxActionSpace":
            return box(numbers(settings["_low"]), numbers(settings["_high"]), integers(settings["_shape"]))
    raise unsupported(f"its action space is a {settings['__class__']}")


def _space_without_dump(request: Request, network: Network, env: EnvInfo | None) -> Space:
    kind = network.action[0]
    tensor = network.nodes[network.outputs[kind].partition(":")[0]]
    shape = network.shape(network.outputs[kind])
    if kind not in ("mean", "output"):
        return request.space("action_space", Discrete(shape[-1]), "stored graph")
    # A squashing head holds the larger of each pair of bounds, which is both only if they are symmetric.
    scale = network.nodes[tensor.inputs[1]].attributes.get("value") if tensor.op == "Mul" else None
    if kind == "mean" and scale is not None and request.action_space is None and env is None:
        symmetric = box(-scale, scale, shape)
        if request.assume_defaults:
            return request.space("action_space", symmetric, "assumed default")
        request.space("action_space", stand_in=symmetric)
        request.missing["action_space"] = f"action_space: pass it, or env= (default: {summary(symmetric)})"
        return symmetric
    return request.space("action_space", env=env, stand_in=box(-np.inf, np.inf, shape))


def _apply(settings: Settings, action: Tensor) -> Tensor:
    if settings["__class__"] == "BoxMasking":
        return action + numbers(settings["offset"])
    target = _dumped_space(settings["output_action_space"])
    if settings["__class__"] in _TABLES:
        table = numbers(settings["target_actions"]).astype(target.dtype).reshape(-1, *target.shape or ())
        return action.graph.nodes.add(action.graph, "Gather", [table, action], {})[0]
    assert isinstance(target, Box)
    low, high = numbers(settings["input_space_low"]), numbers(settings["input_space_high"])
    scale: Array = (target.high - target.low) / (high - low)
    shift: Array = target.low - low * scale
    return action * scale + shift
