"""The mean and deviation by which PPO normalises observations, from each of its trackers."""

import numpy as np

from anypolicy.plugin import Array, Request, unsupported
from anypolicy_seedrl.gin import Gin, Reference
from anypolicy_seedrl.stored import Stored

_TRACKER = "observation_normalizer/mean_std_tracker"
_FIRST_WEIGHTS = {
    "AverageMeanStd": "summed_variance",
    "EMAMeanStd": "first_moment",
    "TwoLevelAverageMeanStd": "average_mean_std/mean",
}


def tracker_name(stored: Stored) -> str:
    found = (name for name, weight in _FIRST_WEIGHTS.items() if f"{_TRACKER}/{weight}" in stored.weights)
    return next(found, "FixedMeanStd")


def mean_and_std(request: Request, stored: Stored, gin: Gin) -> tuple[Array, Array]:
    name = request.fact("observation_normalizer", tracker_name(stored), "checkpoint")
    scope = _scope(gin, name)
    if name == "FixedMeanStd":
        mean, std = (
            gin.detail(f"{name}.{key}", default, scope) for key, default in (("mean", 0), ("std", 1))
        )
        return np.asarray(mean, np.float64), np.asarray(std, np.float64)
    low, high = gin.get(f"{name}.std_min_value", 1e-6, scope), gin.get(f"{name}.std_max_value", 1e6, scope)
    stored.weights.ignore(f"{_TRACKER}/(.*/)?update_count")
    if name == "EMAMeanStd":
        # In float32, as SEED has it: the difference of two moments keeps few digits.
        mean, square = (stored.weights.take(f"{_TRACKER}/{key}_moment") for key in ("first", "second"))
        variance = np.maximum(square - mean**2, 0)
    elif name == "AverageMeanStd":
        mean, summed, count = _moments(stored, _TRACKER)
        variance = np.maximum(summed, low**2) / np.maximum(count, low**2)
    else:
        mean, variance = _merged(stored)
    return mean, np.clip(np.sqrt(variance), low, high)


def _scope(gin: Gin, name: str) -> str:
    normalizer = gin.get("ContinuousControlAgent.observation_normalizer", None)
    if not isinstance(normalizer, Reference):
        return ""
    tracker = gin.get("InputNormalization.mean_std_tracker", Reference(name), normalizer.scope)
    if normalizer.name != "InputNormalization" or str(tracker) != name:
        raise unsupported(
            f"{gin.path} normalises with {normalizer} and {tracker}, but the weights fit {name}"
        )
    scope: str = tracker.scope or normalizer.scope
    return scope


def _moments(stored: Stored, path: str) -> list[Array]:
    names = "mean", "summed_variance", "observation_count"
    return [stored.weights.take(f"{path}/{name}", np.float64) for name in names]


def _merged(stored: Stored) -> tuple[Array, Array]:
    levels = [_moments(stored, f"{_TRACKER}/average_mean_std{suffix}") for suffix in ("", "_buffer")]
    means, summed, counts = np.stack(levels, axis=1)
    total = counts.sum(0)
    if not total.all():
        return np.zeros_like(total), np.ones_like(total)
    mean = (counts * means).sum(0) / total
    return mean, np.maximum((summed + counts * (means - mean) ** 2).sum(0), 0) / total
