"""The statistics of a `MeanStdFilter`, under the names of every release."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from anypolicy.plugin import Array
from anypolicy.readers import Record
from anypolicy_rllib.reading.formats import as_dict, class_name, unpack_array


@dataclass(frozen=True)
class Filter:
    means: tuple[Array, ...]
    """One for each leaf of what is filtered, a Dict's in sorted key order."""
    scales: tuple[Array, ...]
    clip: float | None
    keeps_dtype: bool
    """Whether the result is cast back, which truncates it for an integer Box."""


def filter_from_object(stored: Any) -> tuple[Filter | None, dict[str, str]]:
    """A worker's pickled filter, and its class."""
    name = class_name(stored)
    if not name.endswith(".MeanStdFilter"):
        return None, {"filter": name}
    fields = as_dict(stored)
    # Ray 1.10 added this attribute as it changed the formula.
    return read_filter(fields, modern="no_preprocessor" in fields), {"filter": name}


def read_filter(fields: Mapping[str, Any], *, modern: bool = True) -> Filter:
    centres = fields.get("demean", fields.get("de_mean_to_zero"))
    divides = fields.get("destd", fields.get("de_std_to_one"))
    clip = fields.get("clip", fields.get("clip_by_value"))
    means, scales = [], []
    for running in _running_stats(fields.get("running_stats", fields.get("rs"))):
        mean, variance = _moments(running)
        means.append(mean if centres else np.zeros_like(mean))
        scales.append(np.sqrt(variance) + (1e-6 if modern else 1e-8) if divides else np.ones_like(mean))
    return Filter(tuple(means), tuple(scales), float(clip) if clip else None, modern)


def _running_stats(stored: Any) -> Iterator[dict[str, Any]]:
    if isinstance(stored, Record) or "num_pushes" in as_dict(stored):
        yield as_dict(stored)
    else:
        for part in [stored[key] for key in sorted(stored)] if isinstance(stored, dict) else stored:
            yield from _running_stats(part)


def _moments(running: Mapping[str, Any]) -> tuple[Array, Array]:
    def first(*names: str) -> Array:
        return unpack_array(next(running[name] for name in names if name in running)).astype(np.float64)

    count, mean = float(first("num_pushes", "_n")), first("mean_array", "_M")
    squares = first("sum_sq_diff_array", "std_array", "_S")
    if count > 1:
        return mean, np.maximum(squares / (count - 1), 0)
    return mean, np.zeros_like(mean) if "sum_sq_diff_array" in running else mean**2
