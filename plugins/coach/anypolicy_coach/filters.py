"""The observation filters that are part of the agent's own step."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np

from anypolicy.graph import Tensor, concat, normalize
from anypolicy.plugin import Array, CheckpointError, Request, UsageError, unsupported
from anypolicy.readers import unpickle
from anypolicy_coach.checkpoints import missing_statistics
from anypolicy_coach.dump import integers, numbers
from anypolicy_coach.environment import Filter

Shape: TypeAlias = tuple[int, ...]

_STATISTICS_NAME = re.compile(
    r".*\.filters\.(?:(.*)\.)?observation_filters\.([^.]+)\.(.+)\.srs", re.IGNORECASE
)
_DEFAULT_CLIP = [-5.0, 5.0]
_FLOAT32_ERROR = 1e-5  # in standard deviations


@dataclass(frozen=True)
class Step:
    apply: Callable[[Tensor], Tensor]
    shape_before: Callable[[Shape], Shape | None] = lambda shape: shape
    """None where the filter leaves no trace of it."""
    needs_float64: bool = False


def saved_normalisers(statistics: Mapping[str, Path]) -> list[Filter]:
    """The normalisers that the statistics' file names tell of, the input filter's first."""
    found = []
    for suffix, file in statistics.items():
        if match := _STATISTICS_NAME.fullmatch(suffix):
            stage = (
                "pre_network_filter" if (match[1] or "").lower() == "pre_network_filter" else "input_filter"
            )
            found.append(Filter(stage, match[2], match[3], {"__class__": "Normalization"}, file))
    return sorted(found, key=lambda each: each.stage)


def same_filter(a: Filter, b: Filter) -> bool:
    return (a.stage, a.key.lower(), a.name.lower(), a.kind) == (
        b.stage,
        b.key.lower(),
        b.name.lower(),
        b.kind,
    )


def make_step(request: Request, step: Filter, saved: list[Filter], prefix: Path) -> Step:
    settings = step.settings
    match step.kind:
        case "Normalization":
            files = [each.source for each in saved if same_filter(each, step)]
            if not files:
                raise missing_statistics(f"{prefix}.*.{step.key}.{step.name}.srs")
            return _normaliser(request, step, files[0])
        case "Clipping":
            return Step(lambda x: x.cast().clip(numbers(settings["clip_min"]), numbers(settings["clip_max"])))
        case "ToUInt8":
            low, high = numbers(settings["input_low"]), numbers(settings["input_high"])
            return Step(lambda x: _to_bytes(x, low, high))
        case "ReductionBySubPartsName":
            kept, size = integers(settings["indices_to_keep"]), len(settings["measurement_names"])
            return Step(lambda x: x.take(kept), lambda _: (size,))
        case "Crop" if len(integers(settings["crop_low"])) == 1:
            (start,), (stop,) = integers(settings["crop_low"]), integers(settings["crop_high"])
            if stop == -1:
                return Step(lambda x: x.slice(start, x.size), lambda shape: (start + shape[0],))
            return Step(lambda x: x.slice(start, stop), lambda _: None)
        case "MoveAxis":
            return _moving(settings["axis_origin"], settings["axis_target"])
        case "Squeeze":
            return _squeezing(settings["axis"])
        case "Stacking" if step.stage == "input_filter":
            return _stacking(step)
        case "Stacking":
            raise unsupported("it stacks in its pre-network filter, which Coach's evaluation never advances")
    raise unsupported(
        f"its observation filter {step.name!r} ({settings['__class__']}) is not one that we can apply there"
    )


def _normaliser(request: Request, step: Filter, file: Path) -> Step:
    with request.files.open(file) as stream:
        saved = unpickle(stream, file)
    arrays = [saved.get(key) for key in ("_mean", "_std")] if isinstance(saved, dict) else [None]
    if not all(isinstance(each, np.ndarray) and each.dtype.kind == "f" for each in arrays):
        raise CheckpointError(f"{file} holds no mean and deviation. Copy the checkpoint again.")
    mean, scale = saved["_mean"], saved["_std"] + 1e-15
    request.fact(f"statistics of {step.key}", step.name, file)
    if "clip_min" in step.settings:
        clip = [float(numbers(step.settings[end])) for end in ("clip_min", "clip_max")]
        request.fact("normalization_clip", clip, step.source)
    else:
        clip = request.ask("normalization_clip", "the range to which the normaliser clips", _DEFAULT_CLIP)
        if len(clip) != 2 or not all(isinstance(end, int | float) for end in clip) or not clip[0] < clip[1]:
            raise UsageError(f"normalization_clip must be [low, high], not {clip}.")
    rounding_shows = bool((np.abs(mean) * np.finfo(np.float32).eps > _FLOAT32_ERROR * scale).any())
    return Step(lambda x: normalize(x, mean, scale, (clip[0], clip[1])), needs_float64=rounding_shows)


def _to_bytes(x: Tensor, low: Array, high: Array) -> Tensor:
    floats = x if x.dtype.kind == "f" else x.cast(np.float64)
    width: Array = high - low
    return ((floats - low) / width * 255).cast(np.int64).cast(np.uint8)


def _moving(source: int, target: int) -> Step:
    def order(rank: int, source: int, target: int) -> list[int]:
        axes = list(range(rank))
        axes.insert(target % rank, axes.pop(source))
        return axes

    return Step(
        lambda x: x.transpose(*order(len(x.shape), source, target)),
        lambda shape: tuple(shape[axis] for axis in order(len(shape), target, source)),
    )


def _squeezing(axis: int | None) -> Step:
    def shape_before(shape: Shape) -> Shape | None:
        return None if axis is None else tuple(np.insert(shape, axis % (len(shape) + 1), 1).tolist())

    return Step(lambda x: x.reshape(*np.broadcast_to(0, x.shape).squeeze(axis).shape), shape_before)


def _stacking(step: Filter) -> Step:
    count, axis = step.settings["stack_size"], step.settings["stacking_axis"]
    flat, name = bool(step.settings.get("input_observation_space")), f"{step.key}/{step.name}"

    def apply(x: Tensor) -> Tensor:
        at = axis % (len(x.shape) + 1)
        newest = x.reshape(*x.shape[:at], 1, *x.shape[at:])
        if count > 1:
            graph, shape = x.graph, (*x.shape[:at], count - 1, *x.shape[at:])
            # An episode's first observation fills every slot.
            started = graph.state(f"{name}/started", [1] * len(shape), np.bool_)
            earlier = started.op("Where", graph.state(name, shape, x.dtype), newest)
            newest = concat([earlier, newest], at)
            graph.update(name, newest.slice(1, count, at))
            graph.update(f"{name}/started", started.binary("Or", True))
        return newest.flatten() if flat else newest

    return Step(apply, lambda shape: (shape[0] // count,) if flat else tuple(np.delete(shape, axis).tolist()))
