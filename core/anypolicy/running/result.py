"""The outcome of an evaluation."""

from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np

from anypolicy.running.episodes import Episode
from anypolicy.spaces import Array

EPISODE_RECORD = np.dtype(
    [("number", "i8"), ("seed", "i8"), ("total_reward", "f8"), ("length", "i8"), ("capped", "?")]
)


def _statistics() -> Any:
    """SciPy takes longer to import than a short evaluation takes to run."""
    return import_module("anypolicy.statistics")


@dataclass(frozen=True, eq=False)
class Result:
    """Every array has an item for each finished episode, in episode order."""

    table: Array
    """A structured array with the fields of `Episode`."""
    env: str
    seed: int
    deterministic: bool
    partial: bool = False
    """Whether Ctrl-C stopped it. The episodes that had finished by then tend to be the short ones."""
    replayable: bool = True
    """Whether `run_episode` gives an episode again from its seed. Not so in a chain or a vector."""

    def __len__(self) -> int:
        return len(self.table)

    def __repr__(self) -> str:
        return (
            f"<Result: {len(self)} episodes of {self.env}{' (partial)' * self.partial}, mean {self.mean:g}>"
        )

    @property
    def returns(self) -> Array:
        return self.table["total_reward"].copy()

    @property
    def lengths(self) -> Array:
        return self.table["length"].copy()

    @property
    def seeds(self) -> Array:
        return self.table["seed"].copy()

    @property
    def episodes(self) -> list[Episode]:
        return [Episode(*row) for row in self.table.tolist()]

    @property
    def worst(self) -> Episode:
        return Episode(*self.table[self.returns.argmin()].item())

    @property
    def mean(self) -> float:
        return float(self.returns.mean())

    @property
    def std(self) -> float:
        """Of the returns themselves, as `numpy.std` gives it."""
        return float(self.returns.std())

    @cached_property
    def iqm(self) -> float:
        """The mean of the middle half of the returns."""
        return float(_statistics().iqm(self.returns))

    @cached_property
    def mean_interval(self) -> tuple[float, float] | None:
        """A 95% bootstrap interval, or None for one episode."""
        return _statistics().interval(self.returns, np.mean)  # type: ignore[no-any-return]

    @cached_property
    def iqm_interval(self) -> tuple[float, float] | None:
        return _statistics().interval(self.returns, _statistics().iqm)  # type: ignore[no-any-return]

    def to_json(self) -> dict[str, Any]:
        settings = ("env", "seed", "deterministic", "partial", "replayable")
        summaries = ("mean", "mean_interval", "std", "iqm", "iqm_interval")
        columns = {
            "returns": "total_reward",
            "lengths": "length",
            "seeds": "seed",
            "numbers": "number",
            "capped": "capped",
        }
        return {
            **{name: getattr(self, name) for name in (*settings, *summaries)},
            "episodes": len(self),
            **{name: self.table[column].tolist() for name, column in columns.items()},
        }
