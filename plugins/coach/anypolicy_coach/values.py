"""What a stored tensor becomes: a constant, a tensor of ours, or a form that saves nodes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np

from anypolicy.graph import Tensor, channels_first, channels_last
from anypolicy.plugin import Array, unsupported

BATCH = 1_000_003
"""Stands for the batch size in shape arithmetic. As a large prime, it shows in any product."""


@dataclass(frozen=True)
class Planes:
    """A picture that the stored graph has channels last, kept channels first between convolutions."""

    tensor: Tensor


@dataclass(frozen=True, eq=False)
class Affine:
    """A layer that is not built yet, so that its bias and batch normalisation can join its weights."""

    build: Callable[[Array, Array], Tensor | Planes]
    kernel: Array
    """With the output channels last."""
    bias: Array

    @cached_property
    def built(self) -> Tensor | Planes:
        return self.build(self.kernel, self.bias)

    def then(self, kind: str, constant: Array) -> "Affine | None":
        """This layer followed by arithmetic with a constant, if that is a layer too."""
        if constant.shape not in ((), (1,), self.bias.shape):
            return None
        if kind in ("Add", "Sub"):
            return replace(self, bias=self.bias + constant if kind == "Add" else self.bias - constant)
        if kind == "Mul":
            return replace(self, kernel=self.kernel * constant, bias=self.bias * constant)
        return None


@dataclass(frozen=True)
class Packed:
    """A list of one tensor, in which Coach hands a middleware's output to a head."""

    item: "Value"


Value: TypeAlias = Array | Tensor | Planes | Affine | Packed


def settled(value: Value) -> Tensor | Planes:
    if isinstance(value, Packed):
        return settled(value.item)
    if isinstance(value, np.ndarray):
        raise unsupported("its graph has a constant where a stock network has a batch")
    return value.built if isinstance(value, Affine) else value


def as_tensor(value: Value) -> Tensor:
    """Laid out as in the stored graph."""
    value = settled(value)
    return channels_last(value.tensor) if isinstance(value, Planes) else value


def as_planes(value: Value) -> Tensor:
    value = settled(value)
    return value.tensor if isinstance(value, Planes) else channels_first(value)


def as_constant(value: Value) -> Array:
    if not isinstance(value, np.ndarray):
        raise unsupported("its graph computes from the observation what is a constant in a stock network")
    return value


def stored_shape(value: Value) -> tuple[int, ...]:
    """With `BATCH` for the batch axis."""
    if isinstance(value, np.ndarray):
        return value.shape
    value = settled(value)
    if isinstance(value, Planes):
        return BATCH, *value.tensor.shape[1:], value.tensor.shape[0]
    return BATCH, *value.shape


def elementwise(value: Value, change: Callable[[Tensor], Tensor]) -> Tensor | Planes:
    value = settled(value)
    return Planes(change(value.tensor)) if isinstance(value, Planes) else change(value)
