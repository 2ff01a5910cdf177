"""Carry-over and sampling."""

import numpy as np
import pytest
from scipy.stats import ks_2samp

import anypolicy
from anypolicy.errors import UsageError
from anypolicy.testing import ConformanceError, check_trace
from support import case, cases

R2D2 = case("seedrl-r2d2-custom-tanh-older")
SAMPLED = [each for each in cases("seedrl-*") if (each.folder / "samples.npz").exists()]


def sample(agent, observation, count=2000):
    actor, actions = anypolicy.Actor(agent, deterministic=False, seed=0), []
    for _ in range(count):
        actor.reset()
        actions.append(actor.act(observation))
    return np.array(actions)


def test_only_carry_over_gives_the_learners_episodes():
    learners = R2D2.trace("trace-carry.npz")
    check_trace(R2D2.load(carry_over=True), learners)
    with pytest.raises(ConformanceError):
        check_trace(R2D2.load(), learners)


def test_with_carry_over_the_reward_is_needed_after_a_reset():
    actor, observation = anypolicy.Actor(R2D2.load(carry_over=True)), R2D2.trace()["observation"][0]
    actor.act(observation)
    actor.reset()
    with pytest.raises(UsageError, match="reward"):
        actor.act(observation)


@pytest.mark.parametrize(
    ("name", "affected"),
    [
        ("r2d2-custom-cartpole", True),
        ("vtrace-impala-narrow", True),
        ("sac-lstm-goal", True),
        ("vtrace-cartpole-lstm", False),
        ("ppo-shared-lstm-layernorm", False),
    ],
)
def test_the_user_is_told_if_carry_over_matters(name, affected):
    found = case(f"seedrl-{name}")
    assert any("carry_over=True" in note for note in found.load().description.notes) == affected
    assert found.load(carry_over=True).state_spec.carries_over == affected


@pytest.mark.parametrize("found", SAMPLED, ids=str)
def test_samples_are_distributed_as_seeds_own(found):
    trace, theirs = found.trace(), found.trace("samples.npz")["action"]
    parts = {key.partition("/")[2]: rows[0] for key, rows in trace.items() if key.startswith("observation")}
    ours = sample(found.load(), parts.get("", parts))
    ours, theirs = (np.round(np.float64(actions), 3) for actions in (ours, theirs))
    assert np.min(ks_2samp(ours, theirs, method="asymp").pvalue) > 1e-3


def test_a_sampling_r2d2_agent_is_epsilon_greedy():
    trace = R2D2.trace()
    ours = sample(R2D2.load(eval_epsilon=0.5), trace["observation"][0])
    expected = 0.5 / 5 + 0.5 * (np.arange(5) == trace["action"][0])
    np.testing.assert_allclose(np.bincount(ours) / len(ours), expected, atol=0.04)
