"""TensorFlow's pure operations, on our tensors. Whatever is constant is computed here, in numpy."""

from collections.abc import Callable
from functools import reduce
from math import prod
from typing import Any

import numpy as np

from anypolicy.graph import Tensor, activate, concat, conv, dense, max_pool, noisy_dense
from anypolicy.plugin import Array, check_limit, unsupported
from anypolicy_coach.stored import Node
from anypolicy_coach.values import (
    BATCH,
    Affine,
    Packed,
    Planes,
    Value,
    as_constant,
    as_planes,
    as_tensor,
    elementwise,
    stored_shape,
)

ACTIVATIONS = ("Relu", "Relu6", "Tanh", "Sigmoid", "Elu", "Selu", "LeakyRelu", "Softplus", "Softsign")

_UNARY: dict[str, Callable[[Array], Array]] = {
    "Abs": np.abs,
    "Exp": np.exp,
    "Log": np.log,
    "Neg": np.negative,
    "Sign": np.sign,
    "Sqrt": np.sqrt,
}
_BINARY: dict[str, tuple[str, Callable[[Array, Array], Array]]] = {
    "Add": ("Add", np.add),
    "AddV2": ("Add", np.add),
    "BiasAdd": ("Add", np.add),
    "Sub": ("Sub", np.subtract),
    "Mul": ("Mul", np.multiply),
    "RealDiv": ("Div", np.divide),
    "Minimum": ("Min", np.minimum),
    "Maximum": ("Max", np.maximum),
}
_NEUTRAL = {"Add": 0, "Sub": 0, "Mul": 1, "Div": 1}
_MAX_FOLDED_BYTES = 2**28  # computed constants are shapes, statistics or a noisy layer's weights
_REDUCTIONS = ("Mean", "Sum", "Max", "Min")


def _refuse(node: Node, what: str) -> Exception:
    return unsupported(f"the operation {node.name} ({node.op}) {what}")


def _axis(node: Node, axis: Value, rank: int) -> int:
    """One of TensorFlow's axes as ours, which leave out the batch."""
    axes = as_constant(axis).ravel() % rank
    if axes.size != 1 or axes[0] == 0:
        raise _refuse(node, "works across the batch, or on several axes at once")
    return int(axes[0]) - 1


def check_size(node: Node, *shape: int) -> None:
    check_limit(4 * prod(shape), _MAX_FOLDED_BYTES, f"bytes in the constant {node.name}")


def _unary(node: Node, x: Value) -> Value:
    if isinstance(x, np.ndarray):
        return _UNARY[node.op](x)
    return elementwise(x, lambda tensor: tensor.op(node.op))


def _activation(node: Node, x: Value) -> Value:
    return elementwise(x, lambda tensor: activate(tensor, node.op, leak=node.attributes.get("alpha", 0.2)))


def _arithmetic(node: Node, a: Value, b: Value, op: str | None = None) -> Value:
    kind, compute = _BINARY[op or node.op]
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        check_size(node, *np.broadcast_shapes(a.shape, b.shape))
        return compute(a, b)
    if not isinstance(a, np.ndarray) and not isinstance(b, np.ndarray):
        return as_tensor(a).binary(kind, as_tensor(b))
    x, constant = (b, a) if isinstance(a, np.ndarray) else (a, as_constant(b))
    swap = x is b and kind in ("Sub", "Div")
    if not swap and constant.size == 1 and constant.ndim < 2 and constant.item() == _NEUTRAL.get(kind):
        return x
    if not swap and isinstance(x, Affine) and (joined := x.then(kind, constant)):
        return joined
    if constant.ndim == 0:
        return elementwise(x, lambda tensor: tensor.binary(kind, constant, swap=swap))
    if constant.ndim >= len(stored_shape(x)) and constant.shape[: -len(stored_shape(x)) + 1] != (1,):
        raise _refuse(node, "works across the batch")
    return as_tensor(x).binary(kind, constant, swap=swap)


