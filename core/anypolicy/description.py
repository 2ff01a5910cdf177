"""Where an agent came from and what it is made of."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Fact:
    """A setting that changes actions, and where its value came from."""

    name: str
    value: str
    source: str


@dataclass(frozen=True)
class Description:
    backend: str = ""
    checkpoint: str = ""
    facts: tuple[Fact, ...] = ()
    notes: tuple[str, ...] = ()
    """What a user should know before trusting a score."""
    layers: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    """The shape of each layer that can be tapped."""

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Description":
        facts = tuple(Fact(**fact) for fact in data["facts"])
        layers = {name: tuple(shape) for name, shape in data["layers"].items()}
        return cls(data["backend"], data["checkpoint"], facts, tuple(data["notes"]), layers)
