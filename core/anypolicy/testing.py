"""The conformance kit: checks that an agent, or a backend, keeps the `Agent` contract."""

import os
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any

import cloudpickle
import numpy as np
from gymnasium.spaces import Box

from anypolicy.agent import Agent, Decision
from anypolicy.checks.replay import replay, steps_of
from anypolicy.errors import AnyPolicyError
from anypolicy.loading.load import load
from anypolicy.spaces import Array, Space, dtype_of, join, leaves, shape_of, split

__all__ = ["CHECKS", "AgentContract", "ConformanceError", "check_agent", "check_backend", "check_trace"]

Trace = str | os.PathLike[str] | Mapping[str, Array]

_ROWS = 5


class ConformanceError(AnyPolicyError, AssertionError):
    """An agent breaks a rule of the protocol."""


def check_agent(agent: Agent, trace: Trace | None = None) -> None:
    """Run every check, greedy and sampled, and raise one error that names each rule that is broken."""
    broken = []
    traced = [] if trace is None else [partial(check_trace, trace=trace)]
    for check in [*CHECKS, *traced]:
        try:
            check(agent)
        except ConformanceError as error:
            broken.append(str(error))
    if broken:
        raise ConformanceError("\n".join(broken))


def check_backend(path: str | os.PathLike[str], trace: Trace | None = None, **options: Any) -> None:
    """`check_agent` on what `load(path, **options)` gives, twice: the second may come from the cache."""
    for _ in range(2):
        check_agent(load(path, **options), trace)


def check_trace(agent: Agent, trace: Trace) -> None:
    """A recording, or an `.npz` in its layout from the real framework, replays within 1e-4."""
    if not isinstance(trace, Mapping):
        with np.load(trace) as stored:
            trace = dict(stored)
    found = replay(agent, steps_of(agent, trace))
    _expect(found.ok, f"The trace does not replay. {' '.join(found.problems)}")


@dataclass
class Inputs:
    """The arguments of one step, with observations as a list of leaves."""

    observations: list[Array]
    rewards: Array
    state: dict[str, Array]
    noise: Array | None

    @classmethod
    def draw(
        cls, agent: Agent, seed: int, *, sampled: bool = False, rows: int = _ROWS, warm: int = 3
    ) -> "Inputs":
        """Random inputs, in the state that `warm` earlier random steps leave."""
        random, state = np.random.default_rng(seed), agent.state_spec.initial(rows)
        for remaining in range(warm, -1, -1):
            observations = [_draw(leaf, rows, random) for leaf in leaves(agent.observation_space).values()]
            noise = random.standard_normal((rows, agent.noise_size or 0), np.float32) if sampled else None
            inputs = cls(observations, random.standard_normal(rows, np.float32), state, noise)
            if remaining:
                state = deepcopy(dict(inputs.step(agent).state))
        return inputs

    def step(self, agent: Agent) -> Decision:
        return agent.step(
            join(agent.observation_space, self.observations), self.rewards, self.state, self.noise
        )

    def rows(self, chosen: list[int]) -> "Inputs":
        state = {name: values[chosen] for name, values in self.state.items()}
        noise = None if self.noise is None else self.noise[chosen]
        return Inputs([values[chosen] for values in self.observations], self.rewards[chosen], state, noise)

    def arrays(self) -> dict[str, Array]:
        observations = {f"observation {i}": values for i, values in enumerate(self.observations)}
        noise = {} if self.noise is None else {"noise": self.noise}
        return {**observations, "rewards": self.rewards, **self.state, **noise}


def _draw(leaf: Space, rows: int, random: np.random.Generator) -> Array:
    if isinstance(leaf, Box) and leaf.low.dtype.kind == "f":
        low, high = (np.clip(bound, -1e6, 1e6) for bound in (leaf.low, leaf.high))
        width = np.where(high - low < 1e4, high - low, 4)
        start = np.clip(-2, low, high - width)
        values: Array = (start + width * random.random((rows, *shape_of(leaf)))).astype(dtype_of(leaf))
        return values
    leaf = deepcopy(leaf)
    leaf.seed(int(random.integers(2**31)))
    return np.array([leaf.sample() for _ in range(rows)], dtype_of(leaf))


def results(agent: Agent, decision: Decision) -> dict[str, Array]:
    """A decision's arrays by name."""
    names = leaves(agent.action_space, "action")
    actions = dict(zip(names, split(agent.action_space, decision.actions), strict=True))
    outputs = {f"output {name}": values for name, values in decision.outputs.items()}
    return {**actions, **outputs, **{f"state {name}": values for name, values in decision.state.items()}}


def _cases(agent: Agent) -> Iterable[Inputs]:
    modes = (False,) if agent.noise_size is None else (False, True)
    return (Inputs.draw(agent, seed=int(sampled), sampled=sampled) for sampled in modes)


