"""ONNX nodes, built through arrays that read like the maths."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from math import prod
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import onnx
from onnx import helper, numpy_helper

from anypolicy.errors import CheckpointError, unsupported
from anypolicy.limits import MAX_GRAPH_NODES, check_limit
from anypolicy.spaces import Array

if TYPE_CHECKING:
    from anypolicy.graph.builder import Graph

OPSET = 18
SMALL_CONSTANT = 64
"""Constants with up to this many values stay inside a graph, where shape inference can read them."""

# ONNX Runtime computes these with vector instructions, and what is left over at a batch's end with scalar
# ones. Rows of whole vectors leave nothing over, so that a row's bits do not depend on its place.
_ROUNDS_ITS_TAIL_DIFFERENTLY = ("Elu", "Selu", "Softplus", "Exp", "Log")
_VECTOR_WIDTH = 16

Operand: TypeAlias = "Tensor | Array | float"


@dataclass(frozen=True, eq=False)
class Tensor:
    """A value in a graph. It always has a batch axis first, which `shape` and every `axis` leave out."""

    graph: "Graph"
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    __array_ufunc__ = None  # so that `array * tensor` comes here

    @property
    def size(self) -> int:
        return prod(self.shape)

    def op(self, kind: str, *operands: "Tensor | Array | None", **attributes: Any) -> "Tensor":
        """Any ONNX operator with one result. Its attributes are ONNX's own, so they count the batch axis."""
        if kind in _ROUNDS_ITS_TAIL_DIFFERENTLY and (spare := -self.size % _VECTOR_WIDTH):
            padded = self.flatten().op("Pad", np.array([0, 0, 0, spare]))
            return padded.op(kind, **attributes).slice(0, self.size).reshape(*self.shape)
        return self.graph.nodes.add(self.graph, kind, [self, *operands], attributes)[0]

    def binary(self, kind: str, other: Operand, *, swap: bool = False) -> "Tensor":
        """An element-wise operator. Constants take this tensor's type."""
        if not isinstance(other, Tensor):
            other = np.asarray(other, self.dtype)
        elif len(other.shape) != len(self.shape):
            raise ValueError(f"{kind} of {self.shape} and {other.shape} would mix rows; reshape one first")
        return self.graph.nodes.add(self.graph, kind, [other, self] if swap else [self, other], {})[0]

    def __add__(self, other: Operand) -> "Tensor":
        return self if _is(other, 0) else self.binary("Add", other)

    def __sub__(self, other: Operand) -> "Tensor":
        return self if _is(other, 0) else self.binary("Sub", other)

    def __mul__(self, other: Operand) -> "Tensor":
        return self if _is(other, 1) else self.binary("Mul", other)

    def __truediv__(self, other: Operand) -> "Tensor":
        return self if _is(other, 1) else self.binary("Div", other)

    def __rsub__(self, other: Operand) -> "Tensor":
        return self.binary("Sub", other, swap=True)

    def __matmul__(self, other: "Tensor | Array") -> "Tensor":
        return self.binary("MatMul", other)

    __radd__, __rmul__ = __add__, __mul__

    def cast(self, dtype: Any = np.float32) -> "Tensor":
        if self.dtype == dtype:
            return self
        return self.op("Cast", to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def reshape(self, *shape: int) -> "Tensor":
        known = prod(size for size in shape if size != -1)
        shape = tuple(self.size // known if size == -1 else int(size) for size in shape)
        if prod(shape) != self.size:
            raise unsupported(f"a layer of shape {self.shape} does not fit the shape {shape} that follows it")
        return self if shape == self.shape else self.op("Reshape", np.array([0, *shape]))

    def flatten(self) -> "Tensor":
        return self.reshape(self.size)

    def transpose(self, *axes: int) -> "Tensor":
        return self.op("Transpose", perm=[0, *(axis + 1 for axis in axes)])

    def slice(self, start: int, stop: int, axis: int = -1) -> "Tensor":
        if (start, stop) == (0, self.shape[axis]):
            return self
        return self.op("Slice", np.array([start]), np.array([stop]), np.array([self._axis(axis)]))

    def take(self, indices: "int | Sequence[int] | Array", axis: int = -1) -> "Tensor":
        """As `numpy.take`: a single index drops the axis."""
        return self.op("Gather", np.array(indices, np.int64), axis=self._axis(axis))

    def split(self, sizes: Sequence[int], axis: int = -1) -> list["Tensor"]:
        if sum(sizes) != self.shape[axis]:
            raise unsupported(f"a layer gives {self.shape[axis]} values where {sum(sizes)} are needed")
        if len(sizes) == 1:
            return [self]
        operands = self, np.array(sizes, np.int64)
        return self.graph.nodes.add(self.graph, "Split", operands, {"axis": self._axis(axis)}, len(sizes))

    def reduce(self, kind: str, axis: int = -1, *, keep: bool = False) -> "Tensor":
        """`kind` is "Sum", "Mean", "Max" or "Min"."""
        last = self._axis(axis) == len(self.shape)
        if kind in ("Sum", "Mean") and self.dtype == np.float32 and self._axis(axis) >= len(self.shape) - 1:
            # ONNX Runtime's own sums round differently from row to row of a batch. Its products do not.
            count = self.shape[axis]
            shares = np.full((count, 1) if last else (1, count), 1 / count if kind == "Mean" else 1)
            total = self.binary("MatMul", shares, swap=not last)
            return total if keep else total.reshape(*np.delete(self.shape, axis))
        return self.op(f"Reduce{kind}", np.array([self._axis(axis)]), keepdims=int(keep))

    def argmax(self) -> "Tensor":
        """Along the last axis; the first index wins a tie."""
        return self.op("ArgMax", axis=-1, keepdims=0)

    def softmax(self) -> "Tensor":
        return self.op("Softmax", axis=-1)

    def clip(self, low: "Array | float", high: "Array | float") -> "Tensor":
        lows, highs = np.unique(np.asarray(low, self.dtype)), np.unique(np.asarray(high, self.dtype))
        if lows.size > 1 or highs.size > 1:
            return self.binary("Max", low).binary("Min", high)
        if (lows[0], highs[0]) == (-np.inf, np.inf):
            return self
        return self.op("Clip", lows.reshape(()), highs.reshape(()))

    def _axis(self, axis: int) -> int:
        return axis % len(self.shape) + 1


def _is(operand: Operand, neutral: int) -> bool:
    return isinstance(operand, int | float) and operand == neutral


def concat(parts: Sequence[Tensor], axis: int = -1) -> Tensor:
    first = parts[0]
    return first if len(parts) == 1 else first.op("Concat", *parts[1:], axis=first._axis(axis))


def tensor_type(shape: Sequence[int | str], dtype: Any) -> onnx.TypeProto:
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)


class Nodes:
    """The nodes and constants of one graph. ONNX infers each result's shape as its node is added."""

    def __init__(self, constants: dict[str, Array]) -> None:
        self.protos: list[onnx.NodeProto] = []
        self.constants = constants

    def constant(self, values: Array) -> str:
        """Named by content, so that graphs which share a weight store it once."""
        values = np.asarray(values, order="C")
        digest = sha256(f"{values.dtype}{values.shape}".encode())
        digest.update(values.reshape(-1).view(np.uint8).data)
        name = f"constant_{digest.hexdigest()[:20]}"
        if name not in self.constants:
            if values.dtype.kind == "f" and np.isnan(values).any():
                raise CheckpointError(
                    "The checkpoint's weights or statistics hold NaN. Training diverged: use an earlier one."
                )
            self.constants[name] = values
        return name

    def add(
        self,
        graph: "Graph",
        kind: str,
        operands: "Sequence[Tensor | Array | None]",
        attributes: dict[str, Any],
        results: int = 1,
    ) -> list[Tensor]:
        check_limit(len(self.protos), MAX_GRAPH_NODES, "operations in the network")
        names, types, known = [], {}, {}
        for operand in operands:
            if operand is None:
                names.append("")
            elif isinstance(operand, Tensor):
                names.append(operand.name)
                types[operand.name] = tensor_type(["batch", *operand.shape], operand.dtype)
            else:
                names.append(name := self.constant(operand))
                types[name] = tensor_type(operand.shape, operand.dtype)
                if operand.size <= SMALL_CONSTANT:
                    known[name] = numpy_helper.from_array(operand, name)
        outputs = [f"{kind}_{len(self.protos)}_{i}" for i in range(results)]
        node = helper.make_node(kind, names, outputs, **attributes)
        try:
            inferred = onnx.shape_inference.infer_node_outputs(
                onnx.defs.get_schema(kind, OPSET), node, types, known
            )
        except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError) as error:
            shapes = " and ".join(str(operand.shape) for operand in operands if operand is not None)
            raise unsupported(f"its layers do not fit together ({kind} of {shapes})") from error
        self.protos.append(node)
        return [_typed(graph, name, inferred[name].tensor_type) for name in outputs]


def _typed(graph: "Graph", name: str, inferred: Any) -> Tensor:
    shape = tuple(dim.dim_value for dim in inferred.shape.dim[1:])
    if any(size < 1 for size in shape):
        raise unsupported(f"its layers do not fit the observation (one would have the shape {shape})")
    return Tensor(graph, name, shape, helper.tensor_dtype_to_np_dtype(inferred.elem_type))
