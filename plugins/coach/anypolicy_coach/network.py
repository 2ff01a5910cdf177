"""Finding the network that acts, and its tensors, among all that a stored graph holds."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

from anypolicy.plugin import CheckpointError, Request, UsageError, listing, unknown_name, unsupported
from anypolicy_coach.stored import Nodes, node_of, reachable

_NETWORK = re.compile(r"([^/]+/[^/]+)/([^/]+)/online/network_\d+/")
_ACTING_NETWORKS = ("main", "actor", "policy")

_LAST_LAYER = "output/BiasAdd|add_2"  # plain or noisy
# For each head: what it offers, and where. A head has either its discrete or its continuous tensors.
_HEADS: dict[str, dict[str, str]] = {
    "q_values_head": {"q_values": _LAST_LAYER},
    "dueling_q_values_head": {"q_values": "output"},
    "categorical_dqn_head": {"q_values": "Tensordot", "atoms": "Softmax"},
    "rainbow_q_values_head": {"q_values": "Tensordot", "atoms": "Softmax"},
    "quantile_regression_dqn_head": {"q_values": "Tensordot", "quantiles": "Reshape"},
    "v_values_head": {"value": _LAST_LAYER},
    "policy_values_head": {
        "probabilities": "sub_action_0/policy",
        "mean": "sub_action_0/output_mean",
        "std": "sub_action_0/output_variance",
    },
    "acer_policy_head": {"probabilities": "{head}_policy"},
    "ppo_head": {"probabilities": "policy", "mean": "policy_mean/BiasAdd", "std": "policy_std"},
    "ddpg_actor_head": {"mean": "output_mean"},
    "naf_q_values_head": {"mean": "mu"},
    "sac_policy_head": {"mean": "policy_mean", "log_std": "policy_log_std"},
}
_SPREADS = ("std", "log_std")

LSTM = "middleware_lstm_embedder"


@dataclass
class Network:
    """Tensors go by their names without ":0"."""

    nodes: Nodes
    scope: str
    """Up to and including "online/"."""
    inputs: dict[str, str] = field(default_factory=dict)
    outputs: dict[str, str] = field(default_factory=dict)
    spread: dict[str, str] = field(default_factory=dict)
    """The policy's own "std" or "log_std", which only sampling reads."""
    heads: list[str] = field(default_factory=list)
    unknown_heads: list[str] = field(default_factory=list)

    @property
    def action(self) -> list[str]:
        """The outputs that the action comes from. A policy wins over Q-values, as in ACER."""
        chosen: list[str] = [key for key in ("output", "probabilities", "mean") if key in self.outputs]
        return chosen[:1] or [key for key in self.outputs if key.startswith("q_values")]

    @cached_property
    def lstms(self) -> list[str]:
        return [f"{scope}/{LSTM}" for scope in self.match(rf"(network_\d+)/{LSTM}/Placeholder")]

    @cached_property
    def from_observations(self) -> set[str]:
        """The nodes of this network that need an observation, and nothing that only training feeds."""
        readers = defaultdict(list)
        for node in self.nodes.values():
            for name in node.inputs:
                readers[node_of(name)].append(node.name)
        fed = {*self.inputs.values(), *(f"{s}/Placeholder{end}" for s in self.lstms for end in ("", "_1"))}
        others = [name for name, node in self.nodes.items() if node.op == "Placeholder" and name not in fed]
        found = reachable(self.inputs.values(), readers.__getitem__)
        found -= reachable(others, lambda name: [each for each in readers[name] if each not in fed])
        return {name for name in found if name.startswith(f"{self.scope}network_")}

    def match(self, pattern: str) -> list[str]:
        """For each node whose name within the scope matches: the scope and the first group, once."""
        whole = re.compile(re.escape(self.scope) + pattern).fullmatch
        return list(dict.fromkeys(self.scope + match[1] for match in map(whole, self.nodes) if match))

    def shape(self, tensor: str) -> tuple[int, ...]:
        """Without the batch axis."""
        shapes, index = self.nodes[node_of(tensor)].shapes, int(tensor.partition(":")[2] or 0)
        shape = shapes[index] if index < len(shapes) else None
        if not shape or None in shape[1:]:
            raise UsageError(f"{tensor} has the shape {shape}, which is not a batch of one fixed shape.")
        return tuple(size or 0 for size in shape[1:])

    def resolve(self, typed: str, kind: str = "tensor") -> str:
        """The tensor that a user names, in full or from "network_" on, with or without ":0"."""
        name = str(typed).removesuffix(":0")
        for tensor in name, self.scope + name:
            node, _, index = tensor.partition(":")
            if node in self.nodes and index in ("", *map(str, range(len(self.nodes[node].shapes)))):
                return tensor
        start = 0 if name.count("/") > 3 and not name.startswith("network_") else len(self.scope)
        suffix = ":0" * str(typed).endswith(":0")
        known = sorted(each[start:] + suffix for each in self.from_observations)
        raise unknown_name(f"{kind} named", typed, known)


