"""The acting network in a checkpoint: its weights, by attribute path, and its layout."""

import re
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from anypolicy.plugin import CheckpointError, Request, Weights, listing, unsupported
from anypolicy.readers import in_tensorflow, read_bundle

Learner = Literal["R2D2", "V-trace", "SAC", "PPO"]
Children = Mapping[str, Mapping[str, int]]
"""For each object's path, its attributes and the objects that they name."""

_OBJECT_GRAPH = "_CHECKPOINTABLE_OBJECT_GRAPH"
_VALUE = "/.ATTRIBUTES/VARIABLE_VALUE"
_TRAINING_ONLY = r"\.OPTIMIZER_SLOT|^optimizer/|^target_agent/|/entropy_cost_param/"
_MAX_DEPTH = 12


@dataclass(frozen=True)
class Stored:
    prefix: Path
    learner: Learner
    weights: Weights
    """Named from the network. An observation normaliser around it is under `normalizer/`."""
    children: Children

    def has(self, path: str) -> bool:
        return any(name.startswith(f"{path}/") for name in self.weights)

    def allow_only(self, *attributes: str) -> None:
        if others := sorted({name.partition("/")[0] for name in self.weights} - set(attributes)):
            raise unsupported(f"SEED's {self.learner} networks have no attribute {listing(others)}")

    def members(self, path: str) -> list[str]:
        """The paths of a list's items or a Sequential's layers that have weights, in order."""
        member = re.compile(re.escape(path) + r"/(?:layer_with_weights-|layer-)?\d+(?=/)")
        names = self.weights.match(member.pattern + ".*")
        return list(dict.fromkeys(match[0] for name in names if (match := member.match(name))))

    def sequence(self, path: str) -> list[str | None]:
        """Every layer of a Sequential: its path, or None if it has no weights."""
        children = self.children.get(path, {})
        weighted = {children.get(member.rpartition("/")[2]): member for member in self.members(path)}
        layers = sorted(
            (int(key[6:]), node) for key, node in children.items() if re.fullmatch(r"layer-\d+", key)
        )
        return [weighted.get(node) for _, node in layers]

    def layers(self, path: str) -> list[str]:
        """The layers of a Sequential, which must all have weights."""
        if None in self.sequence(path):
            raise unsupported(f"{path} has a layer without weights, and the files do not say what it does")
        return self.members(path)


def read(request: Request, prefix: Path) -> Stored:
    tensors = read_bundle(request.files, prefix, "seedrl", _TRAINING_ONLY)
    objects = in_tensorflow("seedrl", _objects, tensors[_OBJECT_GRAPH]) if _OBJECT_GRAPH in tensors else {}
    root = "loss_fn/_agent/" if "loss_fn/_agent" in objects else "agent/"
    if root[:-1] not in objects:
        raise CheckpointError(
            f"{prefix} is a TensorFlow checkpoint, but holds no agent of SEED RL's learners (it has "
            f"{listing(objects.get('', tensors), 6)}). Pass a learner's --logdir."
        )
    wrapped = {"policy", "normalizer"} <= set(objects[root[:-1]])
    relative = re.compile(root + ("(?:policy/)?" if wrapped else "") + "(.+)").fullmatch
    weights = {
        match[1]: values
        for key, values in tensors.items()
        if key.endswith(_VALUE) and (match := relative(key.removesuffix(_VALUE)))
    }
    children = {match[1]: names for path, names in objects.items() if (match := relative(path))}
    learner = request.fact("learner", _learner(objects), "checkpoint")
    return Stored(prefix, learner, Weights(weights), children)


def _learner(objects: Children) -> Learner:
    if "loss_fn/_agent" in objects:
        return "PPO"
    attributes = {*objects["agent"], *objects.get("agent/policy", ())}
    if "_actor_mlp" in attributes or "_actor_net" in attributes:
        return "SAC"
    if "_advantage" in attributes:
        return "R2D2"
    if "target_agent" not in objects:
        return "V-trace"
    return "SAC" if "entropy_cost_param" in attributes else "R2D2"


def _objects(serialized: bytes) -> Children:
    """Each object under its shortest path, which is the one that its weights' keys use."""
    from tensorflow.core.protobuf.trackable_object_graph_pb2 import TrackableObjectGraph

    nodes = TrackableObjectGraph.FromString(serialized).nodes
    objects, reached, waiting = {}, {0}, deque([("", 0)])
    while waiting:
        path, node = waiting.popleft()
        objects[path] = {child.local_name: child.node_id for child in nodes[node].children}
        for name, child in objects[path].items():
            if child not in reached and path.count("/") < _MAX_DEPTH:
                reached.add(child)
                waiting.append((f"{path}/{name}" if path else name, child))
    return objects
