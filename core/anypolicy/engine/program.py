"""A lowered agent as plain data: what the cache stores, an export holds and a worker is sent."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from anypolicy import spaces
from anypolicy.description import Description
from anypolicy.envs.recipe import EnvRecipe
from anypolicy.spaces import Array, Space
from anypolicy.state import StateSpec


def variant(sampled: bool, outputs: bool) -> str:
    """ONNX Runtime runs every node of a graph, so each use has a graph with no more than it needs."""
    return ("sampled" if sampled else "greedy") + ("-outputs" if outputs else "")


@dataclass(frozen=True)
class Interface:
    """Everything about a lowered agent but its maths."""

    observation_space: Space
    action_space: Space
    state_spec: StateSpec
    environment: EnvRecipe
    noise_size: int | None
    why_no_sampling: str
    outputs: Mapping[str, tuple[tuple[int, ...], str]]
    """Each output's shape and type."""
    description: Description

    def to_json(self) -> dict[str, Any]:
        return {
            "observation_space": spaces.to_json(self.observation_space),
            "action_space": spaces.to_json(self.action_space),
            "state_spec": asdict(self.state_spec),
            "environment": asdict(self.environment),
            "noise_size": self.noise_size,
            "why_no_sampling": self.why_no_sampling,
            "outputs": dict(self.outputs),
            "description": asdict(self.description),
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Interface":
        return cls(
            spaces.from_json(data["observation_space"]),
            spaces.from_json(data["action_space"]),
            StateSpec.from_json(data["state_spec"]),
            EnvRecipe.from_json(data["environment"]),
            data["noise_size"],
            data["why_no_sampling"],
            {name: (tuple(shape), dtype) for name, (shape, dtype) in data["outputs"].items()},
            Description.from_json(data["description"]),
        )


@dataclass(frozen=True)
class Program:
    interface: Interface
    graphs: Mapping[str, bytes]
    """A serialised ONNX model for each variant. Large constants are left out, so that all share them."""
    weights: Mapping[str, Array]
    needs: Mapping[str, list[str]]
    """The weights that each variant uses."""
