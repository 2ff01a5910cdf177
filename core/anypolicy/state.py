"""What an agent remembers between steps, and what a reset does to it."""

from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from anypolicy.spaces import Array

OnReset = Literal["clear", "keep"]


@dataclass(frozen=True)
class StateField:
    """One named array of the state. `shape` leaves out the batch axis."""

    name: str
    shape: tuple[int, ...]
    dtype: str = "float32"
    initial: float = 0
    on_reset: OnReset = "clear"
    action: int | None = None
    """If the field holds the previous action: which leaf of the action space."""
    rescaled: bool = False
    """Whether it holds a Box action as -1..1 rather than within the space's bounds."""


@dataclass(frozen=True)
class StateSpec:
    """An agent's state fields, and whether it reads rewards."""

    fields: tuple[StateField, ...] = ()
    reward: OnReset | None = None
    """None if rewards are not read. Else what an episode's first step sees: 0, or the last reward."""

    def __iter__(self) -> Iterator[StateField]:
        return iter(self.fields)

    @property
    def carries_over(self) -> bool:
        """Whether an episode depends on the one before it."""
        return self.reward == "keep" or any(field.on_reset == "keep" for field in self.fields)

    def initial(self, batch: int) -> dict[str, Array]:
        """The state before any episode."""
        return {f.name: np.full((batch, *f.shape), f.initial, f.dtype) for f in self.fields}

    def reset(self, state: MutableMapping[str, Array], rows: Sequence[int] | slice) -> None:
        """Start a new episode in the chosen rows, in place."""
        for field in self.fields:
            if field.on_reset == "clear":
                state[field.name][rows] = field.initial

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "StateSpec":
        fields = (StateField(**{**field, "shape": tuple(field["shape"])}) for field in data["fields"])
        return cls(tuple(fields), data["reward"])
