"""The buffers in which an actor or a runner steps a batch, again and again, without allocating."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Protocol, runtime_checkable

import numpy as np

from anypolicy.agent import Agent
from anypolicy.errors import UsageError
from anypolicy.spaces import Array, buffers, join, split

Run = Callable[[], object]


@runtime_checkable
class Bindable(Protocol):
    """An agent that can read and write a stepper's buffers directly."""

    def bind(self, stepper: "Stepper", side: int, outputs: dict[str, Array] | None) -> Run:
        """A call that steps from `stepper.states[side]` into the other state, and fills `outputs`."""


class Stepper:
    """Fill `observations`, `rewards` and `noise`; call `act` or `step`; read `actions`.

    Every array is overwritten by the next call.
    """

    def __init__(self, agent: Agent, size: int, deterministic: bool) -> None:
        self.agent, self.size = agent, size
        self.observations = buffers(agent.observation_space, size, "observation")
        self.actions = buffers(agent.action_space, size, "action")
        self.rewards = np.zeros(size, np.float32)
        self.noise = None if deterministic else np.zeros((size, _noise_size(agent)), np.float32)
        self.outputs: dict[str, Array] = {}
        # A step reads one state and writes the other, so that nothing is copied back.
        self.states = agent.state_spec.initial(size), agent.state_spec.initial(size)
        self._side = 0

    @property
    def state(self) -> dict[str, Array]:
        return self.states[self._side]

    @cached_property
    def act(self) -> Run:
        """Compute only the actions and the state."""
        return self._bind(None)

    @cached_property
    def step(self) -> Run:
        """Compute `outputs` as well."""
        return self._bind(self.outputs)

    def narrowed(self, rows: Sequence[int]) -> "Stepper":
        """A stepper that goes on with these rows alone."""
        smaller = Stepper(self.agent, len(rows), self.noise is None)
        _fill(smaller.state, {name: values[rows] for name, values in self.state.items()})
        return smaller

    def _bind(self, outputs: dict[str, Array] | None) -> Run:
        bind = self.agent.bind if isinstance(self.agent, Bindable) else _bind_pure_step
        if not self.state:
            return bind(self, 0, outputs)
        runs = bind(self, 0, outputs), bind(self, 1, outputs)

        def alternate() -> None:
            runs[self._side]()
            self._side ^= 1

        return alternate


def _bind_pure_step(stepper: Stepper, side: int, outputs: dict[str, Array] | None) -> Run:
    agent = stepper.agent
    observations = join(agent.observation_space, stepper.observations.values())

    def run() -> None:
        decision = agent.step(observations, stepper.rewards, stepper.states[side], stepper.noise)
        actions = split(agent.action_space, decision.actions)
        _fill(stepper.actions, dict(zip(stepper.actions, actions, strict=True)))
        _fill(stepper.states[1 - side], decision.state)
        if outputs is not None:
            outputs.update(decision.outputs)

    return run


def _fill(targets: Mapping[str, Array], values: Mapping[str, Array]) -> None:
    for name, target in targets.items():
        target[...] = values[name]


def _noise_size(agent: Agent) -> int:
    if agent.noise_size is None:
        reason = getattr(agent, "why_no_sampling", "")
        raise UsageError(f"This agent cannot sample; use deterministic=True. {reason}".strip())
    return agent.noise_size
