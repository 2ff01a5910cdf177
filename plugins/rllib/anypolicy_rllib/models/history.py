"""The previous actions and rewards that a recurrent model reads."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete, MultiDiscrete

from anypolicy.graph import Graph, Tensor, concat, one_hot
from anypolicy.plugin import Space, leaves, shape_of
from anypolicy_rllib.filtering import sorted_leaves


def action_width(space: Space, *, encoded: bool = True) -> int:
    def width(leaf: Space) -> Any:
        if encoded and isinstance(leaf, Discrete | MultiDiscrete):
            return np.sum(leaf.n if isinstance(leaf, Discrete) else leaf.nvec)
        return np.prod(shape_of(leaf))

    return sum(int(width(leaf)) for leaf in leaves(space).values())


@dataclass(frozen=True)
class History:
    rescaled: bool
    """Whether the policy's own Box action, which is what it reads back, is scaled afterwards."""
    reward_clip: Mapping[str, Any]
    """The settings of the connector that clips rewards. Without connectors, acting sees them raw."""
    through_connectors: bool

    def actions(self, graph: Graph, count: int, longest: int, *, encoded: bool = True) -> Tensor:
        previous = graph.previous_action(rescaled=self.rescaled)
        columns = []
        for index, (leaf, newest) in enumerate(sorted_leaves(graph.action_space, previous)):
            rows = self._window(f"earlier_actions/{index}", newest, count, longest)
            if encoded and isinstance(leaf, Discrete):
                columns.append(one_hot(rows, int(leaf.n)))
            elif encoded and isinstance(leaf, MultiDiscrete):
                rows = rows.reshape(count, -1)
                columns += [one_hot(rows.take(i), size) for i, size in enumerate(leaf.nvec.ravel().tolist())]
            else:
                columns.append(rows.reshape(count, -1).cast())
        return concat(columns).flatten()

    def rewards(self, graph: Graph, count: int, longest: int) -> Tensor:
        reward = graph.reward()
        if self.reward_clip.get("sign"):
            reward = reward.op("Sign")
        elif limit := self.reward_clip.get("limit"):
            reward = reward.clip(-limit, limit)
        return reward if longest == 1 else self._window("earlier_rewards", reward, count, longest).flatten()

    def _window(self, name: str, newest: Tensor, count: int, longest: int) -> Tensor:
        """Oldest first. Connectors index a buffer of `longest` steps one place too early, and wrap around."""
        graph = newest.graph
        if not self.through_connectors or longest == 1:
            return graph.window(name, newest, count)
        if count < longest:
            return graph.window(name, newest, count + 1).slice(0, count, axis=0)
        return graph.window(name, newest, count).take(np.roll(np.arange(count), 1), axis=0)
