"""From a backend's blueprint to a program."""

from collections.abc import Sequence

from onnx import ValueInfoProto, helper

from anypolicy.description import Description
from anypolicy.engine.program import Interface, Program
from anypolicy.errors import MissingFactsError, UnsupportedError, unknown_name
from anypolicy.graph.assembly import Wiring, assemble, renamed
from anypolicy.graph.builder import Graph
from anypolicy.graph.tensor import Tensor, tensor_type
from anypolicy.loading.blueprint import Blueprint
from anypolicy.spaces import Array, dtype_of, leaves, shape_of, split
from anypolicy.state import StateSpec


def lower(blueprint: Blueprint, taps: Sequence[str]) -> Program:
    constants: dict[str, Array] = {}
    graph, greedy = _trace(blueprint, taps, constants, sampled=False)
    try:
        noisy, sampled = _trace(blueprint, taps, constants, sampled=True)
        noise_size, why_no_sampling = noisy.noise_size, ""
    except (UnsupportedError, MissingFactsError) as error:
        sampled, noise_size, why_no_sampling = None, None, str(error)
    else:
        if (noisy.fields, list(noisy.outputs)) != (graph.fields, list(graph.outputs)):
            raise ValueError("the greedy and sampled graphs declare different state or outputs")
    if blueprint.weights is not None:
        blueprint.weights.refuse_leftovers()
    interface = Interface(
        blueprint.observation_space,
        blueprint.action_space,
        StateSpec(tuple(graph.fields.values()), graph.reward_rule),
        blueprint.environment,
        noise_size,
        why_no_sampling,
        {name: (tensor.shape, tensor.dtype.name) for name, tensor in graph.outputs.items()},
        Description(layers={name: tensor.shape for name, tensor in graph.layers.items()}),
    )
    return assemble(interface, greedy, sampled, constants)


def _trace(
    blueprint: Blueprint, taps: Sequence[str], constants: dict[str, Array], sampled: bool
) -> tuple[Graph, Wiring]:
    graph = Graph(blueprint.observation_space, blueprint.action_space, sampled, constants)
    actions = split(blueprint.action_space, blueprint.lower(graph))
    for tap in taps:
        if tap not in graph.layers and tap not in graph.outputs:
            raise unknown_name("layer to tap named", tap, graph.layers)
        graph.outputs.setdefault(tap, graph.layers.get(tap) or graph.outputs[tap])

    parts = zip(leaves(blueprint.action_space, "action").items(), actions, strict=True)
    results = {name: part.reshape(*shape_of(leaf)).cast(dtype_of(leaf)) for (name, leaf), part in parts}
    results |= {f"next_state/{name}": graph.updates[name] for name in graph.fields}
    results |= {f"output/{name}": tensor for name, tensor in graph.outputs.items()}

    # A result takes over its tensor's name, which saves a copy, unless that name is spoken for.
    names: dict[str, str] = {}
    for name, tensor in results.items():
        taken = tensor.name in names or tensor.name in graph.inputs
        names[(tensor.op("Identity") if taken else tensor).name] = name
    inputs, outputs = ([_info(*item) for item in side.items()] for side in (graph.inputs, results))
    return graph, Wiring(renamed(graph.nodes.protos, names), inputs, outputs)


def _info(name: str, tensor: Tensor) -> ValueInfoProto:
    return helper.make_value_info(name, tensor_type(["batch", *tensor.shape], tensor.dtype))
