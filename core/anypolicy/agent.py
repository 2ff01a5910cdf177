"""The contract between a backend and everything that runs an agent."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol, TypeAlias, runtime_checkable

from anypolicy.envs.recipe import EnvRecipe
from anypolicy.errors import UsageError
from anypolicy.spaces import Array, Space
from anypolicy.state import StateSpec

Nested: TypeAlias = Any
"""An array, or dicts and tuples of arrays laid out as a space is."""

STANDARD_OUTPUTS = ("logits", "q_values", "value")
"""Any other output is a tap."""


class Decision(NamedTuple):
    """What an agent makes of a batch. Every array's first axis is the batch."""

    actions: Nested
    """Ready for the environment: scaled and clipped."""
    outputs: Mapping[str, Array]
    """Any of "logits", "q_values" and "value", and each tap."""
    state: Mapping[str, Array]
    """The state to pass to the next step."""


@runtime_checkable
class Agent(Protocol):
    """A policy as a pure function. It keeps nothing between calls, so threads can share it."""

    @property
    def observation_space(self) -> Space:
        """What `step` reads, after the wrappers in `environment`."""

    @property
    def action_space(self) -> Space:
        """What the environment takes."""

    @property
    def state_spec(self) -> StateSpec:
        """Everything that is remembered between steps."""

    @property
    def environment(self) -> EnvRecipe:
        """The environment of training, if known, and how any environment must be wrapped."""

    @property
    def noise_size(self) -> int | None:
        """Standard normal draws that one sampled step uses, or None if the agent cannot sample."""

    def step(
        self, observations: Nested, rewards: Array, state: Mapping[str, Array], noise: Array | None = None
    ) -> Decision:
        """Act on a batch, without changing the arguments. Rows do not affect each other.

        `rewards` holds the reward that came with each observation. Without `noise` the action is
        greedy; with it, shaped [batch, noise_size], the action is a sample that depends on no other
        randomness.
        """


def checked_agent(agent: Agent) -> Agent:
    if not isinstance(agent, Agent):
        raise UsageError(f"A {type(agent).__name__} is no agent. Get one from anypolicy.load(path).")
    return agent
