"""Comparing a Keras model that a user saved from a policy with the policy's checkpoint."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from anypolicy.plugin import Array, Checkpoint, Request, UnsupportedError, Weights, listing, shape_of
from anypolicy_rllib.blocks import conv_rows, pair
from anypolicy_rllib.blueprint import make_blueprint
from anypolicy_rllib.keras_file import SIGNATURE, KerasFile, read_keras
from anypolicy_rllib.models.inputs import RAM_SHAPE
from anypolicy_rllib.reading import SavedPolicy, read_checkpoint
from anypolicy_rllib.settings import Settings

_REMEDY = "anypolicy export writes one file that holds all of the agent."
_UNTRAINED = (
    "The file holds an untrained network: no kernel is the checkpoint's, and every bias has its initial "
    "value. That happens when the model is saved in the policy's graph but outside its session: Keras opens "
    "a new session, initialises the variables there, and saves those. Nothing can be recovered from the "
    "file, but the checkpoint is unharmed. Restore it, and save inside `with session.graph.as_default(), "
    f"session.as_default():`, where session is policy.get_session(). Or: {_REMEDY}"
)
_NOT_FOR_ACTING = r"(?!action_value).*(value|target)[^/]*/.*|(twin_)?q_.*|net_[1-9]\d*/.*|log_alpha"
_PLAIN_LAYERS = {"InputLayer", "Dense", "Conv2D", "Flatten", "Concatenate"}
_SAME_ACTIVATION = {"silu": "swish", "none": "linear"}


def check(request: Request, checkpoint: Checkpoint, export: Path) -> Sequence[str] | None:
    with request.files.open(export) as stream:
        if stream.read(len(SIGNATURE)) != SIGNATURE:
            return None
    model, saved = read_keras(export), read_checkpoint(request, checkpoint)
    stored = _counterparts(model.weights, saved)
    if stored is None:
        return [
            f"The file holds another network than the checkpoint's. It has {_shapes(model.weights)}; the "
            f"checkpoint has {_shapes(saved.weights)}."
        ]
    findings = [
        *_changed_weights(model.weights, stored),
        *(list(_absent_weights(request, saved, stored)) or _other_layers(request, saved, model)),
        *_absent_preprocessing(saved),
    ]
    if not findings and (unknown := request.missing.keys() - {"observation_space", "action_space"}):
        request.missing = {name: line for name, line in request.missing.items() if name in unknown}
        raise request.missing_facts()
    return findings


def _shapes(weights: Mapping[str, Any]) -> str:
    return listing((f"{name} {np.shape(values)}" for name, values in weights.items()), 4) or "no weights"


def _counterparts(exported: Mapping[str, Array], saved: SavedPolicy) -> dict[str, Array] | None:
    """The checkpoint's array for each of the file's, or None if the two are not the same network."""
    named = {name.partition("/")[2]: values for name, values in saved.weights.items()}
    candidates: list[list[Any]] = [[named.get(name.partition("/")[2]) for name in exported]]
    if saved.is_eager:  # no names, but each Keras model's weights lie together and in its order
        arrays = list(saved.weights.values())
        candidates = [arrays[start : start + len(exported)] for start in range(len(arrays))]
    shapes = [values.shape for values in exported.values()]
    fitting = [each for each in candidates if list(map(np.shape, each)) == shapes]
    if not fitting or not exported:
        return None
    best = max(fitting, key=lambda each: sum(map(np.array_equal, each, exported.values())))
    return dict(zip(exported, best, strict=True))


def _changed_weights(exported: Mapping[str, Array], stored: Mapping[str, Array]) -> Iterator[str]:
    changed = [name for name, values in exported.items() if not np.array_equal(values, stored[name])]
    kernels = [name for name, values in exported.items() if values.ndim > 1]
    if not changed:
        return
    if not set(kernels) <= set(changed) or len(changed) == 1:
        gaps = np.concatenate([np.abs(exported[name] - stored[name]).ravel() for name in changed])
        yield (
            f"The file differs from the checkpoint in {listing(changed, 6)}: in {np.count_nonzero(gaps):,} "
            f"of {gaps.size:,} values, by up to {gaps.max():.3g}. Its other weights are the checkpoint's."
        )
    elif all(np.isin(values, (0, 1)).all() for name, values in exported.items() if name not in kernels):
        yield _UNTRAINED
    else:
        yield (
            "The file holds the same layers, but with trained weights that are not this checkpoint's. It "
            "comes from another checkpoint, policy or run: choose that one, or export again."
        )


def _absent_weights(request: Request, saved: SavedPolicy, stored: Mapping[str, Array]) -> Iterator[str]:
    """A policy's Keras model is often only a part of it: without the LSTM, say, or DQN's heads."""
    weights = Weights(saved.weights)
    with suppress(UnsupportedError):  # a stock network's have plain names, and no target network
        weights = make_blueprint(request, saved).weights or weights
    absent = [
        name
        for name in weights
        if not re.fullmatch(_NOT_FOR_ACTING, name)
        and not any(np.array_equal(weights.take(name), values) for values in stored.values())
    ]
    if absent:
        yield f"The file holds only a part of the network: it lacks {listing(absent, 6)}. {_REMEDY}"


def _other_layers(request: Request, saved: SavedPolicy, model: KerasFile) -> Iterator[str]:
    settings = Settings(request, saved.config, saved.config_source)
    config = settings.under("model")
    if saved.algorithm == "SAC" or "log_alpha" in " ".join(saved.weights):
        own = "policy_model_config" if "policy_model_config" in saved.config else "policy_model"
        config = replace(settings.under(own), defaults={"fcnet_activation": "relu"})
    if config.peek("custom_model"):
        return  # only the user's code knows its layers
    path = _acting_layers(model)
    if foreign := [name for name in path if model.layers[name].kind not in _PLAIN_LAYERS | {"LSTM"}]:
        yield f"The file's output passes through {listing(foreign)}, which RLlib's own model does not have."
    wrong = []
    for name in path:
        found, wanted = model.layers[name].settings.get("activation"), _activation(config, name)
        if wanted and _spelled(found) != _spelled(wanted):
            wrong.append(f"{name} has {found}, not {wanted}")
    if wrong:
        yield f"The file has other activations than the checkpoint: {listing(wrong, 6)}."
    yield from _other_strides(config, saved, model)


def _acting_layers(model: KerasFile) -> list[str]:
    """Those that lead to the first output."""
    reached = {model.output}
    for name, layer in reversed(model.layers.items()):
        if name in reached:
            reached.update(layer.inputs)
    return [name for name in model.layers if name in reached]


def _activation(config: Settings, layer: str) -> Any:
    """None where more than the layer's name decides it."""
    if re.fullmatch(r"fc_\d+", layer):
        return config.get("fcnet_activation") or "linear"
    if re.fullmatch(r"conv\d+", layer):
        return config.get("conv_activation") or "linear"
    is_head = not any(
        map(config.peek, ("no_final_linear", "post_fcnet_hiddens", "use_lstm", "use_attention"))
    )
    return "linear" if layer in ("fc_out", "conv_out") and is_head else None


