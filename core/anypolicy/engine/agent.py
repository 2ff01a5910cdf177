"""The agent that a lowered checkpoint becomes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from anypolicy.agent import Decision, Nested
from anypolicy.engine import runtime
from anypolicy.engine.program import Program, variant
from anypolicy.errors import UsageError
from anypolicy.observations import all_valid
from anypolicy.spaces import Array, join, leaves, split, summary
from anypolicy.stepper import Run, Stepper


class GraphAgent:
    """An `Agent` that runs a `Program`."""

    def __init__(self, program: Program) -> None:
        self.program = program
        interface = program.interface
        self.observation_space, self.action_space = interface.observation_space, interface.action_space
        self.state_spec, self.environment = interface.state_spec, interface.environment
        self.noise_size, self.why_no_sampling = interface.noise_size, interface.why_no_sampling
        self.description = interface.description
        self._sessions: dict[str, Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return GraphAgent, (self.program,)

    def __repr__(self) -> str:
        spaces = f"{summary(self.observation_space)} -> {summary(self.action_space)}"
        return f"<{self.description.backend} agent: {spaces}>"

    def described(self, **changes: Any) -> "GraphAgent":
        """The same network, with these fields of its interface changed."""
        changed = GraphAgent(replace(self.program, interface=replace(self.program.interface, **changes)))
        changed._sessions = self._sessions
        return changed

    def step(
        self, observations: Nested, rewards: Array, state: Mapping[str, Array], noise: Array | None = None
    ) -> Decision:
        stepper = Stepper(self, len(rewards), deterministic=noise is None)
        given = split(self.observation_space, observations)
        for (name, target), values in zip(stepper.observations.items(), given, strict=True):
            _copy(name, values, target)
        if not all(map(all_valid, leaves(self.observation_space).values(), stepper.observations.values())):
            raise UsageError(f"The batch holds an observation outside {summary(self.observation_space)}.")
        for name, target in stepper.state.items():
            _copy(f"state {name}", state.get(name), target)
        _copy("rewards", rewards, stepper.rewards)
        if stepper.noise is not None:
            _copy("noise", noise, stepper.noise)
        self.bind(stepper, 0, stepper.outputs)()
        return Decision(join(self.action_space, stepper.actions.values()), stepper.outputs, stepper.states[1])

    def bind(self, stepper: Stepper, side: int, outputs: dict[str, Array] | None) -> Run:
        arrays = {**stepper.observations, **stepper.actions, "reward": stepper.rewards}
        arrays |= {f"state/{name}": values for name, values in stepper.states[side].items()}
        arrays |= {f"next_state/{name}": values for name, values in stepper.states[1 - side].items()}
        if stepper.noise is not None:
            arrays["noise"] = stepper.noise
        if outputs is not None:
            for name, (shape, dtype) in self.program.interface.outputs.items():
                arrays[f"output/{name}"] = outputs.setdefault(name, np.zeros((stepper.size, *shape), dtype))
        return runtime.bind(self._session(variant(stepper.noise is not None, outputs is not None)), arrays)

    def _session(self, name: str) -> Any:
        if name not in self._sessions:
            weights = {key: self.program.weights[key] for key in self.program.needs[name]}
            self._sessions[name] = runtime.open_session(self.program.graphs[name], weights)
        return self._sessions[name]


def _copy(name: str, values: Any, target: Array) -> None:
    if np.shape(values) != target.shape:
        raise UsageError(f"The batch's {name} has shape {np.shape(values)}; it must be {target.shape}.")
    target[...] = values
    if not (np.isfinite(target) if target.dtype.kind == "f" else target == values).all():
        raise UsageError(f"The batch's {name} holds NaN, or values that do not fit {target.dtype}.")
