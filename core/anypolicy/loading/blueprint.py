"""What a backend hands to the core to be lowered."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from anypolicy.agent import Nested
from anypolicy.envs.recipe import EnvRecipe
from anypolicy.loading.weights import Weights
from anypolicy.spaces import Space

if TYPE_CHECKING:
    from anypolicy.graph import Graph


@dataclass(frozen=True)
class Blueprint:
    observation_space: Space
    action_space: Space
    lower: "Callable[[Graph], Nested]"
    """Builds one step and returns the action, nested as its space is and ready for the environment.

    If it refuses only the sampled graph, the agent loads, and gives that reason when asked to sample.
    """
    environment: EnvRecipe = field(default_factory=EnvRecipe)
    weights: Weights | None = None
    """If any is neither taken nor ignored once `lower` has run, the checkpoint is refused."""
