"""From the stored graph's tensors to ours."""

from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter

import numpy as np

from anypolicy.graph import Graph, Tensor, lstm
from anypolicy.plugin import MAX_GRAPH_NODES, CheckpointError, UsageError, Weights, check_limit, unsupported
from anypolicy_coach.network import Network
from anypolicy_coach.operations import ACTIVATIONS, OPERATIONS, check_size
from anypolicy_coach.simplify import simplify
from anypolicy_coach.stored import Node, node_of, reachable
from anypolicy_coach.values import BATCH, Planes, Value, as_constant, as_planes, as_tensor

_VARIABLES = ("VariableV2", "VarHandleOp")
_SOURCES = (*_VARIABLES, "Placeholder", "RandomStandardNormal", "Tile")
_IN_TRAINING_BRANCHES = ("Switch", "Merge", "SquaredDifference", "Squeeze", "RandomUniform", "Floor")
_IN_THE_LSTM_LOOP = (
    *("Enter", "Exit", "NextIteration", "LoopCond", "Less", "GreaterEqual", "LogicalAnd", "Equal", "All"),
    *("Assert", "Fill", "Range", "Select", "Split", "TensorArrayV3"),
    *(f"TensorArray{action}V3" for action in ("Read", "Write", "Scatter", "Gather", "Size")),
)
_PURE = {*OPERATIONS, *_SOURCES, *_IN_TRAINING_BRANCHES, *_IN_THE_LSTM_LOOP}


def check_pure(network: Network, tensors: Iterable[str]) -> None:
    """Refuse a graph in which TensorFlow would run, for these tensors, anything not known to be pure."""
    nodes, fed = network.nodes, set(network.inputs.values())
    needed = reachable(
        tensors, lambda name: () if name in fed else nodes[name].inputs + nodes[name].waits_for
    )
    check_limit(len(needed), MAX_GRAPH_NODES, "operations in the network")
    for name in sorted(needed - fed):
        if nodes[name].op not in _PURE:
            raise unsupported(f"{nodes[name].op}, at {name}, is not among the pure operations that we accept")


class Translator:
    """Builds each stored tensor once, when it is first asked for."""

    def __init__(
        self, graph: Graph, network: Network, weights: Weights, inputs: Mapping[str, Tensor]
    ) -> None:
        self.graph, self.network, self.weights = graph, network, weights
        self.values: dict[str, Value] = {
            network.inputs[key]: Planes(as_planes(x)) if len(x.shape) == 3 else x.cast()
            for key, x in inputs.items()
        }

    def tensor(self, name: str) -> Tensor:
        for node in self._plan(name):
            with np.errstate(all="ignore"):  # NaN is refused where it becomes a weight
                value = self._translate(node, [self._value(each) for each in node.inputs])
            self.values[node.name] = np.asarray(value) if isinstance(value, np.generic) else value
            if node.op in ACTIVATIONS:
                self.graph.layer(node.name.removeprefix(self.network.scope), as_tensor(value))
        value = self._value(name)
        if not isinstance(value, np.ndarray):
            return as_tensor(value)
        if value.dtype.kind != "f":
            raise UsageError(f"{name} only keeps track of shapes. Choose a tensor that holds values.")
        return self.graph.constant(value)

    def _value(self, tensor: str) -> Value:
        if tensor not in self.values:
            raise unsupported(f"it reads {tensor}, a further result of an operation")
        return self.values[tensor]

    def _plan(self, tensor: str) -> list[Node]:
        """The nodes that a tensor still needs, inputs first."""
        nodes = self.network.nodes

        def inputs(name: str) -> list[str]:
            return [] if name in self.values else list(map(node_of, simplify(nodes, name).inputs))

        order = TopologicalSorter({name: inputs(name) for name in sorted(reachable([tensor], inputs))})
        try:
            return [simplify(nodes, name) for name in order.static_order() if name not in self.values]
        except CycleError:
            raise unsupported(
                f"{tensor} lies in or behind a loop, of which we rebuild only the LSTM's results"
            ) from None

    def _translate(self, node: Node, operands: list[Value]) -> Value:
        if node.op in OPERATIONS:
            result: Value = OPERATIONS[node.op](node, *operands)
            return result
        if node.op in _VARIABLES:
            return self._variable(node)
        match node.op:
            case "LSTM":
                return self._lstm(node, *operands)
            case "State":
                field = f"{self._lstm_name(node)}/{node.attributes['part']}"
                return self.graph.state(field, node.attributes["shape"])
            case "NextState":
                return self.graph.updates[f"{self._lstm_name(node)}/{node.attributes['part']}"]
            case "Tile" if as_constant(operands[1]).tolist() == [BATCH, 1]:
                return self.graph.constant(as_constant(operands[0]).squeeze(0))
            case "RandomStandardNormal" if not self.graph.sampled:
                check_size(node, *(shape := as_constant(operands[0]).tolist()))
                return np.zeros(shape, np.float32)
            case "Placeholder":
                raise unsupported(f"it needs a value for {node.name}, which is not among the inputs")
        raise unsupported(f"we do not rebuild the operation {node.name} ({node.op})")

    def _variable(self, node: Node) -> Value:
        # A run with several workers saves only the network that they share.
        keys = [key for key in (node.name, node.name.replace("/online/", "/global/")) if key in self.weights]
        if not keys or (node.op == "VariableV2" and self.weights.shape(keys[0]) != node.shapes[0]):
            raise CheckpointError(
                f"The weights lack {node.name} in the shape {node.shapes[0]} that the stored graph has. Are "
                "the files from one checkpoint?"
            )
        return self.weights.take(keys[0])

    def _lstm(self, node: Node, x: Value, *constants: Value) -> Tensor:
        kernel, bias, forget_bias = map(as_constant, constants)
        cells = len(bias) // 4
        bias = bias + np.repeat(np.array([0, 0, forget_bias, 0], np.float32), cells)
        return lstm(as_tensor(x), self._lstm_name(node), kernel[:-cells], kernel[-cells:], bias, gates="igfo")

    def _lstm_name(self, node: Node) -> str:
        index = self.network.lstms.index(node.name.rpartition("/")[0])
        return f"lstm_{index}" if index else "lstm"