def _expect(condition: object, message: str) -> None:
    if not condition:
        raise ConformanceError(message)


def _expect_same(
    got: Mapping[str, Array], wanted: Mapping[str, Array], rule: str, tolerance: float = 0
) -> None:
    for name, values in wanted.items():
        same = name in got and np.shape(got[name]) == np.shape(values)
        if same and np.asarray(values).dtype.kind == "f":
            same = np.allclose(got[name], values, tolerance, tolerance)
        elif same:
            same = np.array_equal(got[name], values)
        _expect(same, f"{rule} ({name} differs).")


def check_step_is_pure(agent: Agent) -> None:
    for inputs in _cases(agent):
        before = deepcopy(inputs)
        first = deepcopy(results(agent, inputs.step(agent)))
        _expect_same(inputs.arrays(), before.arrays(), "The step is not pure: it changed its arguments")
        Inputs.draw(agent, seed=9)
        again = results(agent, before.step(agent))
        _expect_same(again, first, "The step is not pure: the same inputs gave another result")


def check_rows_are_independent(agent: Agent) -> None:
    for inputs in _cases(agent):
        whole = deepcopy(results(agent, deepcopy(inputs).step(agent)))
        for rows in [0], [_ROWS - 1], [3, 1]:
            part = results(agent, inputs.rows(rows).step(agent))
            wanted = {name: values[rows] for name, values in whole.items()}
            _expect_same(part, wanted, "Rows are not independent: one depends on the rest of its batch", 1e-5)


def check_state_matches_its_spec(agent: Agent) -> None:
    for inputs in _cases(agent):
        got = {name: (values.shape, values.dtype.name) for name, values in inputs.step(agent).state.items()}
        wanted = {field.name: ((_ROWS, *field.shape), field.dtype) for field in agent.state_spec}
        _expect(got == wanted, f"The state does not match its spec: it is {got}, not {wanted}.")


def check_reset_touches_only_its_rows(agent: Agent) -> None:
    before, fresh = Inputs.draw(agent, seed=2).state, agent.state_spec.initial(_ROWS)
    after, wanted = deepcopy(before), deepcopy(before)
    agent.state_spec.reset(after, [1, 3])
    for field in agent.state_spec:
        if field.on_reset == "clear":
            wanted[field.name][[1, 3]] = fresh[field.name][[1, 3]]
    _expect_same(after, wanted, "A reset must clear the chosen rows and touch no others")


def check_results_are_not_overwritten(agent: Agent) -> None:
    for inputs in _cases(agent):
        kept = results(agent, inputs.step(agent))
        copied = deepcopy(kept)
        Inputs.draw(agent, seed=9, sampled=inputs.noise is not None)
        _expect_same(kept, copied, "A later step overwrote an earlier one's results")


def check_actions_lie_in_their_space(agent: Agent) -> None:
    for inputs in _cases(agent):
        actions = split(agent.action_space, inputs.step(agent).actions)
        for leaf, batch in zip(leaves(agent.action_space).values(), actions, strict=True):
            inside = len(batch) == _ROWS and all(leaf.contains(np.asarray(row)) for row in batch)
            _expect(inside, f"An action lies outside its space: {leaf} does not contain all of {batch}.")


def check_workers_can_be_sent_it(agent: Agent) -> None:
    try:
        copy = cloudpickle.loads(cloudpickle.dumps(agent))
    except Exception as error:
        raise ConformanceError(f"The agent cannot be sent to a worker: {error}") from error
    ours, theirs = (results(each, Inputs.draw(each, seed=3).step(each)) for each in (agent, copy))
    _expect_same(theirs, ours, "A copy sent to a worker acts otherwise")


CHECKS: tuple[Callable[[Agent], None], ...] = (
    check_step_is_pure,
    check_rows_are_independent,
    check_state_matches_its_spec,
    check_reset_touches_only_its_rows,
    check_results_are_not_overwritten,
    check_actions_lie_in_their_space,
    check_workers_can_be_sent_it,
)


class AgentContract:
    """For pytest: name a subclass `Test...` and write `make_agent`. Each check becomes a test."""

    trace: Trace | None = None

    def make_agent(self) -> Agent:
        raise NotImplementedError("return the agent to check, usually from anypolicy.load")

    def pytest_generate_tests(self, metafunc: Any) -> None:
        checks = {check.__name__: check for check in CHECKS}
        if (trace := self.trace) is not None:
            checks["check_trace"] = partial(check_trace, trace=trace)
        if "contract_check" in metafunc.fixturenames:
            metafunc.parametrize("contract_check", list(checks.values()), ids=list(checks))

    def test_contract(self, contract_check: Callable[[Agent], None]) -> None:
        contract_check(self.make_agent())