def _matmul(node: Node, a: Value, b: Value) -> Value:
    if node.attributes.get("transpose_a"):
        raise _refuse(node, "works across the batch")
    kernel = as_constant(b).T if node.attributes.get("transpose_b") else as_constant(b)
    if isinstance(a, np.ndarray):
        check_size(node, len(a), kernel.shape[-1])
        return a @ kernel
    x = as_tensor(a)

    def build(kernel: Array, bias: Array) -> Tensor:
        return dense(x, kernel, bias if bias.any() else None)

    return Affine(build, kernel, np.zeros(kernel.shape[-1], kernel.dtype))


def _window(node: Node) -> tuple[Any, Any]:
    """The stride and padding of a convolution or pooling."""
    settings = node.attributes
    plain = settings.get("data_format", "NHWC") == "NHWC" and set(settings.get("dilations", [1])) == {1}
    if not plain or settings["padding"] not in ("VALID", "SAME"):
        raise _refuse(node, "has a layout, dilation or padding that Coach's layers do not")
    return settings["strides"][1:3], settings["padding"].lower()


def _conv(node: Node, x: Value, weights: Value) -> Value:
    planes, kernel, window = as_planes(x), as_constant(weights), _window(node)

    def build(kernel: Array, bias: Array) -> Planes:
        return Planes(conv(planes, kernel.transpose(3, 2, 0, 1), bias, *window))

    return Affine(build, kernel, np.zeros(kernel.shape[-1], kernel.dtype))


def _batch_norm(node: Node, x: Value, *statistics: Value) -> Value:
    if node.attributes.get("is_training", True):
        raise _refuse(node, "works across the batch")
    gain, offset, mean, variance = map(as_constant, statistics)
    scale = gain / np.sqrt(variance + np.float32(node.attributes["epsilon"]))
    return _arithmetic(node, _arithmetic(node, x, scale, "Mul"), offset - mean * scale, "Add")


def _noisy(node: Node, x: Value, *weights: Value) -> Value:
    kernel, bias, kernel_sigma, bias_sigma = map(as_constant, weights)
    return noisy_dense(as_tensor(x), kernel, bias, kernel_sigma, bias_sigma, own_bias_noise=True)


