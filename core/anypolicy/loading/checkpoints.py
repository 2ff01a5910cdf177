"""Choosing among a run's checkpoints."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite
from pathlib import Path

from anypolicy.errors import CheckpointError, UsageError, listing
from anypolicy.loading.options import Option

RANKING_OPTIONS = (
    Option("metric", str, "The logged column by which the best checkpoint is chosen."),
    Option("mode", str, "Whether the best checkpoint has the metric's max or min.", ("max", "min")),
)
"""For backends that read logs. They fill `Checkpoint.score` from `metric`; the core applies `mode`."""


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    """Given to `load`, this path names this checkpoint alone."""
    number: int | None = None
    trial: str = ""
    score: float | None = None
    """From the run's log. Needed only if `request.wants_scores`."""
    current: bool = False
    """Whether the run's own pointer names it, which then makes it the last."""


def select(found: Sequence[Checkpoint], choice: str | int, lowest: bool, where: Path) -> Checkpoint:
    if not found:
        raise CheckpointError(f"{where} holds no checkpoint. Training may not have saved one yet.")
    if choice == "best" and len(found) > 1:
        scored = [each for each in found if each.score is not None and isfinite(each.score)]
        if not scored:
            raise UsageError(
                f"No log gives a score to any checkpoint in {where}. Choose one by number, or evaluate them "
                "all: anypolicy eval --all-checkpoints."
            )
        return max(scored, key=lambda each: ((each.score or 0) * (-1 if lowest else 1), each.number or 0))
    if isinstance(choice, int):
        numbers = sorted({each.number for each in found if each.number is not None})
        found = [each for each in found if each.number == choice]
        if not found:
            raise UsageError(
                f"{where} has no checkpoint {choice}. It has: {listing(numbers, 40) or 'no numbered ones'}."
            )
    trials = sorted({each.trial for each in found})
    if len(trials) > 1:
        raise UsageError(
            f"{where} holds {len(trials)} trials: {listing(trials)}. Pass the folder of one, or "
            'checkpoint="best".'
        )
    last = max(found, key=lambda each: (each.current, -1 if each.number is None else each.number))
    if tied := [each for each in found if (each.current, each.number) == (last.current, last.number)][1:]:
        names = listing(each.path for each in [last, *tied])
        raise UsageError(f"Cannot tell which of these checkpoints is meant: {names}. Pass its own path.")
    return last