def find_network(request: Request, nodes: Nodes) -> Network:
    network = Network(nodes, _acting_scope(nodes))
    placeholders = network.match(r"(network_0/([^/]+)/\2)")
    network.inputs = {
        name.rpartition("/")[2]: name for name in placeholders if nodes[name].op == "Placeholder"
    }
    if named := request.option("input_tensors"):
        keys = {name: key for key, name in network.inputs.items()}
        tensors = [network.resolve(each) for each in named]
        network = Network(nodes, network.scope)
        for name in tensors:
            network.inputs[keys.get(name, "observation" if len(tensors) == 1 else name)] = name
    if named := request.option("output_tensor"):
        network.outputs["output"] = network.resolve(named)
    else:
        _find_heads(network)
    return network


def _acting_scope(nodes: Nodes) -> str:
    found = {match.groups() for match in map(_NETWORK.match, nodes) if match}
    agents = sorted({agent for agent, _ in found})
    if not agents:
        raise CheckpointError("The stored graph holds no network of Coach's. Is it from another program?")
    if len(agents) > 1:
        raise unsupported(f"it is a hierarchy of several agents ({listing(agents)})")
    names = sorted(name for _, name in found)
    acting = [name for name in _ACTING_NETWORKS if name in names] or names
    if acting is names and len(names) > 1:
        raise unsupported(f"none of its networks ({listing(names)}) is one that a stock agent acts with")
    return f"{agents[0]}/{acting[0]}/online/"


def _find_heads(network: Network) -> None:
    nodes, offered = network.nodes, defaultdict(list)
    # Whatever a head is called, it reads the sum that rescales its gradients.
    rescaled = set(network.match(r"(network_\d+/add(?:_\d+)?)"))
    readers = (name for name, node in nodes.items() if rescaled.intersection(node.inputs))
    scopes = (
        "/".join(name.split("/")[:6]) for name in readers if name.startswith(f"{network.scope}network_")
    )
    for scope in dict.fromkeys(scopes):
        head = scope.rpartition("/")[2]
        kind = head.rpartition("_")[0]
        tensors = {
            key: name
            for key, places in _HEADS.get(kind, {}).items()
            for place in reversed(places.format(head=head).split("|"))
            if (name := f"{scope}/{place}") in nodes
        }
        if "probabilities" in tensors:
            tensors["logits"] = nodes[tensors["probabilities"]].inputs[0]
        if not tensors or f"{scope}/sub_action_1/actions" in nodes:
            network.unknown_heads.append(head)
        network.heads.append(kind)
        for key, name in tensors.items():
            offered[key].append(name)
    for key, names in offered.items():
        keys = [key] if len(names) == 1 else [f"{key}_{index}" for index in range(len(names))]
        (network.spread if key in _SPREADS else network.outputs).update(zip(keys, names, strict=True))
