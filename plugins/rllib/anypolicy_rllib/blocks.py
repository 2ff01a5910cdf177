"""What the networks of both API stacks share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from anypolicy.graph import Tensor, activate, conv, dense, lstm
from anypolicy.plugin import Array, Weights, unsupported
from anypolicy.readers import Record
from anypolicy_rllib.settings import Settings

_DEFAULT_STRIDES: dict[tuple[int, ...], list[Any]] = {
    (480, 640): [[14, 18], 4, 1],
    (240, 320): [[7, 9], 4, 1],
    (96, 96): [4, 2, 2],
    (84, 84): [4, 2, 1],
    (64, 64): [2, 2, 2, 2],
    (42, 42): [2, 2, 1],
    (10, 10): [2, 2],
}


def apply_activation(x: Tensor, activation: Any, *, torch: bool) -> Tensor:
    """`activation` is as a config holds it: a name, None, or the library's own class or function."""
    if isinstance(activation, Record):
        if activation.called or not activation.name.startswith(("torch.nn.", "tensorflow.", "keras.")):
            raise unsupported(f"its activation {activation.name} is code")
        activation = activation.short_name
    return activate(x, str(activation or "linear"), leak=0.01 if torch else 0.2)


def leaky(x: Tensor, slope: Array) -> Tensor:
    """torch's PReLU, which RLlib builds with one learnt slope."""
    return activate(x, "leaky_relu", leak=slope.item())


def conv_rows(model: Settings, picture: Sequence[int], kernels: Sequence[tuple[int, ...]]) -> list[Any]:
    """`conv_filters`, checked against the stored kernels, which are [out, in, height, width]."""
    strides = _DEFAULT_STRIDES.get(tuple(picture[:2])) or _DEFAULT_STRIDES.get(tuple(picture[1:])) or []
    usual = [[shape[0], list(shape[2:]), stride] for shape, stride in zip(kernels, strides, strict=False)]
    usual = usual if len(strides) == len(kernels) else []
    if model.source is None and "conv_filters" not in model.values and not usual:
        stand_in = [[shape[0], list(shape[2:]), 1] for shape in kernels]
        rows = model.request.ask("conv_filters", "the convolutions' strides", stand_in, assumable=False)
    else:
        rows = model.get("conv_filters", usual) or usual
    if [pair(row[1]) for row in rows] != [shape[2:] for shape in kernels]:
        raise unsupported(f"its conv_filters {rows} do not describe its kernels {list(kernels)}")
    return list(rows)


def pair(size: Any) -> tuple[int, int]:
    height, width = np.broadcast_to(size, 2).tolist()
    return int(height), int(width)


def convolve(x: Tensor, kernel: Array, bias: Array | None, stride: Any, *, same: bool, torch: bool) -> Tensor:
    if same and torch:  # where a stride outruns its kernel, RLlib's torch padding is negative, and crops
        for axis, (size, step) in enumerate(zip(kernel.shape[2:], pair(stride), strict=True), start=1):
            spare = (x.shape[axis] - 1) % max(step, 1) + 1 - size
            if spare > 0:
                x = x.slice((spare + 1) // 2, x.shape[axis] - spare // 2, axis)
    return conv(x, kernel, bias, pair(stride), "same" if same else "valid")


def torch_lstm(x: Tensor, weights: Weights, prefix: str) -> Tensor:
    kernel, recurrent = (weights.take(f"{prefix}.weight_{side}_l0").T for side in ("ih", "hh"))
    bias = weights.take(f"{prefix}.bias_ih_l0") + weights.take(f"{prefix}.bias_hh_l0")
    return lstm(x, "lstm", kernel, recurrent, bias)


def append_constant(x: Tensor, values: Array) -> Tensor:
    """In one node."""
    kernel = np.eye(x.size, x.size + values.size, dtype=np.float32)
    return dense(x, kernel, np.concatenate([np.zeros(x.size, np.float32), values.ravel()]))
