import numpy as np
import pytest

import anypolicy
from anypolicy.errors import AnyPolicyError
from support import case

ROWS = 4000


def sample(example, steps=1, **options):
    """Many rows' decisions on the trace's first observation."""
    agent, random = example.load(**options), np.random.default_rng(0)
    observations = np.repeat(example.trace()["observation"][:1], ROWS, 0).astype(
        agent.observation_space.dtype
    )
    state = agent.state_spec.initial(ROWS)
    for _ in range(steps):
        noise = random.standard_normal((ROWS, agent.noise_size), np.float32)
        decision = agent.step(observations, np.zeros(ROWS, np.float32), state, noise)
        state = decision.state
    return decision


@pytest.mark.parametrize(("options", "epsilon"), [({}, 0.05), ({"epsilon": 0.5}, 0.5)])
def test_value_agents_keep_their_evaluation_epsilon(options, epsilon):
    example = case("coach1.0-dqn-cartpole")
    others = sample(example, **options).actions != example.trace()["action"][0]
    assert others.mean() == pytest.approx(epsilon / 2, rel=0.25)


def test_policies_sample_their_softmax():
    example = case("coach1.0-acer")
    weights = np.exp(example.trace()["output/logits"][0])
    shares = np.bincount(sample(example).actions, minlength=4) / ROWS
    np.testing.assert_allclose(shares, weights / weights.sum(), atol=0.03)


def test_noisy_layers_vary_the_q_values():
    assert sample(case("coach1.0-c51-noisy-lstm")).outputs["q_values"].std(0).min() > 0.01


def test_ornstein_uhlenbeck_noise_builds_up():
    variance = sum(0.2**2 * 0.01 * (1 - 0.15 * 0.01) ** (2 * age) for age in range(9))
    decision = sample(case("coach1.0-naf-pendulum"), steps=9)
    assert (decision.actions - decision.outputs["logits"]).std() == pytest.approx(variance**0.5, rel=0.1)


def test_a_random_action_skips_a_value_agents_lstm():
    skipped = ~sample(case("coach1.0-c51-noisy-lstm"), epsilon=0.3).state["lstm/h"].any(1)
    assert skipped.mean() == pytest.approx(0.3, abs=0.03)


def test_a_lost_epsilon_stops_sampling_alone(tmp_path):
    copy = case("coach1.0-dqn-cartpole").copy(tmp_path)
    next(copy.folder.glob("run/*.json")).unlink()
    with pytest.raises(AnyPolicyError, match="epsilon="):
        anypolicy.Actor(copy.load(), deterministic=False)
