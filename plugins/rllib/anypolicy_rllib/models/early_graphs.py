"""The hand-built TensorFlow graphs of early Ray 0.8, rearranged as the Keras models that replaced them."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

_CELL = "rnn/lstm_cell/"
_DDPG_TRAINING = (
    r"(\w*target_\w+|(twin_)?critic|cond(_\d+)?)/.*|.*Adam(_1)?|beta[12]_power|timestep|ornstein_uhlenbeck"
)
_HEADS = {
    "action/w": "logits/kernel",
    "action/b": "logits/bias",
    "value_function/value_function/w": "values/kernel",
    "value_function/value_function/b": "values/bias",
}


def as_keras_models(weights: Mapping[str, Any]) -> Mapping[str, Any]:
    """Any other weights are returned as they are."""
    if any(name.endswith(f"default_model/{_CELL}kernel") for name in weights):
        return _as_lstm_wrapper(weights)
    if any(name.endswith("/target_policy/dense/kernel") for name in weights):
        return _as_ddpg_model(weights)
    return weights


def _as_ddpg_model(weights: Mapping[str, Any]) -> dict[str, Any]:
    stored = {name.partition("/")[2]: array for name, array in weights.items()}
    depth = sum(bool(re.fullmatch(r"policy/dense(_\d+)?/kernel", name)) for name in stored)
    result = {}
    for name, array in stored.items():
        if layer := re.fullmatch(r"policy/dense(?:_(\d+))?/(kernel|bias)", name):
            index = int(layer[1] or 0)
            result[f"{'actor_out' if index == depth - 1 else f'actor_hidden_{index}'}/{layer[2]}"] = array
        elif critic := re.fullmatch(r"(twin_)?critic/dense/kernel", name):  # they tell TD3 from DDPG
            result[f"{critic[1] or ''}q_out/kernel"] = array
        elif not re.fullmatch(_DDPG_TRAINING, name):
            result[name] = array
    return result


def _as_lstm_wrapper(weights: Mapping[str, Any]) -> dict[str, Any]:
    stored = {name.rpartition("default_model/")[2]: array for name, array in weights.items()}
    kernel, bias = (stored.pop(_CELL + part) for part in ("kernel", "bias"))
    cells = len(bias) // 4
    # TensorFlow's own cell has the candidate second, and adds 1 to its forget gate.
    columns = np.arange(4 * cells).reshape(4, cells)[[0, 2, 1, 3]].ravel()
    result = {
        "lstm/kernel": kernel[:-cells, columns],
        "lstm/recurrent_kernel": kernel[-cells:, columns],
        "lstm/bias": bias[columns] + np.repeat([0, 1, 0, 0], cells),
    }
    pictures = np.ndim(stored.get("fc1/kernel", ())) == 4
    last_convolution = 1 + sum(bool(re.fullmatch(r"conv\d+/kernel", name)) for name in stored)
    for name, array in stored.items():
        layer, _, part = name.partition("/")
        if name in _HEADS:
            result[_HEADS[name]] = array
        elif layer in ("value_function", "fc2" if pictures else "fc_out"):
            continue  # a separate value network, and the logits that the LSTM's replace
        elif pictures and layer == "fc1":
            result[f"conv{last_convolution}/{part}"] = array
        else:
            result[re.sub(r"^fc(\d+)/", r"fc_\1/", name)] = array
    return result
