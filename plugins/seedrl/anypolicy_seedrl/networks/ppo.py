"""PPO's ContinuousControlAgent."""

from dataclasses import dataclass
from itertools import pairwise
from math import inf

import numpy as np

from anypolicy.graph import Graph, Tensor, dense, layer_norm, normalize
from anypolicy.plugin import Array, Blueprint, EnvRecipe, Nested, Request, unsupported
from anypolicy_seedrl import distributions, environments
from anypolicy_seedrl.gin import Gin, Reference
from anypolicy_seedrl.networks import inputs, keras, trackers
from anypolicy_seedrl.stored import Stored

_AGENT = "ContinuousControlAgent."
_COMPENSATION = "observation_normalizer/compensation_"


def rebuild(request: Request, stored: Stored) -> Blueprint:
    stored.allow_only("observation_normalizer", "_shared", "_rnn", "_policy", "_value")
    request.fact("network", "ContinuousControlAgent", "checkpoint")
    gin = Gin(request, stored.prefix.parent)
    shared, policy, value = (_dense_layers(stored, path) for path in ("_shared", "_policy", "_value"))
    if not policy or not value:
        raise unsupported("it lacks the _policy and _value of SEED's ContinuousControlAgent")
    layers = _read_layers(request, stored, gin, [shared, policy[:-1], value[:-1]])
    mean, std = trackers.mean_and_std(request, stored, gin)
    likely_bound = 10.0 if follows_mujoco_gin(stored) else inf
    bound = gin.setting(_AGENT + "input_clipping", "the bound on normalised observations", None, likely_bound)
    corrects = gin.setting(_AGENT + "correct_observations", "True or False", False, False)
    stored.weights.ignore(_COMPENSATION + "(mean|std)")  # kept up to date even where unused

    env_id = environments.stored_env_id(request, stored.prefix.parent)
    env = request.environment(env_id)
    space = inputs.vector_space(request, env, stored.weights.shape(_COMPENSATION + "mean")[0])
    distribution = distributions.for_head(request, env, head_size(stored))
    distribution = configured(distribution, request, stored, gin)

    def lower(graph: Graph) -> Nested:
        x = graph.observation.cast()
        x = normalize(x, mean, std) if mean.any() or (std != 1).any() else x
        x = x if bound is None else x.clip(-bound, bound)
        if corrects:
            x = x * stored.weights.take(_COMPENSATION + "std") + stored.weights.take(_COMPENSATION + "mean")
        x = keras.stacked_cells(layers.hidden(graph.layer("normalizer", x), shared), stored, "_rnn")
        # With shared layers, both heads use one normaliser, which is stored under the policy's.
        tied = _normalizer_of(stored, value[-1]) == _normalizer_of(stored, policy[-1])
        features = layers.normed(layers.hidden(x, value[:-1]), policy[-1] if tied else value[-1])
        graph.output("value", graph.layer(keras.tap_name(value[-1]), layers.linear(features, value[-1])))
        features = layers.normed(layers.hidden(x, policy[:-1]), policy[-1])
        parameters = graph.layer(keras.tap_name(policy[-1]), _policy_head(features, stored, policy[-1]))
        return distribution.to_environment(distribution.choose(parameters))

    return Blueprint(space, distribution.space, lower, EnvRecipe(env_id))


def follows_mujoco_gin(stored: Stored) -> bool:
    """Whether the weights show the two departures from the class that SEED's only config, ppo.gin, makes."""
    return trackers.tracker_name(stored) == "AverageMeanStd" and _constant_scales(stored) is not None


def configured(
    distribution: distributions.Distribution, request: Request, stored: Stored, gin: Gin
) -> distributions.Distribution:
    likely = "safe_exp" if follows_mujoco_gin(stored) else "softplus"
    return distributions.configured(distribution, request, gin, likely)


def head_size(stored: Stored) -> int | None:
    if not (layers := _dense_layers(stored, "_policy")):
        return None
    scales = _constant_scales(stored)
    return keras.kernel_shape(stored, f"{layers[-1]}/dense")[1] + (0 if scales is None else scales.size)


@dataclass(frozen=True)
class _Layers:
    """SEED's `_Layer`: an optional normaliser, then a Dense layer, then an optional residual sum."""

    stored: Stored
    activation: str
    leak: float
    residual: bool
    epsilon: float | None

    def hidden(self, x: Tensor, paths: list[str]) -> Tensor:
        for path in paths:
            new = keras.activated(self.linear(self.normed(x, path), path), self.activation, self.leak)
            x = x.graph.layer(keras.tap_name(path), x + new if self.residual and path != paths[0] else new)
        return x

    def linear(self, x: Tensor, path: str) -> Tensor:
        return keras.linear(x, self.stored, f"{path}/dense")

    def normed(self, x: Tensor, path: str) -> Tensor:
        if self.epsilon is None:
            return x
        gamma, beta = (self.stored.weights.optional(f"{path}/normalizer/{key}") for key in ("gamma", "beta"))
        ones = np.ones(x.shape, np.float32)
        return layer_norm(
            x, ones if gamma is None else gamma, 0 * ones if beta is None else beta, self.epsilon
        )


def _read_layers(request: Request, stored: Stored, gin: Gin, stacks: list[list[str]]) -> _Layers:
    likely = "tanh" if follows_mujoco_gin(stored) else "swish"
    activation = gin.setting(_AGENT + "activation", "of the hidden layers, by its Keras name", None, likely)
    name = {"None": "swish", "identity": "linear"}.get(str(activation), str(activation))
    request.fact("activation", name, request.facts["activation"].source)
    leak = gin.get("leaky_relu.alpha", 0.2, activation.scope) if isinstance(activation, Reference) else 0.2
    widths = [[keras.kernel_shape(stored, f"{path}/dense")[1] for path in stack] for stack in stacks]
    could_be_residual = any(before == after for stack in widths for before, after in pairwise(stack))
    residual = could_be_residual and gin.setting(
        _AGENT + "residual_connections", "True or False", False, False
    )
    return _Layers(stored, name, leak, residual, _layer_norm_epsilon(stored, gin))


def _layer_norm_epsilon(stored: Stored, gin: Gin) -> float | None:
    first = stored.members("_policy")[0]
    named = gin.get(_AGENT + "layer_normalizer", None)
    if named is None and _normalizer_of(stored, first) is None:
        return None
    named = named or Reference("LayerNormalization")
    if str(named) != "LayerNormalization" or gin.get(f"{named}.axis", -1, named.scope) not in (
        -1,
        1,
        [-1],
        [1],
    ):
        raise unsupported(f"its layer_normalizer, {named}, is not LayerNormalization of the last axis")
    return float(gin.detail(f"{named}.epsilon", 1e-3, named.scope))


def _normalizer_of(stored: Stored, layer: str) -> int | None:
    return stored.children.get(layer, {}).get("normalizer")


def _dense_layers(stored: Stored, path: str) -> list[str]:
    return [layer for layer in stored.layers(path) if stored.has(f"{layer}/dense")]


def _constant_scales(stored: Stored) -> Array | None:
    """With `std_independent_of_input`, the last layer of the policy only appends these."""
    layers = stored.members("_policy")
    return stored.weights.optional(f"{layers[-1]}/var") if layers else None


def _policy_head(x: Tensor, stored: Stored, path: str) -> Tensor:
    kernel, bias = (stored.weights.take(f"{path}/dense/{name}") for name in ("kernel", "bias"))
    if (scales := _constant_scales(stored)) is not None:
        kernel, bias = np.pad(kernel, [(0, 0), (0, scales.size)]), np.concatenate([bias, scales])
    return dense(x, kernel, bias)