def _spelled(activation: Any) -> str:
    name = str(activation).lower()
    return _SAME_ACTIVATION.get(name, name)


def _other_strides(config: Settings, saved: SavedPolicy, model: KerasFile) -> Iterator[str]:
    layers = {name: layer for name, layer in model.layers.items() if re.fullmatch(r"conv\d+", name)}
    if not layers or saved.observation_space is None or saved.observation_space.shape is None:
        return
    kernels = [(each.settings["filters"], 0, *each.settings["kernel_size"]) for each in layers.values()]
    with suppress(UnsupportedError):  # the last convolution has another name
        rows = conv_rows(config, shape_of(saved.observation_space), kernels)
        found = [(pair(each.settings["strides"]), each.settings["padding"]) for each in layers.values()]
        wanted = [
            (pair(row[2]), "same" if index else "valid") for index, row in enumerate(rows, 1 - len(rows))
        ]
        if found != wanted:
            yield f"The file's convolutions have the strides and padding {found}, not {wanted}."


def _absent_preprocessing(saved: SavedPolicy) -> Iterator[str]:
    if saved.filter is not None:
        yield (
            "The agent was trained with a MeanStdFilter, which is not in the file: on raw observations the "
            f"network acts wrongly. {_REMEDY}"
        )
    if getattr(saved.observation_space, "shape", None) == RAM_SHAPE:
        yield f"RLlib rescales any observation of 128 values first, and the file does not. {_REMEDY}"
