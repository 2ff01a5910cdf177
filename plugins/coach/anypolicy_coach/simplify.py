"""Reading a stored node as what it does when acting: without training branches, rescalers or loops."""

import re
from collections.abc import Iterable
from dataclasses import replace

from anypolicy_coach.network import LSTM
from anypolicy_coach.stored import Node, Nodes, node_of

_BRANCHING = re.compile(r"(.*/cond(?:_\d+)?)/")
_LSTM_RESULTS = {"strided_slice_1": "c", "strided_slice_2": "h"}
_ADD = ("Add", "AddV2")


def simplify(nodes: Nodes, name: str) -> Node:
    """The node, or one that gives the same result from fewer inputs."""
    node = nodes[name]
    return (
        without_training(nodes, node)
        or _rescaler(nodes, node)
        or _noisy_layer(nodes, node)
        or _lstm(nodes, node)
        or node
    )


def without_training(nodes: Nodes, node: Node) -> Node | None:
    """Batch normalisation and dropout branch on a flag. The branch for acting comes first."""
    scope = _BRANCHING.match(node.name) if node.op in ("Switch", "Merge") else None
    if scope and re.search(r"/online/Variable$", _origin(nodes, f"{scope[1]}/pred_id")):
        return replace(node, op="Identity", inputs=node.inputs[:1])
    return None


def _origin(nodes: Nodes, name: str) -> str:
    for _ in range(3):
        if name in nodes and nodes[name].op in ("Identity", "ReadVariableOp"):
            name = node_of(nodes[name].inputs[0])
    return name


def _operands(nodes: Nodes, node: Node, *ops: Iterable[str]) -> list[Node] | None:
    found = [nodes[node_of(name)] for name in node.inputs]
    fitting = len(found) == len(ops) and all(each.op in op for each, op in zip(found, ops, strict=True))
    return found if fitting else None


def _rescaler(nodes: Nodes, node: Node) -> Node | None:
    """`(1 - r) * stop_gradient(x) + r * x` is x."""
    if node.op in _ADD and (terms := _operands(nodes, node, ["Mul"], ["Mul"])):
        rate, x = terms[1].inputs
        if _origin(nodes, rate).endswith("_rescalers"):
            return replace(node, op="Identity", inputs=(x,))
    return None


def _noisy_layer(nodes: Nodes, node: Node) -> Node | None:
    if node.op in _ADD and (terms := _operands(nodes, node, ["MatMul"], _ADD)):
        layer, _, variable = _origin(nodes, terms[1].inputs[0]).rpartition("/")
        if variable == "bias_mean":
            weights = [f"{layer}/{kind}_{part}" for part in ("mean", "stddev") for kind in ("weight", "bias")]
            return replace(node, op="NoisyDense", inputs=(terms[0].inputs[0], *weights))
    return None


def _lstm(nodes: Nodes, node: Node) -> Node | None:
    """The stored loop runs over the batch axis as time. One step of it serves each row."""
    scope, _, last = node.name.rpartition("/")
    forgetting = nodes.get(f"{scope}/rnn/while/basic_lstm_cell/Add") if scope.endswith(LSTM) else None
    if forgetting is None:
        return None
    if last == "Reshape":
        x, cell = nodes[f"{scope}/ExpandDims"].inputs[0], f"{scope}/rnn/basic_lstm_cell"
        return replace(node, op="LSTM", inputs=(x, f"{cell}/kernel", f"{cell}/bias", forgetting.inputs[1]))
    if last in _LSTM_RESULTS:
        return Node(node.name, "NextState", (f"{scope}/Reshape",), {"part": _LSTM_RESULTS[last]})
    if node.op == "Placeholder":
        part = "c" if last == "Placeholder" else "h"
        return Node(node.name, "State", (), {"part": part, "shape": (node.shapes[0] or ())[1:]})
    return None
