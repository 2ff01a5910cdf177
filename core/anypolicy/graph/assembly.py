"""Turning nodes into the ONNX models of a `Program`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import onnx
from onnx import helper, numpy_helper

from anypolicy.engine.program import Interface, Program, variant
from anypolicy.graph.tensor import OPSET, SMALL_CONSTANT
from anypolicy.spaces import Array

IR_VERSION = 9


@dataclass(frozen=True)
class Wiring:
    """A graph without its constants."""

    nodes: Sequence[onnx.NodeProto]
    inputs: Sequence[onnx.ValueInfoProto]
    outputs: Sequence[onnx.ValueInfoProto]


def assemble(
    interface: Interface, greedy: Wiring, sampled: Wiring | None, constants: Mapping[str, Array]
) -> Program:
    graphs, needs = {}, {}
    for wiring in filter(None, [greedy, sampled]):
        for with_outputs in (False, True):
            wanted = [each for each in wiring.outputs if with_outputs or not each.name.startswith("output/")]
            model = make_model(Wiring(wiring.nodes, wiring.inputs, wanted), constants)
            name = variant(wiring is sampled, with_outputs)
            graphs[name], needs[name] = model.SerializeToString(), external_names(model)
    weights = {name: constants[name] for names in needs.values() for name in names}
    return Program(interface, graphs, weights, needs)


def make_model(wiring: Wiring, constants: Mapping[str, Array]) -> onnx.ModelProto:
    """A model with only the nodes that its outputs need. Large constants are declared, not copied in."""
    needed, kept = {each.name for each in wiring.outputs}, []
    for node in reversed(wiring.nodes):
        if needed.intersection(node.output):
            needed.update(node.input)
            kept.append(node)
    initializers = [_initializer(name, values) for name, values in constants.items() if name in needed]
    graph = helper.make_graph(kept[::-1], "policy", wiring.inputs, wiring.outputs, initializers)
    opsets = [helper.make_opsetid("", OPSET)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION, producer_name="anypolicy")


def external_names(model: onnx.ModelProto) -> list[str]:
    return [each.name for each in model.graph.initializer if each.data_location == each.EXTERNAL]


def renamed(nodes: Iterable[onnx.NodeProto], names: Mapping[str, str]) -> list[onnx.NodeProto]:
    copies = []
    for node in nodes:
        inputs, outputs = ([names.get(name, name) for name in side] for side in (node.input, node.output))
        copies.append(
            onnx.NodeProto(op_type=node.op_type, input=inputs, output=outputs, attribute=node.attribute)
        )
    return copies


def _initializer(name: str, values: Array) -> onnx.TensorProto:
    if values.size <= SMALL_CONSTANT:
        return numpy_helper.from_array(values, name)
    return onnx.TensorProto(
        name=name,
        dims=values.shape,
        data_type=helper.np_dtype_to_tensor_dtype(values.dtype),
        data_location=onnx.TensorProto.EXTERNAL,
        external_data=[onnx.StringStringEntryProto(key="location", value="in-memory")],
    )
