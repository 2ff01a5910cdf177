"""The stock RLModules. The weights give their layers, and the config their activations and strides."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete

from anypolicy.graph import (
    Tensor,
    channels_first,
    channels_last,
    dense,
    dueling,
    expected_value,
    layer_norm,
    noisy_dense,
)
from anypolicy.plugin import Nested, Weights, unsupported
from anypolicy_rllib.actions import squashed_action, stock_action
from anypolicy_rllib.blocks import append_constant, apply_activation, conv_rows, convolve, leaky, torch_lstm
from anypolicy_rllib.exploration import Exploration
from anypolicy_rllib.reading.saved import Version
from anypolicy_rllib.settings import Settings

_LAYER_NORM_EPSILON = 1e-3
_CENTRES_OVER_ATOMS = (2, 41)


@dataclass(frozen=True)
class Module:
    weights: Weights
    model: Settings
    version: Version
    timestep: int | None
    torch: bool = True

    def act(self, x: Tensor) -> Nested:
        """The unscaled action for what the connectors made of an observation."""
        self.weights.ignore(r"(_old_|_?target_|qf).*|.*\.log_std_clip_param_const")
        x = x if len(x.shape) == 3 else x.cast()
        if self.weights.match(r"af\..*"):
            return self._dqn(x)
        if self.weights.match(r"pi_encoder\..*"):
            logits = x.graph.output("logits", self._policy_head(self._encode(x, "pi_encoder")))
            return squashed_action(x.graph.action_space, logits, self.version, greedy_tanh=False)
        return self._actor_critic(x)

    def _actor_critic(self, x: Tensor) -> Nested:
        graph, weights = x.graph, self.weights
        prefixes = ("encoder.actor_encoder", "encoder.encoder", "encoder", "_encoder")
        prefix = next((each for each in prefixes if weights.match(rf"{each}\..*")), prefixes[0])
        features = self._encode(x, prefix)
        logits = raw = self._policy_head(features)
        limit = weights.optional("pi.log_std_clip_param_const")
        if limit is not None and isinstance(graph.action_space, Box):
            bound = np.repeat([np.inf, limit.item()], raw.size // 2)
            logits = raw.clip(-bound, bound)
        graph.output("logits", logits)

        critic, separate = "encoder.critic_encoder", prefix == prefixes[0]
        # A critic with its own LSTM would have to run at every step, to keep its state.
        if separate and f"{prefix}.lstm.weight_ih_l0" in weights:
            weights.ignore(rf"({critic}|vf)\..*")
        elif weights.match(r"vf\.net\..*"):
            graph.output("value", self._head(self._encode(x, critic) if separate else features, "vf"))
        return stock_action(graph.action_space, logits if graph.sampled else raw)

    def _dqn(self, x: Tensor) -> Tensor:
        graph, model, space = x.graph, self.model, x.graph.action_space
        if not isinstance(space, Discrete):
            raise unsupported(f"a DQN cannot act in {space}")
        features = self._encode(x, "encoder")
        q_values = self._head(features, "af")
        value = self._head(features, "vf") if self.weights.match(r"vf\.net\..*") else None
        atoms = q_values.size // int(space.n)
        if atoms > 1:
            q_values = q_values.reshape(int(space.n), atoms)
            # The value is one number, and later releases centre over the atoms. A softmax undoes both.
            if value is not None and self.version < _CENTRES_OVER_ATOMS:
                q_values = q_values - q_values.reduce("Mean", 0, keep=True)
            q_values = expected_value(q_values, np.linspace(model.get("v_min"), model.get("v_max"), atoms))
        elif value is not None:
            q_values = dueling(value, q_values)
        graph.output("q_values", q_values)
        schedule = 0.0 if self.weights.match(r".*\.weight_mu") else model.peek("epsilon", 0.0)
        settings = {"epsilon_schedule": schedule}
        return Exploration(model.request, "EpsilonGreedy", settings, self.timestep).q_action(q_values)

    def _encode(self, x: Tensor, prefix: str) -> Tensor:
        if f"{prefix}.lstm.weight_ih_l0" in self.weights:
            return torch_lstm(self._encode(x, f"{prefix}.tokenizer"), self.weights, f"{prefix}.lstm")
        if len(x.shape) == 3:
            return self._cnn(x, f"{prefix}.net.0.cnn")
        return self._mlp(x, f"{prefix}.net.mlp", "fcnet_activation", activate_last=True)

    def _head(self, x: Tensor, name: str) -> Tensor:
        key = "post_fcnet_activation" if self.version < (2, 38) else "head_fcnet_activation"
        return self._mlp(x, f"{name}.net.mlp", key, activate_last=False)

    def _policy_head(self, features: Tensor) -> Tensor:
        logits, log_std = self._head(features, "pi"), self.weights.optional("pi.log_std")
        return logits if log_std is None else append_constant(logits, log_std)

    def _layers(self, prefix: str, dimensions: int) -> list[str]:
        names = self.weights.match(re.escape(prefix) + r"\.\d+\.weight(_mu)?")
        layers = [name.rpartition(".")[0] for name in names if len(self.weights.shape(name)) == dimensions]
        if not layers:
            raise unsupported(f"it lacks the layers {prefix} of the stock network")
        return layers

    def _mlp(self, x: Tensor, prefix: str, activation: str, *, activate_last: bool) -> Tensor:
        layers = self._layers(prefix, 2)
        for layer in layers:
            x = self._linear(x, layer)
            if activate_last or layer != layers[-1]:
                x = self._finish(x, layer, self.model.get(activation))
            x.graph.layer(layer, x)
        return x

    def _linear(self, x: Tensor, layer: str) -> Tensor:
        weights = self.weights
        if f"{layer}.weight_mu" not in weights:
            return dense(x, weights.take(f"{layer}.weight").T, weights.optional(f"{layer}.bias"))
        weights.ignore(re.escape(layer) + r"\.(weight|bias)_epsilon")
        parts = ("weight_mu", "bias_mu", "weight_sigma", "bias_sigma")
        kernel, bias, kernel_sigma, bias_sigma = (weights.take(f"{layer}.{part}").T for part in parts)
        return noisy_dense(x, kernel, bias, kernel_sigma, bias_sigma, own_bias_noise=False)

    def _finish(self, x: Tensor, layer: str, activation: Any) -> Tensor:
        """The norm and the activation, which take the next places in the layer's `Sequential`."""
        weights, (prefix, _, index) = self.weights, layer.rpartition(".")
        following = f"{prefix}.{int(index) + 1}"
        if f"{following}.bias" in weights and len(weights.shape(f"{following}.weight")) == 1:
            scale, bias = weights.take(f"{following}.weight"), weights.take(f"{following}.bias")
            x, following = layer_norm(x, scale, bias, _LAYER_NORM_EPSILON), f"{prefix}.{int(index) + 2}"
        if activation == "PReLU":
            return leaky(x, weights.take(f"{following}.weight"))
        return apply_activation(x, activation, torch=self.torch)

    def _cnn(self, picture: Tensor, prefix: str) -> Tensor:
        weights, layers, x = self.weights, self._layers(prefix, 4), channels_first(picture)
        rows = conv_rows(self.model, picture.shape, [weights.shape(f"{layer}.weight") for layer in layers])
        for layer, (_, _, stride, *padding) in zip(layers, rows, strict=True):
            kernel, bias = weights.take(f"{layer}.weight"), weights.optional(f"{layer}.bias")
            x = convolve(x, kernel, bias, stride, same=padding in ([], ["same"]), torch=True)
            x = x.graph.layer(layer, self._finish(x, layer, self.model.get("conv_activation")))
        return channels_last(x).flatten()
