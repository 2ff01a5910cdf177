"""Random inputs for an agent, for checks that need no environment."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box

from anypolicy.agent import Agent, Decision
from anypolicy.spaces import Array, Space, dtype_of, join, leaves, shape_of, split

ROWS = 5


@dataclass
class Inputs:
    """The arguments of one step, with observations as a list of leaves."""

    observations: list[Array]
    rewards: Array
    state: dict[str, Array]
    noise: Array | None

    @classmethod
    def draw(
        cls, agent: Agent, seed: int, *, sampled: bool = False, rows: int = ROWS, warm: int = 3
    ) -> "Inputs":
        """Random inputs, in the state that `warm` earlier random steps leave."""
        random, state = np.random.default_rng(seed), agent.state_spec.initial(rows)
        for remaining in range(warm, -1, -1):
            observations = [
                _draw_leaf(leaf, rows, random) for leaf in leaves(agent.observation_space).values()
            ]
            noise = random.standard_normal((rows, agent.noise_size or 0), np.float32) if sampled else None
            inputs = cls(observations, random.standard_normal(rows, np.float32), state, noise)
            if remaining:
                state = deepcopy(dict(inputs.step(agent).state))
        return inputs

    def step(self, agent: Agent) -> Decision:
        return agent.step(
            join(agent.observation_space, self.observations), self.rewards, self.state, self.noise
        )

    def rows(self, chosen: list[int]) -> "Inputs":
        state = {name: values[chosen] for name, values in self.state.items()}
        noise = None if self.noise is None else self.noise[chosen]
        return Inputs([values[chosen] for values in self.observations], self.rewards[chosen], state, noise)

    def arrays(self) -> dict[str, Array]:
        observations = {f"observation {i}": values for i, values in enumerate(self.observations)}
        noise = {} if self.noise is None else {"noise": self.noise}
        return {**observations, "rewards": self.rewards, **self.state, **noise}


def _draw_leaf(leaf: Space, rows: int, random: np.random.Generator) -> Array:
    if isinstance(leaf, Box) and leaf.low.dtype.kind == "f":
        low, high = (np.clip(bound, -1e6, 1e6) for bound in (leaf.low, leaf.high))
        width = np.where(high - low < 1e4, high - low, 4)
        start = np.clip(-2, low, high - width)
        values: Array = (start + width * random.random((rows, *shape_of(leaf)))).astype(dtype_of(leaf))
        return values
    leaf = deepcopy(leaf)
    leaf.seed(int(random.integers(2**31)))
    return np.array([leaf.sample() for _ in range(rows)], dtype_of(leaf))


def results(agent: Agent, decision: Decision) -> dict[str, Array]:
    """A decision's arrays by name."""
    names = leaves(agent.action_space, "action")
    actions = dict(zip(names, split(agent.action_space, decision.actions), strict=True))
    outputs = {f"output {name}": values for name, values in decision.outputs.items()}
    return {**actions, **outputs, **{f"state {name}": values for name, values in decision.state.items()}}


def each_mode(agent: Agent) -> Iterator[Inputs]:
    """Greedy inputs and, if the agent can sample, sampled ones."""
    for sampled in (False,) if agent.noise_size is None else (False, True):
        yield Inputs.draw(agent, seed=int(sampled), sampled=sampled)


class RandomEnv(gymnasium.Env[Any, Any]):
    """Random observations and rewards in an agent's spaces."""

    def __init__(self, agent: Agent) -> None:
        self.observation_space, self.action_space = agent.observation_space, agent.action_space

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, Any]:
        super().reset(seed=seed)
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        return self._observe(), 2 * float(self.np_random.normal()), self.np_random.random() < 0.01, False, {}

    def _observe(self) -> Any:
        parts = leaves(self.observation_space).values()
        return join(self.observation_space, [_draw_leaf(leaf, 1, self.np_random)[0] for leaf in parts])