def _reshape(node: Node, x: Value, shape: Value) -> Value:
    first, *rest = as_constant(shape).tolist()
    if isinstance(x, np.ndarray):
        return x.reshape(first, *rest)
    tensor = as_tensor(x)
    if first == BATCH or (first == -1 and prod(rest) == tensor.size):
        return tensor.reshape(*rest)
    if first % BATCH == 0 and node.name.endswith("/Tensordot/Reshape"):
        return tensor.reshape(first // BATCH, *rest)  # the product that follows needs only the last axis
    raise _refuse(node, "works across the batch")


def _transpose(node: Node, x: Value, order: Value) -> Value:
    first, *rest = axes = as_constant(order).tolist()
    if isinstance(x, np.ndarray):
        return x.transpose(axes)
    if first != 0:
        raise _refuse(node, "works across the batch")
    return x if axes == sorted(axes) else as_tensor(x).transpose(*(axis - 1 for axis in rest))


def _expand(node: Node, x: Value, axis: Value) -> Value:
    if isinstance(x, np.ndarray):
        return np.expand_dims(x, as_constant(axis).item())
    tensor = as_tensor(x)
    at = _axis(node, axis, len(tensor.shape) + 2)
    return tensor.reshape(*tensor.shape[:at], 1, *tensor.shape[at:])


def _pack(node: Node, *parts: Value) -> Value:
    axis = node.attributes.get("axis", 0)
    if all(isinstance(part, np.ndarray) for part in parts):
        check_size(node, len(parts), as_constant(parts[0]).size)
        return np.stack([as_constant(part) for part in parts], axis)
    if len(parts) == 1 and axis == 0:
        return Packed(parts[0])
    return _concat(node, *(_expand(node, part, np.array(axis)) for part in parts), np.array(axis))


def _concat(node: Node, *operands: Value) -> Value:
    *parts, axis = operands
    if all(isinstance(part, np.ndarray) for part in parts):
        check_size(node, sum(as_constant(part).size for part in parts))
        return np.concatenate([as_constant(part) for part in parts], int(as_constant(axis)))
    tensors = [as_tensor(part) for part in parts]
    return concat(tensors, _axis(node, axis, len(tensors[0].shape) + 1))


def _strided_slice(node: Node, x: Value, *bounds: Value) -> Value:
    index: list[Any] = []
    for at, (begin, end, step) in enumerate(zip(*(as_constant(b).tolist() for b in bounds), strict=True)):
        flags = {key for key, mask in node.attributes.items() if key.endswith("_mask") and mask >> at & 1}
        if "new_axis_mask" in flags:
            raise _refuse(node, "adds an axis")
        span = slice(None if "begin_mask" in flags else begin, None if "end_mask" in flags else end, step)
        index.append(... if "ellipsis_mask" in flags else begin if "shrink_axis_mask" in flags else span)
    if isinstance(x, np.ndarray):
        return np.asarray(x[tuple(index)])
    if isinstance(x, Packed) and index == [0]:
        return x.item
    tensor, whole = as_tensor(x), slice(None, None, 1)
    if ... in index:
        at = index.index(...)
        index[at : at + 1] = [whole] * (len(tensor.shape) + 2 - len(index))
    if index[0] != whole:
        raise _refuse(node, "works across the batch")
    for axis, part in reversed(list(enumerate(index[1:]))):
        if part != whole:
            tensor = tensor.take(np.arange(tensor.shape[axis])[part], axis)
    return tensor


def _gather(node: Node, x: Value, indices: Value, axis: Value) -> Value:
    check_size(node, as_constant(x).size, as_constant(indices).size)
    return np.asarray(as_constant(x).take(as_constant(indices), int(as_constant(axis))))


def _reduce(node: Node, x: Value, axis: Value) -> Value:
    tensor, keep = as_tensor(x), node.attributes.get("keep_dims", False)
    return tensor.reduce(node.op, _axis(node, axis, len(tensor.shape) + 1), keep=keep)


def _cast(node: Node, x: Value) -> Value:
    dtype = np.dtype(node.attributes["DstT"])
    return x.astype(dtype) if isinstance(x, np.ndarray) else as_tensor(x).cast(dtype)


OPERATIONS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("Identity", "StopGradient", "ReadVariableOp"), lambda node, x: x),
    **dict.fromkeys(_UNARY, _unary),
    **dict.fromkeys(ACTIVATIONS, _activation),
    **dict.fromkeys(_BINARY, _arithmetic),
    **dict.fromkeys(_REDUCTIONS, _reduce),
    **dict.fromkeys(("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"), _batch_norm),
    "AddN": lambda node, *parts: reduce(lambda a, b: _arithmetic(node, a, b, "Add"), parts),
    "Cast": _cast,
    "ConcatV2": _concat,
    "Const": lambda node: node.attributes["value"],
    "Conv2D": _conv,
    "ExpandDims": _expand,
    "GatherV2": _gather,
    "MatMul": _matmul,
    "MaxPool": lambda node, x: Planes(max_pool(as_planes(x), node.attributes["ksize"][1:3], *_window(node))),
    "NoisyDense": _noisy,
    "Pack": _pack,
    "Prod": lambda node, x, axes: np.prod(as_constant(x), tuple(as_constant(axes).ravel()), np.int64),
    "Reshape": _reshape,
    "Rsqrt": lambda node, x: 1 / np.sqrt(as_constant(x)),
    "Shape": lambda node, x: np.array(stored_shape(x)),
    "Softmax": lambda node, x: as_tensor(x).softmax(),
    "Square": lambda node, x: _arithmetic(node, x, x, "Mul"),
    "StridedSlice": _strided_slice,
    "Transpose": _transpose,
}
"""Each takes the node and the values of its inputs."""
