import numpy as np
import pytest

from anypolicy import StateSpec, testing
from support import case
from toys import Scripted

EXAMPLE = case("rllib2.61-ppo-cartpole-small")


class TestScriptedAgent(testing.AgentContract):
    def make_agent(self):
        return Scripted()


class TestLoadedAgent(testing.AgentContract):
    trace = EXAMPLE.folder / "trace.npz"

    def make_agent(self):
        return EXAMPLE.load()


def test_check_backend_loads_and_checks():
    testing.check_backend(EXAMPLE.checkpoint, EXAMPLE.trace())
    wrong = EXAMPLE.trace()
    wrong["output/logits"][3] += 0.01
    with pytest.raises(testing.ConformanceError, match="step 3, in output logits"):
        testing.check_backend(EXAMPLE.checkpoint, wrong)


class Counts(Scripted):
    calls = 0

    def step(self, *inputs):
        self.calls += 1
        return super().step(*inputs)._replace(outputs={"value": np.full(len(inputs[1]), self.calls)})


class ChangesItsState(Scripted):
    def step(self, observations, rewards, state, noise=None):
        state["steps"] += 1
        return super().step(observations, rewards, state, noise)


class CentresItsBatch(Scripted):
    def step(self, observations, *rest):
        return super().step(observations - observations.mean(0), *rest)


class ClearsEveryRow(StateSpec):
    def reset(self, state, rows):
        super().reset(state, slice(None))


class ResetsTooMuch(Scripted):
    state_spec = ClearsEveryRow(Scripted.state_spec.fields)


class ReusesABuffer(Scripted):
    buffer = np.zeros(5)

    def step(self, *inputs):
        decision, rows = super().step(*inputs), len(inputs[1])
        self.buffer[:rows] = decision.outputs["value"]
        return decision._replace(outputs={"value": self.buffer[:rows]})


class ActsOutOfBounds(Scripted):
    def step(self, *inputs):
        decision = super().step(*inputs)
        return decision._replace(actions=decision.actions + 2)


class HidesState(Scripted):
    def step(self, *inputs):
        decision = super().step(*inputs)
        return decision._replace(state={**decision.state, "secret": decision.actions})


class StaysHome(Scripted):
    def __reduce__(self):
        raise TypeError("no")


@pytest.mark.parametrize(
    ("agent", "rule"),
    [
        (Counts, "same inputs gave another result"),
        (ChangesItsState, "changed its arguments"),
        (CentresItsBatch, "Rows are not independent"),
        (ResetsTooMuch, "touch no others"),
        (ReusesABuffer, "overwrote"),
        (ActsOutOfBounds, "outside its space"),
        (HidesState, "does not match its spec"),
        (StaysHome, "sent to a worker"),
    ],
)
def test_each_check_catches_an_agent_that_breaks_its_rule(agent, rule):
    with pytest.raises(testing.ConformanceError, match=rule):
        testing.check_agent(agent())
