"""What each tensor of a stored graph is for."""

from typing import Literal, TypeAlias

from anypolicy.plugin import GraphTensors, TensorInfo, UsageError
from anypolicy_coach.network import Network
from anypolicy_coach.simplify import without_training
from anypolicy_coach.stored import node_of, reachable

Role: TypeAlias = Literal["acting", "target", "training only"]


def graph_tensors(network: Network) -> GraphTensors:
    acting = acting_nodes(network)
    everything = [
        TensorInfo(f"{name}:{index}", node.op, shape, _role(f"{name}:{index}", acting))
        for name, node in network.nodes.items()
        if node.op != "NoOp"
        for index, shape in enumerate(node.shapes)
    ]
    return GraphTensors(
        inputs={key: _in_full(name) for key, name in network.inputs.items()},
        outputs={key: _in_full(name) for key, name in network.outputs.items()},
        action=network.action,
        state_in=[f"{scope}/Placeholder{end}:0" for scope in network.lstms for end in ("", "_1")],
        state_out=[_in_full(name) for name in next_state(network)],
        everything=everything,
    )


def next_state(network: Network) -> list[str]:
    return [f"{scope}/strided_slice_{index}" for scope in network.lstms for index in (1, 2)]


def acting_nodes(network: Network) -> set[str]:
    """All that a step computes. Under an unknown head, all that it might."""
    nodes = network.nodes
    roots = [*network.outputs.values(), *network.spread.values(), *next_state(network)]
    if network.unknown_heads:
        roots += [name for name in network.from_observations if name.split("/")[5] in network.unknown_heads]
    return reachable(roots, lambda name: (without_training(nodes, nodes[name]) or nodes[name]).inputs)


def tapped_tensor(network: Network, typed: str) -> str:
    """The tensor that a tap names, if acting can give it."""
    tensor = network.outputs.get(typed) or network.resolve(typed, "tensor to tap")
    role = _role(tensor, acting_nodes(network))
    # The network's other results, such as NAF's value, need nothing more than acting does.
    if role == "acting" or (tensor in network.from_observations and "/cond" not in tensor):
        return tensor
    advice = "List those of the acting network with: anypolicy inspect --find TEXT"
    if role == "target" and (twin := tensor.replace("/target/", "/online/")) in network.from_observations:
        advice = f"Did you mean {_in_full(twin)!r}?"
    raise UsageError(f"Cannot tap {typed!r}: its role is {role!r}, so acting never computes it. {advice}")


def _role(tensor: str, acting: set[str]) -> Role:
    name = node_of(tensor)
    # A branch's second result leads into training, and so do a batch normalisation's further ones.
    further = tensor not in (name, f"{name}:0") and "/while/" not in name
    if name in acting and not further:
        return "acting"
    return "target" if name.split("/")[3:4] == ["target"] else "training only"


def _in_full(tensor: str) -> str:
    return tensor if ":" in tensor else f"{tensor}:0"
