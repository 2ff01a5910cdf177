from contextlib import closing

import numpy as np
import pytest

import anypolicy
from anypolicy.errors import ChildError, UsageError
from anypolicy.testing import check_trace
from support import case, framework_python


def in_coach(example, code=None):
    code = code or example.folder / "preset.py"
    return closing(example.load(trust_code=True, code=code, python=framework_python("coach1.0")))


def first_steps(agent, example, count):
    actor, observation, steps = (
        anypolicy.Actor(agent, deterministic=False, seed=0),
        example.trace()["observation"][0],
        [],
    )
    for _ in range(count):
        actor.reset()
        steps.append(actor.step(observation))
    return steps


@pytest.mark.parametrize("name", ["dqn-atari-blocks", "dqn-clip-stack-vector"])
def test_coach_acts_through_its_filters(name):
    example = case(f"coach1.0-{name}")
    with in_coach(example) as agent:
        check_trace(agent, example.trace())
        assert agent.environment == example.load().environment


@pytest.mark.parametrize(
    ("name", "quantity"),
    [("c51-noisy-lstm", lambda step: step.outputs["q_values"]), ("a3c-box-to-box", lambda step: step.action)],
    ids=["noisy layers", "a learnt deviation"],
)
def test_we_sample_as_coach_does(name, quantity):
    example = case(f"coach1.0-{name}")
    with in_coach(example) as agent:
        check_trace(agent, example.trace())
        theirs = np.array([quantity(step) for step in first_steps(agent, example, 600)])
    ours = np.array([quantity(step) for step in first_steps(example.load(), example, 600)])
    assert (np.abs(ours.mean(0) - theirs.mean(0)) < 0.25 * theirs.std(0)).all()
    np.testing.assert_allclose(ours.std(0), theirs.std(0), rtol=0.2)


@pytest.mark.parametrize(
    ("layers", "message"),
    [("[Dense(12), Dense(12)]", "lacks the weight"), ("[]", "no place for|Cannot feed")],
)
def test_a_preset_of_another_network_is_an_error(tmp_path, layers, message):
    copy = case("coach1.0-dqn-clip-stack-vector").copy(tmp_path)
    preset = copy.folder / "preset.py"
    preset.write_text(preset.read_text().replace("[Dense(12)]", layers))
    with pytest.raises(ChildError, match=message):
        in_coach(copy)


def test_the_preset_is_asked_for():
    with pytest.raises(UsageError, match=r"preset.*code="):
        case("coach1.0-acer").load(trust_code=True)
