"""The export format: a greedy ONNX graph, with all else in its metadata."""

import base64
import json
from collections.abc import Iterable, Mapping
from hashlib import sha256
from math import prod
from typing import Any

import numpy as np
import onnx
from onnx import AttributeProto, helper, numpy_helper

from anypolicy.engine.program import Interface, Program, variant
from anypolicy.errors import CheckpointError, UsageError
from anypolicy.graph.assembly import Wiring, assemble
from anypolicy.graph.tensor import OPSET
from anypolicy.limits import MAX_GRAPH_NODES, MAX_STATE_SIZE, check_limit
from anypolicy.spaces import Array, dtype_of, leaves, shape_of

FORMAT_VERSION = 1

_INTERFACE, _SAMPLED, _CHECKSUM = "anypolicy", "anypolicy.sampled", "anypolicy.sha256"
_PROTOBUF_LIMIT = 2**31 - 2**24
_PLAIN_ATTRIBUTES = {AttributeProto.FLOAT, AttributeProto.INT, AttributeProto.INTS, AttributeProto.STRING}
_IMPURE = ("Random", "Multinomial", "Bernoulli", "Dropout")


def to_model(program: Program) -> onnx.ModelProto:
    if sum(values.nbytes for values in program.weights.values()) > _PROTOBUF_LIMIT:
        raise UsageError("This agent's weights pass the 2 GB that one ONNX file can hold.")
    model = onnx.load_model_from_string(program.graphs[variant(False, True)])
    _embed(model.graph, program.weights, skip=())
    metadata = {_INTERFACE: json.dumps({"format_version": FORMAT_VERSION, **program.interface.to_json()})}
    if program.interface.noise_size is not None:
        sampled = onnx.load_model_from_string(program.graphs[variant(True, True)]).graph
        _embed(sampled, program.weights, skip={each.name for each in model.graph.initializer})
        metadata[_SAMPLED] = base64.b64encode(sampled.SerializeToString()).decode()
    helper.set_model_props(model, {**metadata, _CHECKSUM: _checksum(model, metadata)})
    return model


def _embed(graph: onnx.GraphProto, weights: Mapping[str, Array], skip: Iterable[str]) -> None:
    for index in reversed(range(len(graph.initializer))):
        each = graph.initializer[index]
        if each.name in skip:
            del graph.initializer[index]
        elif each.name in weights:
            each.ClearField("external_data")
            each.ClearField("data_location")
            each.raw_data = weights[each.name].tobytes()


def _checksum(model: onnx.ModelProto, metadata: Mapping[str, str]) -> str:
    """ONNX has none of its own, and one flipped bit in a weight would give plausible actions."""
    digest = sha256(f"{metadata[_INTERFACE]}{metadata.get(_SAMPLED, '')}".encode())
    graph = model.graph
    for part in (*graph.node, *graph.input, *graph.output, *graph.initializer):
        digest.update(part.SerializeToString(deterministic=True))
    return digest.hexdigest()


def from_bytes(data: bytes, name: object, *, allow_edits: bool = False) -> Program:
    """The program in an export. Its graphs are built anew from its nodes, so nothing else is run or read."""
    try:
        model = onnx.load_model_from_string(data)
    except Exception as error:
        raise CheckpointError(f"{name} is truncated or is no ONNX file. Copy or export it again.") from error
    metadata = {each.key: each.value for each in model.metadata_props}
    if _INTERFACE not in metadata:
        raise CheckpointError(
            f"{name} was not written whole by anypolicy, so it does not say how to preprocess, keep state or "
            "scale actions. Export the checkpoint with: anypolicy export"
        )
    described = json.loads(metadata[_INTERFACE])
    if described["format_version"] != FORMAT_VERSION:
        raise CheckpointError(
            f"{name} has format version {described['format_version']}, and this anypolicy reads version "
            f"{FORMAT_VERSION}. Upgrade anypolicy."
        )
    graphs = [model.graph]
    if _SAMPLED in metadata:
        graphs.append(onnx.GraphProto.FromString(base64.b64decode(metadata[_SAMPLED])))
    for graph in graphs:
        _check_contents(graph, name)
    if not allow_edits and metadata.get(_CHECKSUM) != _checksum(model, metadata):
        raise CheckpointError(f"{name} has been damaged or edited since its export. Export it again.")

    interface = Interface.from_json(described)
    constants = {each.name: _values(each, name) for graph in graphs for each in graph.initializer}
    wirings = [Wiring(list(graph.node), list(graph.input), list(graph.output)) for graph in graphs]
    program = assemble(
        interface, wirings[0], wirings[1] if interface.noise_size is not None else None, constants
    )
    for serialised in program.graphs.values():
        _check_shapes(onnx.load_model_from_string(serialised), interface, name)
    return program


def _check_contents(graph: onnx.GraphProto, name: object) -> None:
    check_limit(len(graph.node), MAX_GRAPH_NODES, f"operations in {name}")
    if any(each.data_location == each.EXTERNAL or each.external_data for each in graph.initializer):
        raise CheckpointError(f"{name} refers to external data, which we never read. Export it again.")
    for node in graph.node:
        plain = all(each.type in _PLAIN_ATTRIBUTES and not each.HasField("t") for each in node.attribute)
        if (
            node.domain
            or not plain
            or not onnx.defs.has(node.op_type, OPSET)
            or node.op_type.startswith(_IMPURE)
        ):
            raise CheckpointError(
                f"{name} holds an operation that no export has ({node.op_type}). Export it again."
            )


def _values(tensor: onnx.TensorProto, name: object) -> Array:
    values = numpy_helper.to_array(tensor)
    if values.dtype.kind not in "biuf" or (values.dtype.kind == "f" and np.isnan(values).any()):
        raise CheckpointError(f"{name} holds a weight with NaN, or one that is not numbers. Export it again.")
    return values


def _check_shapes(model: onnx.ModelProto, interface: Interface, name: object) -> None:
    """Every value's size must be known and modest, and the graph's ends must be what the metadata says."""
    ends: dict[str, Any] = {"reward": ((), "float32"), "noise": ((interface.noise_size,), "float32")}
    spaces = leaves(interface.observation_space, "observation") | leaves(interface.action_space, "action")
    ends |= {key: (shape_of(leaf), dtype_of(leaf).name) for key, leaf in spaces.items()}
    ends |= {f"output/{key}": kind for key, kind in interface.outputs.items()}
    for field in interface.state_spec:
        ends[f"state/{field.name}"] = ends[f"next_state/{field.name}"] = field.shape, field.dtype
    for each in model.graph.input:
        each.type.tensor_type.shape.dim[0].dim_value = 1
    graph = onnx.shape_inference.infer_shapes(model, strict_mode=True).graph
    found = {}
    for each in (*graph.input, *graph.value_info, *graph.output):
        tensor = each.type.tensor_type
        shape = tuple(dim.dim_value for dim in tensor.shape.dim)
        check_limit(prod(shape), MAX_STATE_SIZE, f"values in one layer of {name}")
        if prod(shape):
            found[each.name] = shape[1:], helper.tensor_dtype_to_np_dtype(tensor.elem_type).name
    sized = all(result in found for node in graph.node for result in node.output)
    given = {each.name for each in graph.output}
    whole = all(key in given for key in ends if key.startswith(("action", "next_state/")))
    if not (
        sized
        and whole
        and all(found.get(each.name) == ends.get(each.name, 0) for each in (*graph.input, *graph.output))
    ):
        raise CheckpointError(f"The graph in {name} does not match its metadata. Export it again.")
