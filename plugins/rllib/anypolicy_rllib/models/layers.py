"""Stored layers, in torch's or TensorFlow's arrangement."""

import re
from dataclasses import dataclass
from typing import Any

from anypolicy.graph import Tensor, dense, layer_norm, noisy_dense
from anypolicy.plugin import Array, Weights
from anypolicy_rllib.blocks import apply_activation, convolve, leaky


@dataclass(frozen=True)
class Layers:
    """A layer's name leaves out the `._model.N` that RLlib's torch wrappers add."""

    weights: Weights
    torch: bool

    def __contains__(self, layer: str) -> bool:
        return self._kernel(layer) in self.weights

    def numbered(self, pattern: str) -> list[str]:
        """The layers whose names match, in numeric order."""
        ending = r"(\._model\.\d)?\.weight" if self.torch else "/kernel"
        names = self.weights.match(f"(?:{pattern}){ending}")
        return [re.sub(f"{ending}$", "", name) for name in names if len(self.weights.shape(name)) > 1]

    def shape(self, layer: str) -> tuple[int, ...]:
        """[out, in] or [out, in, height, width]."""
        shape = self.weights.shape(self._kernel(layer))
        return shape if self.torch else (shape[-1], shape[-2], *shape[:-2])

    def matrix(self, layer: str) -> tuple[Array, Array | None]:
        """A dense layer's or 1x1 convolution's kernel as [in, out], and its bias."""
        kernel, bias = self._take(layer)
        return kernel.reshape(len(kernel), -1).T, bias

    def dense(self, x: Tensor, layer: str, activation: Any = None) -> Tensor:
        return self._activate(dense(x, *self.matrix(layer)), layer, activation)

    def conv(self, x: Tensor, layer: str, stride: Any, activation: Any, *, same: bool) -> Tensor:
        x = convolve(x, *self._take(layer), stride, same=same, torch=self.torch)
        return self._activate(x, layer, activation)

    def noisy(self, x: Tensor, layer: str, activation: Any = None) -> Tensor:
        parts = (
            (".w", ".b", ".sigma_w", ".sigma_b") if self.torch else ("_fc_w", "_fc_b", "_sigma_w", "_sigma_b")
        )
        kernel, bias, kernel_sigma, bias_sigma = (self.weights.take(layer + part) for part in parts)
        x = noisy_dense(x, kernel, bias, kernel_sigma, bias_sigma, own_bias_noise=False)
        return self._activate(x, layer, activation)

    def norm_if_stored(self, x: Tensor, layer: str) -> Tensor:
        scale, bias = (layer + part for part in ((".weight", ".bias") if self.torch else ("/gamma", "/beta")))
        if scale not in self.weights:
            return x
        return layer_norm(x, self.weights.take(scale), self.weights.take(bias), self.norm_epsilon)

    @property
    def norm_epsilon(self) -> float:
        return 1e-5 if self.torch else 1e-3

    def _kernel(self, layer: str) -> str:
        if not self.torch:
            return f"{layer}/kernel"
        names = [f"{layer}._model.0.weight", f"{layer}._model.1.weight"]  # padding may come first
        return next((name for name in names if name in self.weights), names[0])

    def _take(self, layer: str) -> tuple[Array, Array | None]:
        name = self._kernel(layer)
        kernel, bias = (
            self.weights.take(name),
            self.weights.optional(re.sub("(weight|kernel)$", "bias", name)),
        )
        if self.torch:
            return kernel, bias
        return kernel.transpose(3, 2, 0, 1) if kernel.ndim == 4 else kernel.T, bias

    def _activate(self, x: Tensor, layer: str, activation: Any) -> Tensor:
        own = re.escape(layer) + r"\._model\.[12]\."
        if beta := self.weights.match(own + "_beta"):  # RLlib's own swish learns its slope
            x = x * (x * self.weights.take(beta[0])).op("Sigmoid")
        elif activation == "PReLU":
            x = leaky(x, self.weights.take(self.weights.match(own + "weight")[-1]))
        else:
            x = apply_activation(x, activation, torch=self.torch)
        return x.graph.layer(layer, x)
