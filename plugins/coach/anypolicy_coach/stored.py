"""The stored TensorFlow graph, as plain data. Nothing in it is ever run."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from math import prod
from pathlib import Path
from typing import Any, TypeAlias

from anypolicy.plugin import MAX_GRAPH_NODES, MAX_UNPACKED_BYTES, CheckpointError, Files, check_limit
from anypolicy.readers import in_tensorflow

Shape: TypeAlias = tuple[int | None, ...] | None

_MAX_STORED_NODES = 50 * MAX_GRAPH_NODES  # training takes far more nodes than acting
_IN_A_NETWORK = re.compile(r"[^/]+/[^/]+/[^/]+/online/network_\d+/")


@dataclass(frozen=True)
class Node:
    name: str
    op: str
    inputs: tuple[str, ...] = ()
    """Tensors, without ":0"."""
    attributes: Mapping[str, Any] = field(default_factory=dict)
    shapes: tuple[Shape, ...] = ()
    """Of its results."""
    waits_for: tuple[str, ...] = ()


Nodes: TypeAlias = Mapping[str, Node]


def read_graph(files: Files, prefix: Path) -> Nodes:
    meta = f"{prefix.name}.meta"
    found = files.find(prefix.parent, meta) or files.find(prefix.parent, "graphdef.pb")
    return in_tensorflow("coach", _read, files.check(found or files.require(prefix.parent, meta)))


def node_of(tensor: str) -> str:
    return tensor.partition(":")[0]


def reachable(roots: Iterable[str], neighbours: Callable[[str], Iterable[str]]) -> set[str]:
    """The names of the roots' nodes and of all that `neighbours` leads to."""
    seen, waiting = set(), list(roots)
    while waiting:
        if (name := node_of(waiting.pop())) not in seen:
            seen.add(name)
            waiting.extend(neighbours(name))
    return seen


def _read(path: Path) -> Nodes:
    from tensorflow.core.protobuf.meta_graph_pb2 import MetaGraphDef

    meta = MetaGraphDef()
    damaged = CheckpointError(
        f"The graph {path} is truncated or damaged. Copy it again or, if training is still writing it, use "
        "an earlier checkpoint."
    )
    try:
        (meta.graph_def if path.suffix.lower() == ".pb" else meta).ParseFromString(path.read_bytes())
        check_limit(len(meta.graph_def.node), _MAX_STORED_NODES, f"nodes in {path}")
        _check_constants(meta.graph_def.node, path)
        nodes = {node.name: _plain_node(node) for node in meta.graph_def.node}
    except CheckpointError:
        raise
    except Exception:
        raise damaged from None
    if not nodes or any(
        node_of(name) not in nodes for n in nodes.values() for name in n.inputs + n.waits_for
    ):
        raise damaged
    return nodes


def _check_constants(nodes: Iterable[Any], path: Path) -> None:
    """A few bytes can declare a constant of any size."""
    tensors = (a.tensor for n in nodes if _IN_A_NETWORK.match(n.name) for a in n.attr.values())
    values = sum(prod(abs(dim.size) for dim in tensor.tensor_shape.dim) for tensor in tensors)
    check_limit(4 * values, MAX_UNPACKED_BYTES, f"bytes of constants in {path}")


def _plain_node(node: Any) -> Node:
    wanted = [key for key in node.attr if key[:1] != "_"] if _IN_A_NETWORK.match(node.name) else []
    if "_output_shapes" in node.attr:
        shapes = tuple(map(_shape, node.attr["_output_shapes"].list.shape))
    else:
        shapes = (_shape(node.attr["shape"].shape) if "shape" in node.attr else None,)
    return Node(
        node.name,
        node.op,
        tuple(name.removesuffix(":0") for name in node.input if name[:1] != "^"),
        {key: _attribute(node.attr[key]) for key in wanted},
        shapes,
        tuple(name[1:] for name in node.input if name[:1] == "^"),
    )


def _shape(shape: Any) -> Shape:
    return None if shape.unknown_rank else tuple(None if dim.size < 0 else dim.size for dim in shape.dim)


def _attribute(attribute: Any) -> Any:
    from tensorflow.python.framework import dtypes, tensor_util

    match attribute.WhichOneof("value"):
        case "tensor":
            return tensor_util.MakeNdarray(attribute.tensor)
        case "type":
            return dtypes.as_dtype(attribute.type).name
        case "list":
            return tuple(attribute.list.i)
        case "s":
            return attribute.s.decode(errors="replace")
        case "i" | "f" | "b" as kind:
            return getattr(attribute, kind)
    return None
