"""Actions as `predict` gives them: the mode when deterministic, else a sample."""

from dataclasses import dataclass

import numpy as np
from gymnasium.spaces import Box, MultiBinary

from anypolicy.graph import Tensor, choose, clip_to_bounds, concat, gaussian, rescale_to_bounds, uniform
from anypolicy.plugin import Array, Space, unsupported

_EXPLORATION = "exploration"


def discrete(space: Space, logits: Tensor) -> Tensor:
    graph = logits.graph
    graph.output("logits", logits)
    if not isinstance(space, MultiBinary):
        action: Tensor = choose(space, logits)
        return action
    if graph.sampled:
        return uniform(graph, logits.size).binary("Less", logits.op("Sigmoid"))
    return logits.binary("Greater", 0)


def diagonal(mean: Tensor, log_std: Tensor) -> Tensor:
    mean.graph.output("logits", concat([mean, log_std]))
    return gaussian(mean, log_std.op("Exp"))


@dataclass(frozen=True)
class StateDependent:
    """gSDE, whose noise is the latent features times a random matrix.

    `predict` keeps one matrix for as long as the model is loaded. Each episode here draws its own and
    keeps it in the state, so it is distributed as an episode of a freshly loaded model.
    """

    log_std: Array
    use_expln: bool
    has_own_features: bool

    def action(self, mean: Tensor, latent: Tensor) -> Tensor:
        graph, shape = mean.graph, (latent.size, mean.size)
        graph.output("logits", mean)
        matrix = graph.state(_EXPLORATION, shape)
        if graph.sampled:
            if self.has_own_features:
                raise unsupported("its gSDE noise comes from a network of its own (sde_net_arch)")
            fresh = graph.noise(matrix.size).reshape(*shape) * np.broadcast_to(self._std(), shape)
            matrix = matrix.binary("Equal", 0).op("Where", fresh, matrix)
            mean += (latent.reshape(latent.size, 1) * matrix).reduce("Sum", axis=0)
        graph.update(_EXPLORATION, matrix)
        return mean

    def _std(self) -> Array:
        std: Array = np.exp(self.log_std)
        if self.use_expln:
            return np.where(self.log_std > 0, np.log1p(np.abs(self.log_std) + 1e-6) + 1, std)
        return std


def bounded(space: Space, action: Tensor, *, squash: bool) -> Tensor:
    if not isinstance(space, Box):
        raise unsupported(f"its policy gives continuous actions, but the action space is {space}")
    return rescale_to_bounds(space, action.op("Tanh")) if squash else clip_to_bounds(space, action)
