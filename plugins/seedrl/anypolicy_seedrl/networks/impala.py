"""V-trace's ImpalaDeep and GFootball, which share a residual torso."""

from math import ceil, isqrt

import numpy as np
from gymnasium.spaces import Discrete

from anypolicy.graph import Graph, Tensor, channels_first, channels_last, max_pool, one_hot
from anypolicy.plugin import Blueprint, EnvInfo, Nested, Request, Space, shape_of, unsupported
from anypolicy_seedrl import carry_over, distributions, environments
from anypolicy_seedrl.networks import facts, inputs, keras
from anypolicy_seedrl.stored import Stored

_HEADS = "_stacks", "_conv_to_linear", "_policy_logits", "_baseline"
_USUAL_SIZES = (72, 96), (environments.ATARI_SCREEN,) * 2, (90, 120), (108, 144)
_PLANE_BITS = 2 ** np.r_[7:-1:-1, 15:7:-1].astype(np.int32)


def rebuild(request: Request, stored: Stored) -> Blueprint:
    return (_impala_deep if stored.has("_core") else _football)(request, stored)


def _impala_deep(request: Request, stored: Stored) -> Blueprint:
    stored.allow_only(*_HEADS, "_core", "normalizer")
    request.fact("network", "ImpalaDeep", "checkpoint")
    inputs.note_normalizer(request, stored)
    stock = _is_stock(stored, [16, 32, 32]) and keras.kernel_shape(stored, "_core")[1] == 4 * 256
    activation, scale = _unstored_facts(request, stock)
    env, depth = request.environment(), keras.kernel_shape(stored, "_stacks/0/_conv", 4)[2]
    space = _picture_space(request, env, stored, [depth], np.uint8)
    count = keras.kernel_shape(stored, "_policy_logits")[1]
    actions = request.space("action_space", Discrete(count), "the weights' shapes")
    distribution, rule = distributions.Distribution(actions), carry_over.reset_rule(request)

    def lower(graph: Graph) -> Nested:
        frame = channels_first(inputs.normalized(graph.observation, stored))
        features = _torso(frame, stored, activation, scale)
        previous = one_hot(graph.previous_action(on_reset=rule), count)
        x = keras.cell([features, graph.reward(rule).clip(-1, 1), previous], stored, "_core")
        graph.remember_action(action := _act(x, stored, distribution))
        return action

    return Blueprint(space, actions, lower, environments.recipe(request, env, space, actions))


def _football(request: Request, stored: Stored) -> Blueprint:
    stored.allow_only(*_HEADS)
    request.fact("network", "GFootball", "checkpoint")
    env, planes = request.environment(), keras.kernel_shape(stored, "_stacks/0/_conv", 4)[2]
    if planes % len(_PLANE_BITS):
        raise unsupported(f"it has no LSTM, like GFootball, but reads {planes} planes, which do not pack")
    activation, scale = _unstored_facts(request, _is_stock(stored, [16, 32, 32, 32]))
    space = _picture_space(request, env, stored, [planes // len(_PLANE_BITS), planes], np.uint16)
    count = keras.kernel_shape(stored, "_policy_logits")[1]
    distribution = distributions.for_head(request, env, count, Discrete(count))

    def lower(graph: Graph) -> Nested:
        frame: Tensor = graph.observation
        height, width, channels = frame.shape
        if channels != planes:
            words = frame.cast(np.int32).reshape(height, width, channels, 1)
            frame = words.binary("BitwiseAnd", _PLANE_BITS).reshape(height, width, planes)
        features = _torso(channels_first(frame.cast(np.bool_)), stored, activation, 255 * scale)
        return _act(features, stored, distribution)

    return Blueprint(space, distribution.space, lower)


def _torso(x: Tensor, stored: Stored, activation: str, scale: float) -> Tensor:
    for stack in stored.members("_stacks"):
        x = max_pool(keras.convolve(x, stored, f"{stack}/_conv", 1, "same", scale), (3, 3), (2, 2), "same")
        scale = 1
        for first in stored.members(f"{stack}/_res_convs0"):
            inner = x
            for path in first, first.replace("_res_convs0", "_res_convs1"):
                inner = keras.convolve(keras.activated(inner, activation), stored, path, 1, "same")
            x += inner
        keras.tap_picture(x, stack)
    flat = channels_last(keras.activated(x, activation)).flatten()
    return keras.layer(flat, stored, "_conv_to_linear", activation)


def _act(x: Tensor, stored: Stored, distribution: distributions.Distribution) -> Nested:
    x.graph.output("value", keras.layer(x, stored, "_baseline"))
    return distribution.to_environment(distribution.choose(keras.layer(x, stored, "_policy_logits")))


def _is_stock(stored: Stored, channels: list[int]) -> bool:
    stacks = stored.members("_stacks")
    return (
        [keras.kernel_shape(stored, f"{stack}/_conv", 4)[3] for stack in stacks] == channels
        and all(len(stored.members(f"{stack}/_res_convs0")) == 2 for stack in stacks)
        and all(
            stored.weights.shape(name)[:2] == (3, 3) for name in stored.weights.match("_stacks/.*/kernel")
        )
        and keras.kernel_shape(stored, "_conv_to_linear")[1] == 256
    )


def _unstored_facts(request: Request, stock: bool) -> tuple[str, float]:
    return facts.activation(request, stock=stock), facts.observation_scale(request, stock=stock)


def _picture_space(
    request: Request, env: EnvInfo | None, stored: Stored, depths: list[int], dtype: type[np.integer]
) -> Space:
    stacks = stored.members("_stacks")
    shrink = 2 ** len(stacks)
    width = keras.kernel_shape(stored, "_conv_to_linear")[0]
    cells = width // keras.kernel_shape(stored, f"{stacks[-1]}/_conv", 4)[3]

    def fits(space: Space) -> bool:
        shape = shape_of(space)
        return (
            len(shape) == 3
            and shape[2] in depths
            and ceil(shape[0] / shrink) * ceil(shape[1] / shrink) == cells
        )

    usual = next(filter(fits, (environments.picture(*size, depths[0], dtype) for size in _USUAL_SIZES)), None)
    rows = next(rows for rows in range(isqrt(cells), 0, -1) if cells % rows == 0)
    stand_in = environments.picture(rows * shrink, cells // rows * shrink, depths[0], dtype)
    reads = f"a picture such as {shape_of(stand_in if usual is None else usual)}"
    return environments.observation_space(request, env, reads, fits, usual, stand_in)
