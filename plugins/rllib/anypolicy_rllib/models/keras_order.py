"""Naming the weights of eager TensorFlow, which stores only a list.

A Keras model lists its layers by their distance from the outputs, farthest first; among equals, in the order
in which a walk back from the outputs first meets them. Each stock model is sketched here and sorted so.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any

import numpy as np

from anypolicy.plugin import Space, unsupported
from anypolicy_rllib.models.inputs import Inputs, is_picture
from anypolicy_rllib.reading import SavedPolicy
from anypolicy_rllib.settings import Settings

Shapes = Sequence[tuple[int, ...]]
_DEEPEST = 16


@dataclass(frozen=True, eq=False)
class Node:
    name: str = ""
    """Empty for a layer without weights."""
    source: "Node | None" = None


@dataclass(frozen=True)
class Entry:
    """A stored array, and the layer whose output its own layer reads."""

    name: str
    source: str = ""


@dataclass(frozen=True)
class Sketch:
    """What decides a catalog model's layers."""

    depth: int
    post_depth: int
    shared: bool
    outputs: bool
    no_final_linear: bool = False
    free_log_std: bool = False


def _chain(names: Sequence[str], source: Node | None = None) -> Node | None:
    for name in names:
        source = Node(name, source)
    return source


def _series(pattern: str, count: int, start: int = 1) -> list[str]:
    return [pattern.format(index) for index in range(start, start + count)]


def _ordered(*outputs: Node | None) -> list[Entry]:
    distances: dict[Node, int] = {}
    for node in outputs:
        distance = 0
        while node is not None:
            distances[node] = max(distances.get(node, 0), distance)
            node, distance = node.source, distance + 1
    ordered = sorted((node for node in distances if node.name), key=lambda node: -distances[node])
    return [entry for node in ordered for entry in _layer(node.name, node.source.name if node.source else "")]


def _layer(name: str, source: str = "") -> list[Entry]:
    return [Entry(f"{name}/kernel", source), Entry(f"{name}/bias")]


def _fully_connected(sketch: Sketch) -> list[Entry]:
    depth = sketch.depth + sketch.post_depth
    replaced = sketch.outputs and sketch.no_final_linear and depth > 0
    hidden = _chain(_series("fc_{}", depth - replaced))
    logits = Node("fc_out", hidden) if sketch.outputs else hidden
    value = Node("value_out", hidden if sketch.shared else _chain(_series("fc_value_{}", depth)))
    if sketch.free_log_std:
        return [Entry("log_std"), *_ordered(Node("", logits), value)]
    return _ordered(logits, value)


def _vision(sketch: Sketch) -> list[Entry]:
    convolutions, post = _series("conv{}", sketch.depth), sketch.post_depth
    if not sketch.outputs:
        names = [*convolutions, "", *_series("post_fcnet_{}", post, 0)]
    elif sketch.no_final_linear:
        names = [*convolutions[:-1], "conv_out", *_series("post_fcnet_{}", post, 0)]
    else:
        names = [*convolutions, "conv_out", *_series("post_fcnet_{}", post)]
    logits = _chain(names)
    assert logits is not None
    if not sketch.shared:
        return _ordered(logits, _chain([*_series("conv_value_{}", sketch.depth), "conv_value_out", ""]))
    if not sketch.outputs:
        return _ordered(logits, Node("value_out", logits))
    features = logits if sketch.no_final_linear and not post else logits.source
    return _ordered(logits, Node("value_out", Node("", features)))


def _complex(sketch: Sketch, leaves: Sequence[Space], convolutions: int) -> list[Entry]:
    pictures = sum(map(is_picture, leaves))
    entries = _vision(Sketch(convolutions, 0, shared=False, outputs=False)) * pictures
    entries += _fully_connected(Sketch(sketch.depth, 0, shared=False, outputs=False)) * (
        len(leaves) - pictures
    )
    entries += _fully_connected(Sketch(sketch.post_depth, 0, shared=False, outputs=False))
    return entries + (_layer("logits") + _layer("value_out") if sketch.outputs else [])


