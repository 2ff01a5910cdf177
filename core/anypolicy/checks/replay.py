"""Feeding recorded steps to an agent, and finding where it parts from them."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from anypolicy.actor import Actor, Step
from anypolicy.agent import Agent, Nested
from anypolicy.errors import UsageError, listing
from anypolicy.spaces import Array, join, leaves, split

TOLERANCE = 1e-4
"""Both absolute and relative."""


class Expected(NamedTuple):
    """One step as something else took it."""

    start: bool
    observation: Nested
    reward: float
    action: Nested
    outputs: Mapping[str, Array]
    state: Mapping[str, Array]
    seed: int | None = None
    """Of the samples, if they start again here."""


@dataclass
class Agreement:
    steps: int = 0
    largest: dict[str, float] = field(default_factory=dict)
    """The largest difference in each quantity."""
    problems: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not self.problems


def steps_of(
    agent: Agent, trace: Mapping[str, Iterable[Any]], *, sampled: bool = False
) -> Iterator[Expected]:
    """The rows of a recording, or of a trace in the same layout."""
    observation, action = leaves(agent.observation_space, "observation"), leaves(agent.action_space, "action")
    keys = [*observation, *action, "reward", "episode_start", *["seed"] * sampled]
    if absent := [key for key in keys if key not in trace]:
        raise UsageError(
            f"The recording lacks {listing(absent)}, so it is not of an agent with these spaces."
        )
    keys += [key for key in trace if key.startswith(("output/", "state/"))]
    seed = None
    for values in zip_longest(*(trace[key] for key in keys)):
        row = dict(zip(keys, values, strict=True))
        if any(value is None or np.asarray(value).dtype.kind not in "biuf" for value in values):
            raise UsageError("The recording's arrays must hold numbers, with one row for each step.")
        previous, seed = seed, int(row["seed"]) if sampled else None
        yield Expected(
            bool(row["episode_start"]),
            join(agent.observation_space, [row[key] for key in observation]),
            float(row["reward"]),
            join(agent.action_space, [row[key] for key in action]),
            {key.removeprefix("output/"): row[key] for key in row if key.startswith("output/")},
            {key.removeprefix("state/"): row[key] for key in row if key.startswith("state/")},
            None if seed == previous else seed,
        )


class Replay:
    """Takes the same steps as something else did, and keeps the score."""

    def __init__(self, agent: Agent, deterministic: bool = True) -> None:
        self.actor, self.found = Actor(agent, deterministic=deterministic), Agreement()

    def take(self, theirs: Expected) -> bool:
        """Whether this step agrees."""
        if theirs.start:
            self.actor.reset(theirs.seed)
        ours, found = self.actor.step(theirs.observation, theirs.reward), self.found
        for quantity, got, wanted in self._pairs(ours, theirs):
            if got is None:
                found.problems.append(f"At step {found.steps}, the agent has no {quantity}.")
                return False
            got, wanted = np.asarray(got, np.float64).ravel(), np.asarray(wanted, np.float64).ravel()
            if got.size == wanted.size and np.isfinite(gap := float(np.abs(got - wanted).max(initial=0))):
                found.largest[quantity] = max(gap, found.largest.get(quantity, 0))
            if got.size != wanted.size or not np.allclose(got, wanted, TOLERANCE, TOLERANCE):
                found.problems.append(
                    f"They part at step {found.steps}, in {quantity}: {_both(got, wanted)}."
                )
                return False
        found.steps += 1
        return True

    def _pairs(self, ours: Step, theirs: Expected) -> Iterator[tuple[str, Array | None, Array]]:
        for name, wanted in theirs.outputs.items():
            yield f"output {name}", ours.outputs.get(name), wanted
        for name, wanted in theirs.state.items():
            yield (
                f"state {name}",
                ours.state.get(name) if name in ours.state else _nearest(ours.state, wanted),
                wanted,
            )
        space = self.actor.agent.action_space
        yield from zip(
            leaves(space, "action"), split(space, ours.action), split(space, theirs.action), strict=True
        )


def replay(agent: Agent, expected: Iterable[Expected], deterministic: bool = True) -> Agreement:
    """Compare until the first difference."""
    player = Replay(agent, deterministic)
    if all(map(player.take, expected)) and not player.found.steps:
        player.found.problems.append("There are no steps to compare.")
    return player.found


def _nearest(state: Mapping[str, Array], wanted: Array) -> Array | None:
    """Frameworks number their state, so any field, or any row of a memory, may be the one."""
    fields = [
        values for values in state.values() if values.size and wanted.size and values.size % wanted.size == 0
    ]
    if not fields:
        return None
    rows = np.concatenate([values.reshape(-1, wanted.size) for values in fields])
    nearest: Array = rows[np.abs(rows - wanted.ravel()).max(axis=1).argmin()]
    return nearest


def _both(got: Array, wanted: Array) -> str:
    if got.size != wanted.size:
        return f"ours has {got.size} values and the other {wanted.size}"
    worst = int(np.argmax(np.abs(got - wanted)))
    return f"ours is {got[worst]:.6g} and the other {wanted[worst]:.6g}" + (
        f" (item {worst})" if got.size > 1 else ""
    )
