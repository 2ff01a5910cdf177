"""The tensors of a graph that a checkpoint stores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from anypolicy.errors import unknown_name


@dataclass(frozen=True)
class TensorInfo:
    name: str
    op: str
    shape: tuple[int | None, ...] | None
    """With the batch axis; None where unknown."""
    role: Literal["acting", "target", "training only"]


@dataclass(frozen=True)
class GraphTensors:
    """The tensors that matter, by their full names, and all the others to search."""

    inputs: Mapping[str, str]
    outputs: Mapping[str, str]
    action: Sequence[str]
    """Those of `outputs` that the action comes from."""
    state_in: Sequence[str]
    state_out: Sequence[str]
    everything: Sequence[TensorInfo]

    def find(self, text: str) -> list[TensorInfo]:
        """Tensors whose name holds the text, after those whose operation it names; acting ones first."""
        wanted = text.lower()
        hits = [each for each in self.everything if wanted in each.name.lower() or wanted == each.op.lower()]
        if not hits:
            names = {each.name for each in self.everything if each.role == "acting"}
            words = {word for name in names for word in name.split(":")[0].split("/")}
            raise unknown_name("tensor matching", text, sorted(names if "/" in text else words))
        return sorted(hits, key=lambda each: (each.op.lower() != wanted, each.role))