def _models(
    model: Settings, shapes: Shapes, inputs: Inputs | None, forced: bool
) -> Iterator[tuple[bool, list[Entry]]]:
    """Each catalog model that the config allows, and whether it shares its value layers."""

    def lengths(key: str, usual: int, most: int) -> Sequence[int]:
        return (
            range(most)
            if model.source is None
            else [len(model.peek(key) or ()) if key in model.values else usual]
        )

    recurrent = any(len(a) == len(b) == 2 for a, b in pairwise(shapes))
    pictures, is_complex = len(shapes[0]) == 4, inputs is not None and inputs.is_complex
    stated = len(model.peek("conv_filters") or ())
    convolutions = [stated] if stated else range(1, _DEEPEST) if pictures else [0]
    depths = [0] if pictures and not is_complex else lengths("fcnet_hiddens", 2, _DEEPEST)
    posts = lengths("post_fcnet_hiddens", 0, 4 if pictures or is_complex else 1)
    no_final_linear = forced or bool(model.peek("no_final_linear"))
    for count, depth, post, shared in product(convolutions, depths, posts, (False, True)):
        sketch = Sketch(depth, post, shared, not recurrent, no_final_linear, len(shapes[0]) == 1)
        if inputs is not None and is_complex:
            entries = _complex(sketch, inputs.leaves, count)
        elif pictures:
            entries = _vision(Sketch(count, post, shared, not recurrent, no_final_linear))
        else:
            entries = _fully_connected(sketch)
        if recurrent:
            entries += [Entry(f"lstm/{part}") for part in ("kernel", "recurrent_kernel", "bias")]
            entries += _layer("logits") + _layer("values")
        yield shared, entries


def _q_heads(config: Settings) -> list[Entry]:
    depth, entries = len(config.peek("hiddens", [256])), list[Entry]()
    normed = "ParameterNoise" in str(config.under("exploration_config").peek("type"))
    for side, prefix in [("action", ""), ("state", "dueling_")][: 1 + bool(config.peek("dueling", True))]:
        if config.peek("noisy"):
            layers = [*_series(f"{side}_value/{prefix}hidden_{{}}", depth, 0), f"{side}_value/{prefix}output"]
            entries += [Entry(f"{a}_{b}") for a in layers for b in ("sigma_w", "sigma_b", "fc_w", "fc_b")]
            continue
        for index in range(depth):
            entries += _layer("dense" if prefix or normed else f"hidden_{index}")
            entries += [Entry(f"layer_normalization/{part}") for part in ("gamma", "beta")] * normed
        entries += _layer("dense") if prefix or depth else []
    return entries


def _deterministic_actor(config: Settings) -> list[Entry]:
    normed, entries = "ParameterNoise" in str(config.under("exploration_config").peek("type")), list[Entry]()
    for index in range(len(config.peek("actor_hiddens", [400, 300]))):
        entries += _layer(f"actor_hidden_{index}")
        entries += [Entry(f"LayerNorm_{index}/{part}") for part in ("gamma", "beta")] * normed
    critic = [*_series("q_hidden_{}", len(config.peek("critic_hiddens", [400, 300])), 0), "q_out"]
    return (
        entries + _layer("actor_out") * bool(entries) + [entry for name in critic for entry in _layer(name)]
    )


def _early_sac_actor(actor: Settings) -> list[Entry]:
    """Up to Ray 1.2 it followed an empty catalog model, of which only the value head has weights."""
    hidden = _series("action_{}", len(actor.peek("fcnet_hiddens", [256, 256])))
    return [entry for name in ["value_out", *hidden, "action_out"] for entry in _layer(name)]


