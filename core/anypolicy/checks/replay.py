"""Feeding recorded steps to an agent, and finding where it parts from them."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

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


@dataclass
class Agreement:
    steps: int = 0
    largest: dict[str, float] = field(default_factory=dict)
    """The largest difference in each quantity."""
    problems: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not self.problems


def steps_of(agent: Agent, trace: Mapping[str, Array]) -> Iterator[Expected]:
    """The rows of a recording, or of a trace in the same layout."""
    observation, action = leaves(agent.observation_space, "observation"), leaves(agent.action_space, "action")
    if absent := [key for key in [*observation, *action, "reward", "episode_start"] if key not in trace]:
        raise UsageError(
            f"The recording lacks {listing(absent)}, so it is not of an agent with these spaces."
        )
    outputs, state = (
        {key.removeprefix(prefix): trace[key] for key in trace if key.startswith(prefix)}
        for prefix in ("output/", "state/")
    )
    for row, start in enumerate(trace["episode_start"]):
        yield Expected(
            bool(start),
            join(agent.observation_space, [trace[key][row] for key in observation]),
            float(trace["reward"][row]),
            join(agent.action_space, [trace[key][row] for key in action]),
            {name: values[row] for name, values in outputs.items()},
            {name: values[row] for name, values in state.items()},
        )


def replay(agent: Agent, expected: Iterable[Expected], *, follow: bool = False) -> Agreement:
    """Compare until the first difference. With `follow`, the agent is told each expected action as played."""
    actor, found, played = Actor(agent), Agreement(), None
    for theirs in expected:
        if theirs.start:
            actor.reset()
            played = played if agent.state_spec.carries_over else None
        ours = actor.step(theirs.observation, theirs.reward, previous_action=played)
        played = theirs.action if follow else None
        for quantity, got, wanted in _pairs(agent, ours, theirs, follow):
            if got is None:
                found.problems.append(f"At step {found.steps}, the agent has no {quantity}.")
                return found
            got, wanted = np.asarray(got, np.float64).ravel(), np.asarray(wanted, np.float64).ravel()
            if got.size == wanted.size:
                gap = float(np.abs(got - wanted).max(initial=0))
                found.largest[quantity] = max(gap, found.largest.get(quantity, 0))
            if got.size != wanted.size or not np.allclose(got, wanted, TOLERANCE, TOLERANCE):
                found.problems.append(
                    f"They part at step {found.steps}, in {quantity}: {_both(got, wanted)}."
                )
                return found
        found.steps += 1
    return found


def _pairs(
    agent: Agent, ours: Step, theirs: Expected, follow: bool
) -> Iterator[tuple[str, Array | None, Array]]:
    for name, wanted in theirs.outputs.items():
        yield f"output {name}", ours.outputs.get(name), wanted
    chosen = {each.name for each in agent.state_spec if follow and each.action is not None}
    for name, wanted in theirs.state.items():
        if name not in chosen:
            yield (
                f"state {name}",
                ours.state[name] if name in ours.state else _nearest(ours.state, wanted),
                wanted,
            )
    if not follow:
        space = agent.action_space
        yield from zip(
            leaves(space, "action"), split(space, ours.action), split(space, theirs.action), strict=True
        )


def _nearest(state: Mapping[str, Array], wanted: Array) -> Array | None:
    """Frameworks number their state, so any field, or any row of a memory, may be the one."""
    fields = [values for values in state.values() if values.size and values.size % wanted.size == 0]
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
