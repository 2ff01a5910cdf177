"""torch's layers and Stable-Baselines3's feature extractors. A layer's tap is its module's name."""

import re
from dataclasses import dataclass

import numpy as np
from gymnasium.spaces import Dict

from anypolicy.graph import Tensor, activate, concat, conv, dense, flatten, lstm_cell
from anypolicy.plugin import Nested, Space, Weights
from anypolicy_sb3.observations import is_picture

_NATURE_STRIDES = {"cnn.0": 4, "cnn.2": 2, "cnn.4": 1}
_LEAK = 0.01


@dataclass(frozen=True)
class Layers:
    weights: Weights
    activation: str
    normalize_images: bool

    def has(self, module: str) -> bool:
        return any(name.startswith(f"{module}.") for name in self.weights)

    def linear(self, x: Tensor, module: str) -> Tensor:
        kernel, bias = self.weights.take(f"{module}.weight"), self.weights.optional(f"{module}.bias")
        return x.graph.layer(module, dense(x, kernel.T, bias))

    def mlp(self, x: Tensor, module: str, *, linear_end: bool = False) -> Tensor:
        """A Sequential in which each Linear is followed by the activation, but perhaps the last."""
        weighted = self.weights.match(re.escape(module) + r"\.\d*[02468]\.weight")
        for index in range(0, 2 * len(weighted), 2):
            x = self.linear(x, f"{module}.{index}")
            if not linear_end or index < 2 * len(weighted) - 2:
                x = x.graph.layer(f"{module}.{index}", self._activate(x, f"{module}.{index + 1}"))
        return x

    def lstm(self, x: Tensor, module: str) -> Tensor:
        """The state is h and c, each [layers, size], as `predict` returns them."""
        graph, depth = x.graph, len(self.weights.match(re.escape(module) + r"\.weight_ih_l\d+"))
        size = self.weights.shape(f"{module}.weight_hh_l0")[1]
        h, c = (
            graph.state(f"{module}/{part}", [depth, size]).flatten().split([size] * depth) for part in "hc"
        )
        for layer in range(depth):
            kernel, recurrent = (
                self.weights.take(f"{module}.weight_{part}_l{layer}").T for part in ("ih", "hh")
            )
            biases = [
                self.weights.take(name) for name in self.weights.match(rf"{module}\.bias_[ih]h_l{layer}")
            ]
            bias = sum(biases, np.zeros(4 * size, np.float32))
            h[layer], c[layer] = lstm_cell([x], h[layer], c[layer], kernel, recurrent, bias)
            x = h[layer]
        graph.update(f"{module}/h", concat(h))
        graph.update(f"{module}/c", concat(c))
        return graph.layer(module, x)

    def features(self, space: Space, observation: Nested, module: str) -> Tensor:
        """FlattenExtractor, NatureCNN or, for a Dict, CombinedExtractor. The weights show which."""
        if isinstance(space, Dict):
            parts = [
                self.features(space[key], observation[key], f"{module}.extractors.{key}") for key in space
            ]
            return parts[0].graph.layer(module, concat(parts))
        x: Tensor = observation
        if self.normalize_images and is_picture(space):
            x = x.cast() / 255
        return x.graph.layer(
            module,
            self._nature_cnn(x.cast(), module) if self.has(module) else flatten(space, x, sort_keys=False),
        )

    def _nature_cnn(self, x: Tensor, module: str) -> Tensor:
        for name, stride in _NATURE_STRIDES.items():
            kernel, bias = (self.weights.take(f"{module}.{name}.{part}") for part in ("weight", "bias"))
            x = x.graph.layer(f"{module}.{name}", activate(conv(x, kernel, bias, (stride, stride)), "relu"))
        return x.graph.layer(
            f"{module}.linear.0", activate(self.linear(x.flatten(), f"{module}.linear.0"), "relu")
        )

    def _activate(self, x: Tensor, module: str) -> Tensor:
        if self.activation == "PReLU":
            return x.op("PRelu", self.weights.take(f"{module}.weight"))
        return activate(x, "linear" if self.activation == "Identity" else self.activation, leak=_LEAK)
