"""The `_body` of an R2D2 network, with the frame stack before it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from math import ceil, isqrt, prod

import numpy as np
from gymnasium.spaces import Box

from anypolicy.graph import Graph, Tensor, channels_first, channels_last
from anypolicy.plugin import EnvInfo, Request, Space, UsageError, shape_of, unsupported
from anypolicy_seedrl import environments
from anypolicy_seedrl.networks import facts, keras
from anypolicy_seedrl.stored import Stored

_STOCK_STRIDES = {(8, 8): 4, (4, 4): 2, (3, 3): 1}
_MOST_FRAMES = 4  # SEED packs the stack into an int32


@dataclass(frozen=True)
class Convolution:
    path: str
    kernel: tuple[int, ...]
    stride: int
    padding: keras.Padding


@dataclass(frozen=True)
class Torso:
    stored: Stored
    space: Space
    frames: int
    scale: float
    convolutions: list[Convolution]
    dense_layers: list[str]

    def apply(self, graph: Graph, activation: str) -> Tensor:
        x, scale = self._input(graph), self.scale
        for each in self.convolutions:
            # SEED's stack is newest first and ours is oldest first.
            flip = self.frames > 1 and each is self.convolutions[0]
            x = keras.convolve(
                x, self.stored, each.path, each.stride, each.padding, scale, reversed_channels=flip
            )
            x, scale = keras.tap_picture(keras.activated(x, activation), each.path), 1
        x = (channels_last(x) if self.convolutions else x).flatten()
        for path in self.dense_layers:
            x, scale = keras.layer(x, self.stored, path, activation, scale), 1
        return x

    def _input(self, graph: Graph) -> Tensor:
        frame: Tensor = graph.observation
        if self.frames == 1:
            return channels_first(frame) if self.convolutions else frame.cast()
        frame = frame.reshape(*frame.shape[:-1]) if self.convolutions else frame.flatten()
        stack = graph.window("frames", frame, self.frames).cast()
        return stack if self.convolutions else stack.take(np.arange(self.frames)[::-1], 0).transpose(1, 0)


def read_torso(request: Request, env: EnvInfo | None, stored: Stored, gives: int, stock: bool) -> Torso:
    """`gives` is the width that the core expects of it."""
    sequence = stored.sequence("_body")
    shapes = {path: stored.weights.shape(f"{path}/kernel") for path in sequence if path}
    layout = " ".join(
        {4: "conv", 2: "dense"}.get(len(shapes[path]), "other") if path else "?" for path in sequence
    )
    if not re.fullmatch(r"(conv )+\?( dense)*|(\? )?dense( dense)*", layout):
        raise unsupported(
            f"its _body has the layers [{layout}], where ? has no weights. The files do not say what such a "
            "layer does, unless it is the one Flatten"
        )
    dense_layers = [path for path, shape in shapes.items() if len(shape) == 2]
    if dense_layers and shapes[dense_layers[-1]][1] != gives:
        raise unsupported("its _core does not read the torso, the reward and the previous action")
    width = shapes[dense_layers[0]][0] if dense_layers else gives
    kernels = {path: shape for path, shape in shapes.items() if len(shape) == 4}
    scale = facts.observation_scale(request, stock=stock, pictures=bool(kernels))
    if kernels:
        space, convolutions = _convolutional(request, env, kernels, width, stock)
        frames = convolutions[0].kernel[2] // shape_of(space)[2]
    else:
        space, convolutions = _flat_space(request, env, width, flattens=sequence[0] is None), []
        frames = width // prod(shape_of(space))
    if frames > 1 and not _holds_bytes(space):
        raise unsupported(f"it stacks {frames} frames, which SEED can only do with whole numbers up to 255")
    request.fact("stack_size", frames, "the weights' shapes")
    return Torso(stored, space, frames, scale, convolutions, dense_layers)


def _flat_space(request: Request, env: EnvInfo | None, width: int, flattens: bool) -> Space:
    def fits(space: Space) -> bool:
        shape = shape_of(space)
        if not shape or (len(shape) > 1 and not flattens):
            return False
        return width % prod(shape) == 0 and _stacks_to(shape[-1], shape[-1] * width // prod(shape))

    return environments.observation_space(request, env, f"{width} values", fits, environments.vector(width))


def _convolutional(
    request: Request, env: EnvInfo | None, kernels: Mapping[str, tuple[int, ...]], width: int, stock: bool
) -> tuple[Space, list[Convolution]]:
    strides = _strides(request, [kernel[:2] for kernel in kernels.values()], stock)
    layouts = [
        list(map(Convolution, kernels, kernels.values(), strides, paddings))
        for paddings in _paddings(request, len(kernels), stock)
    ]
    depth, cells = layouts[0][0].kernel[2], width // layouts[0][-1].kernel[3]

    def fitting(space: Space) -> list[Convolution] | None:
        shape = shape_of(space)
        if len(shape) != 3 or not _stacks_to(shape[2], depth):
            return None
        return next(
            (each for each in layouts if _side(each, shape, 0) * _side(each, shape, 1) == cells), None
        )

    screen = environments.screen()
    # A depth of 3 could be colour or three frames.
    usual = screen if depth != 3 and fitting(screen) is layouts[0] else None
    rows = next(rows for rows in range(isqrt(cells), 0, -1) if cells % rows == 0)
    sides = _smallest_side(layouts[0], rows, 0), _smallest_side(layouts[0], cells // rows, 1)
    stand_in = environments.picture(*sides, 1 if depth in (2, 4) else depth)
    reads = f"a picture such as {shape_of(stand_in if usual is None else usual)}, given the strides {strides}"
    space = environments.observation_space(request, env, reads, lambda s: bool(fitting(s)), usual, stand_in)
    convolutions = fitting(space) or layouts[0]
    source = "option" if request.option("paddings") else "the weights' shapes"
    request.fact("paddings", [each.padding for each in convolutions], source)
    return space, convolutions


def _strides(request: Request, kernels: list[tuple[int, ...]], stock: bool) -> list[int]:
    default = [_STOCK_STRIDES.get((kernel[0], kernel[1]), 1) for kernel in kernels]
    if stock and request.option("strides") is None:
        return request.fact("strides", default, "SEED's class")
    known = all(kernel in _STOCK_STRIDES for kernel in kernels)
    strides = request.ask("strides", f"one for each of the kernels {kernels}", default, assumable=known)
    if len(strides) != len(kernels) or not all(isinstance(stride, int) and stride > 0 for stride in strides):
        raise UsageError(f"strides must be {len(kernels)} positive whole numbers, not {strides}.")
    if "strides" in request.missing and not known:  # no picture's size can be checked against a stand-in
        raise request.missing_facts()
    return strides


def _paddings(request: Request, count: int, stock: bool) -> list[list[keras.Padding]]:
    """The candidates. The width after the Flatten tells all-valid from all-same."""
    given = request.option("paddings")
    if given is None:
        valid: list[keras.Padding] = ["valid"] * count
        return [valid] if stock else [valid, ["same"] * count]
    if len(given) != count or not all(padding in ("valid", "same") for padding in given):
        raise UsageError(f"paddings must be {count} times valid or same, not {given}.")
    return [given]


def _side(convolutions: list[Convolution], shape: tuple[int, ...], axis: int) -> int:
    size = shape[axis]
    for each in convolutions:
        size = max(ceil((size - _margin(each, axis)) / each.stride), 0)
    return size


def _smallest_side(convolutions: list[Convolution], size: int, axis: int) -> int:
    for each in reversed(convolutions):
        size = (size - 1) * each.stride + 1 + _margin(each, axis)
    return size


def _margin(convolution: Convolution, axis: int) -> int:
    return convolution.kernel[axis] - 1 if convolution.padding == "valid" else 0


def _stacks_to(channels: int, depth: int) -> bool:
    return channels == depth or (channels == 1 and depth <= _MOST_FRAMES)


def _holds_bytes(space: Space) -> bool:
    return (
        isinstance(space, Box)
        and space.low.dtype.kind in "biu"
        and 0 <= space.low.min() <= space.high.max() < 256
    )
