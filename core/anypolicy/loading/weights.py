"""Accounting for every stored array."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from anypolicy.errors import CheckpointError, listing, unsupported
from anypolicy.spaces import Array


class Weights:
    """Stored arrays by name, in stored order. Each must be taken or ignored."""

    def __init__(self, arrays: Mapping[str, Any]) -> None:
        self._arrays = dict(arrays)
        self._accounted: set[str] = set()

    def __contains__(self, name: object) -> bool:
        return name in self._arrays

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def match(self, pattern: str) -> list[str]:
        """The names that a regular expression matches whole, with their numbers in numeric order."""
        return sorted(filter(re.compile(pattern).fullmatch, self._arrays), key=_natural)

    def shape(self, name: str) -> tuple[int, ...]:
        return self._array(name).shape

    def take(self, name: str, dtype: Any = np.float32) -> Array:
        values = self._array(name).astype(dtype, copy=False)
        # The extremes show NaN and infinity without a second array of the same size.
        if values.size and not np.isfinite([values.min(), values.max()]).all():
            raise CheckpointError(
                f"The weight {name} holds NaN or infinity. Training diverged: use an earlier checkpoint."
            )
        self._accounted.add(name)
        return values

    def optional(self, name: str) -> Array | None:
        return self.take(name) if name in self._arrays else None

    def ignore(self, pattern: str) -> None:
        """Declare the matching weights irrelevant to acting: a target network, an optimiser, a critic."""
        self._accounted.update(filter(re.compile(pattern).fullmatch, self._arrays))

    def refuse_leftovers(self) -> None:
        if left := [name for name in self._arrays if name not in self._accounted]:
            raise unsupported(f"no stock network has the weights {listing(left, 6)}")

    def _array(self, name: str) -> Array:
        if name not in self._arrays:
            raise unsupported(
                f"it lacks the weight {name} of the stock network (it has {listing(self._arrays, 6)})"
            )
        values = self._arrays[name]
        if not isinstance(values, np.ndarray | np.generic) or values.dtype.kind not in "biuf":
            raise unsupported(f"the weight {name} is not an array of numbers")
        return np.asarray(values)


def _natural(name: str) -> list[Any]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", name))]
