"""Keras layers from their stored weights. A layer's tap is its path, tidied: `body/0`, `core`."""

import re
from collections.abc import Sequence
from typing import Literal

import numpy as np

from anypolicy.graph import Tensor, activate, channels_last, conv, dense, lstm
from anypolicy.plugin import Array, unsupported
from anypolicy_seedrl.stored import Stored

Padding = Literal["valid", "same"]

_LEAK = 0.2  # of tf.nn.leaky_relu, which is also what the name means to Keras


def tap_name(path: str) -> str:
    return re.sub(r"(?<![^/])_|layer(_with_weights)?-|cells/", "", path)


def kernel_shape(stored: Stored, path: str, rank: int = 2) -> tuple[int, ...]:
    shape = stored.weights.shape(f"{path}/kernel")
    if len(shape) != rank:
        raise unsupported(f"{path} has a kernel of shape {shape}, unlike that layer in SEED's networks")
    return shape


def activated(x: Tensor, activation: str, leak: float = _LEAK) -> Tensor:
    return activate(x, activation, leak=leak)


def linear(x: Tensor, stored: Stored, path: str, scale: float = 1) -> Tensor:
    """A Dense layer on `scale * x`, before its activation."""
    return dense(x, _kernel(stored, path, scale), stored.weights.optional(f"{path}/bias"))


def layer(x: Tensor, stored: Stored, path: str, activation: str = "linear", scale: float = 1) -> Tensor:
    return x.graph.layer(tap_name(path), activated(linear(x, stored, path, scale), activation))


def mlp(x: Tensor, stored: Stored, path: str, activation: str, last: str = "linear") -> Tensor:
    """A Sequential of Dense layers."""
    layers = stored.layers(path)
    for each in layers:
        x = layer(x, stored, each, last if each == layers[-1] else activation)
    return x


def convolve(
    x: Tensor,
    stored: Stored,
    path: str,
    stride: int,
    padding: Padding,
    scale: float = 1,
    *,
    reversed_channels: bool = False,
) -> Tensor:
    """A Conv2D layer on `scale * x`, which is channels-first, before its activation."""
    kernel = _kernel(stored, path, scale).transpose(3, 2, 0, 1)
    kernel = kernel[:, ::-1] if reversed_channels else kernel
    return conv(x, kernel, stored.weights.optional(f"{path}/bias"), (stride, stride), padding)


def tap_picture(x: Tensor, path: str) -> Tensor:
    """Offer a channels-first picture as Keras would show it."""
    x.graph.layer(tap_name(path), channels_last(x))
    return x


def cell(inputs: Tensor | Sequence[Tensor], stored: Stored, path: str) -> Tensor:
    """An LSTMCell."""
    weights = (stored.weights.take(f"{path}/{name}") for name in ("kernel", "recurrent_kernel", "bias"))
    kernel, recurrent_kernel, bias = weights
    return lstm(inputs, tap_name(path), kernel, recurrent_kernel, bias)


def stacked_cells(x: Tensor, stored: Stored, path: str) -> Tensor:
    """StackedRNNCells, of which there may be none."""
    for each in stored.members(f"{path}/cells"):
        x = cell(x, stored, each)
    return x


def _kernel(stored: Stored, path: str, scale: float) -> Array:
    kernel = stored.weights.take(f"{path}/kernel")
    return kernel if scale == 1 else (kernel * np.float64(scale)).astype(np.float32)
