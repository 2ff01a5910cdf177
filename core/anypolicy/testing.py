"""The conformance kit: checks that an agent, or a backend, keeps the `Agent` contract."""

import os
from collections.abc import Callable, Mapping
from copy import deepcopy
from functools import partial
from typing import Any

import cloudpickle
import numpy as np

from anypolicy.agent import Agent
from anypolicy.checks.inputs import ROWS, Inputs, each_mode, results
from anypolicy.checks.replay import replay, steps_of
from anypolicy.errors import AnyPolicyError
from anypolicy.loading.load import load
from anypolicy.spaces import Array, leaves, split

__all__ = ["CHECKS", "AgentContract", "ConformanceError", "check_agent", "check_backend", "check_trace"]

Trace = str | os.PathLike[str] | Mapping[str, Array]


class ConformanceError(AnyPolicyError, AssertionError):
    """An agent breaks a rule of the protocol."""


def check_agent(agent: Agent, trace: Trace | None = None) -> None:
    """Run every check, greedy and sampled, and raise one error that names each rule that is broken."""
    broken = []
    traced: list[Callable[[Agent], None]] = [] if trace is None else [partial(check_trace, trace=trace)]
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
    for inputs in each_mode(agent):
        before = deepcopy(inputs)
        first = deepcopy(results(agent, inputs.step(agent)))
        _expect_same(inputs.arrays(), before.arrays(), "The step is not pure: it changed its arguments")
        Inputs.draw(agent, seed=9)
        again = results(agent, before.step(agent))
        _expect_same(again, first, "The step is not pure: the same inputs gave another result")


def check_rows_are_independent(agent: Agent) -> None:
    for inputs in each_mode(agent):
        whole = deepcopy(results(agent, deepcopy(inputs).step(agent)))
        for rows in [0], [ROWS - 1], [3, 1]:
            part = results(agent, inputs.rows(rows).step(agent))
            wanted = {name: values[rows] for name, values in whole.items()}
            _expect_same(part, wanted, "Rows are not independent: one depends on the rest of its batch", 1e-5)


def check_state_matches_its_spec(agent: Agent) -> None:
    for inputs in each_mode(agent):
        got = {name: (values.shape, values.dtype.name) for name, values in inputs.step(agent).state.items()}
        wanted = {field.name: ((ROWS, *field.shape), field.dtype) for field in agent.state_spec}
        _expect(got == wanted, f"The state does not match its spec: it is {got}, not {wanted}.")


def check_reset_touches_only_its_rows(agent: Agent) -> None:
    before, fresh = Inputs.draw(agent, seed=2).state, agent.state_spec.initial(ROWS)
    after, wanted = deepcopy(before), deepcopy(before)
    agent.state_spec.reset(after, [1, 3])
    for field in agent.state_spec:
        if field.on_reset == "clear":
            wanted[field.name][[1, 3]] = fresh[field.name][[1, 3]]
    _expect_same(after, wanted, "A reset must clear the chosen rows and touch no others")


def check_results_are_not_overwritten(agent: Agent) -> None:
    for inputs in each_mode(agent):
        kept = results(agent, inputs.step(agent))
        copied = deepcopy(kept)
        Inputs.draw(agent, seed=9, sampled=inputs.noise is not None)
        _expect_same(kept, copied, "A later step overwrote an earlier one's results")


def check_actions_lie_in_their_space(agent: Agent) -> None:
    for inputs in each_mode(agent):
        actions = split(agent.action_space, inputs.step(agent).actions)
        for leaf, batch in zip(leaves(agent.action_space).values(), actions, strict=True):
            inside = len(batch) == ROWS and all(leaf.contains(np.asarray(row)) for row in batch)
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