def _fits(entries: Sequence[Entry], shapes: Shapes) -> bool:
    """Whether the arrays have the right ranks, and each layer reads as many values as the last one gave."""
    if len(entries) > len(shapes):
        return False
    widths: dict[str, int] = {}
    for entry, shape in zip(entries, shapes, strict=False):
        layer, _, part = entry.name.rpartition("/")
        rank = 4 if layer.startswith("conv") else 2
        if len(shape) != (rank if part.endswith(("kernel", "_w")) else 1):
            return False
        if part == "kernel":
            widths[layer] = shape[-1]
            if shape[-2] != widths.get(entry.source, shape[-2]) or ("value_out" in layer and shape[-1] != 1):
                return False
    return True


def name_weights(
    saved: SavedPolicy, config: Settings, actor: Settings, inputs: Inputs | None
) -> list[tuple[str, Any]]:
    """The names that graph mode would have given. `actor` is the model config of SAC's actor."""
    arrays, algorithm = list(saved.weights.values()), saved.algorithm
    shapes, model = [np.shape(array) for array in arrays], config.under("model")
    if model.peek("use_attention"):
        raise unsupported(
            "eager TensorFlow saved only part of its attention network, since RLlib keeps one variable of "
            "each name; RLlib cannot restore the rest either"
        )
    half = len(shapes) // 2
    if shapes[:half] == shapes[half:] and algorithm in ("DQN", "SimpleQ", "SAC", "CQL", "DDPG", "APPO"):
        shapes = shapes[:half]  # the target network
    hiddens = bool(config.peek("hiddens", True))
    preprocessed = config.peek("use_state_preprocessor")

    def whole(entries: list[Entry]) -> bool:
        return len(entries) == len(shapes)

    def then_critics(entries: list[Entry]) -> bool:
        return len(entries) <= len(shapes)

    families: dict[str, tuple[Any, list[Entry], Callable[[list[Entry]], bool]]] = {
        "policy": (_models(model, shapes, inputs, False), [], whole),
        "DQN": (_models(model, shapes, inputs, hiddens), _q_heads(config), whole),
        "SAC": (_models(actor, shapes, inputs, False), [], then_critics),
        "early SAC": ([(True, [])], _early_sac_actor(actor), then_critics),
        "DDPG": (
            _models(model, shapes, inputs, True) if preprocessed else [(True, [])],
            _deterministic_actor(config),
            then_critics,
        ),
    }
    if () in shapes:  # only SAC has a scalar: its temperature
        tried = ["early SAC", "SAC"] if saved.version < (1, 3) else ["SAC"]
    elif algorithm is None:
        tried = ["policy", "DQN", "DDPG"]
    else:
        tried = [{"R2D2": "DQN"}.get(algorithm, algorithm if algorithm in families else "policy")]
    for family in tried:
        models, heads, complete = families[family]
        options = ((shared, entries + heads) for shared, entries in models)
        fitting = [
            (shared, entries) for shared, entries in options if complete(entries) and _fits(entries, shapes)
        ]
        if fitting:
            entries = _choose(fitting, actor if family == "SAC" else model, family)
            rest = ["log_alpha" if shape == () else "twin_q_out/kernel" for shape in shapes[len(entries) :]]
            return list(zip([*(entry.name for entry in entries), *rest], arrays, strict=False))
    raise unsupported(f"its {len(arrays)} nameless tf2 weights fit no stock network of its config")


def _choose(fitting: Sequence[tuple[bool, list[Entry]]], model: Settings, family: str) -> list[Entry]:
    if any(entries != fitting[0][1] for _, entries in fitting):
        wanted = model.get("vf_share_layers", family != "policy")
        fitting = [(shared, entries) for shared, entries in fitting if shared == wanted]
    if not fitting or any(entries != fitting[0][1] for _, entries in fitting):
        raise unsupported(
            "its nameless tf2 weights fit several networks, and only its config could tell which"
        )
    return fitting[0][1]
