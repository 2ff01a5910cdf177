"""The catalog's wrappers with memory: an LSTM, or a gated transformer (GTrXL)."""

from collections.abc import Iterator

from anypolicy.graph import (
    AttentionWeights,
    Tensor,
    concat,
    dense,
    gru_gate,
    layer_norm,
    lstm,
    relative_attention,
)
from anypolicy.plugin import Array, unsupported
from anypolicy_rllib.blocks import torch_lstm
from anypolicy_rllib.models.history import History, action_width
from anypolicy_rllib.models.layers import Layers
from anypolicy_rllib.settings import Settings

_GATE = ("_w_r", "_w_z", "_w_h", "_u_r", "_u_z", "_u_h", "_bias_z")


def is_recurrent(layers: Layers) -> bool:
    return bool(layers.weights.match(r"lstm[./].*|gtrxl\..*|mha_1/0"))


def remember(features: Tensor, layers: Layers, model: Settings, history: History) -> tuple[Tensor, str, str]:
    """The wrapper's output, and the names of its policy and value heads."""
    if layers.weights.match(r"lstm[./].*"):
        x, heads = _lstm(features, layers, model, history), ("logits", "values")
    else:
        x, heads = _attention(features, layers, model, history), ("dense_1", "dense_2")
    return (x, "_logits_branch", "_value_branch") if layers.torch else (x, *heads)


def _lstm(features: Tensor, layers: Layers, model: Settings, history: History) -> Tensor:
    graph, weights = features.graph, layers.weights
    width = weights.shape("lstm.weight_ih_l0")[1] if layers.torch else weights.shape("lstm/kernel")[0]
    extra, actions = width - features.size, action_width(graph.action_space)
    # Up to Ray 1.0, an index was fed as one number, and always together with the reward.
    as_number = extra == action_width(graph.action_space, encoded=False) + 1 != actions + 1
    if as_number and extra == actions:  # as wide as a one-hot without the reward
        as_number = model.peek("lstm_use_prev_action_reward") is True or model.get("lstm_use_prev_reward")
    if extra == actions == 1:
        reads_action = bool(model.get("lstm_use_prev_action"))
        reads_reward = bool(model.get("lstm_use_prev_reward"))
    else:
        reads_action = as_number or extra >= actions
        reads_reward = as_number or extra in (1, actions + 1)
        model.request.fact("lstm_use_prev_action", reads_action, "the weights")
        model.request.fact("lstm_use_prev_reward", reads_reward, "the weights")
    inputs = [features]
    if reads_action:
        inputs.append(history.actions(graph, 1, 1, encoded=not as_number))
    if reads_reward:
        inputs.append(history.rewards(graph, 1, 1))
    if layers.torch:
        return torch_lstm(concat(inputs), weights, "lstm")
    kernel, recurrent, bias = (
        weights.take(f"lstm/{part}") for part in ("kernel", "recurrent_kernel", "bias")
    )
    return lstm(concat(inputs), "lstm", kernel, recurrent, bias)


def _attention(features: Tensor, layers: Layers, model: Settings, history: History) -> Tensor:
    graph, first = features.graph, "gtrxl.linear_layer" if layers.torch else "dense_0"
    memory, actions, rewards = int(model.get("attention_memory_inference")), 0, 0
    if memory < 1:
        raise unsupported(f"its attention_memory_inference is {memory}")
    if layers.shape(first)[1] != features.size:
        actions, rewards = (int(model.get(f"attention_use_n_prev_{kind}")) for kind in ("actions", "rewards"))
    longest = max(memory, actions, rewards)
    inputs = [features]
    if actions:
        inputs.append(history.actions(graph, actions, longest))
    if rewards:
        inputs.append(history.rewards(graph, rewards, longest))
    x = layers.dense(concat(inputs), first)

    units = len(layers.weights.match(r"gtrxl\.attention_layers\.\d+\._layer\._uvar|mha_\d+/0"))
    for unit in range(units):
        stored = _torch_unit(layers, unit) if layers.torch else _tensorflow_unit(layers, unit)
        x = graph.layer(f"attention_{unit}", _unit(x, f"memory_{unit}", memory, stored, layers.norm_epsilon))
    return x


def _unit(x: Tensor, name: str, memory: int, stored: Iterator[Array | None], epsilon: float) -> Tensor:
    def take(count: int) -> list[Array]:
        return [array for _ in range(count) if (array := next(stored)) is not None]

    attention = AttentionWeights(*take(5))
    scale, bias = take(2)
    rows = layer_norm(x.graph.window(name, x, memory + 1), scale, bias, epsilon)
    x = gru_gate(x, relative_attention(rows, attention).op("Relu"), take(7))
    scale, bias = take(2)
    y = layer_norm(x, scale, bias, epsilon)
    for _ in range(2):
        y = dense(y, *take(2)).op("Relu")
    return gru_gate(x, y, take(7))


def _tensorflow_unit(layers: Layers, unit: int) -> Iterator[Array | None]:
    """The stored order is the one in which `_unit` reads them."""
    names = [f"Variable/{2 * unit}", f"Variable/{2 * unit + 1}"]
    names += [f"mha_{unit + 1}/{index}" for index in range(12)]
    names += [f"pos_wise_mlp_{unit + 1}/{index}" for index in range(13)]
    return map(layers.weights.take, names)


def _torch_unit(layers: Layers, unit: int) -> Iterator[Array | None]:
    take = layers.weights.take
    attention, mlp = (f"gtrxl.attention_layers.{2 * unit + index}" for index in range(2))
    layers.weights.ignore(rf"{attention}\._layer\._rel_pos_\w+\.inverse_freq")
    yield from (take(f"{attention}._layer.{name}") for name in ("_uvar", "_vvar"))
    for name in ("_qkv_layer", "_linear_layer", "_pos_proj"):
        yield take(f"{attention}._layer.{name}._model.0.weight").T
    yield from (take(f"{attention}._layer._input_layernorm.{name}") for name in ("weight", "bias"))
    yield from (take(f"{attention}._fan_in_layer.{name}") for name in _GATE)
    yield from (take(f"{mlp}._layer.0.{name}") for name in ("weight", "bias"))
    for index in (1, 2):
        yield from layers.matrix(f"{mlp}._layer.{index}")
    yield from (take(f"{mlp}._fan_in_layer.{name}") for name in _GATE)
