"""Sampled actions against each algorithm's distribution, whose inputs are the framework's recorded ones."""

import pickle

import numpy as np
import pytest
from scipy import special, stats

import anypolicy
from anypolicy.readers import unpickle
from support import case

DRAWS = 20_000
SIGNIFICANCE = 1e-3


def sample(agent, observation, steps=1):
    """Each step's decision, for many episodes that all see one observation."""
    rng, state = np.random.default_rng(0), agent.state_spec.initial(DRAWS)
    observations = np.repeat(observation[None], DRAWS, 0)
    decisions = []
    for _ in range(steps):
        noise = rng.standard_normal((DRAWS, agent.noise_size), np.float32)
        decisions.append(agent.step(observations, np.zeros(DRAWS, np.float32), state, noise))
        state = decisions[-1].state
    return decisions


def first_step(name, **options):
    trace = {key: values[0] for key, values in case(name).trace().items()}
    agent = case(name).load(**options)
    return agent, trace, sample(agent, trace["observation"])[0].actions


def assert_frequencies(actions, probabilities):
    expected = np.float64(probabilities) / np.float64(probabilities).sum() * len(actions)
    assert stats.chisquare(np.bincount(actions, minlength=len(expected)), expected).pvalue > SIGNIFICANCE


def assert_distribution(values, cdf):
    """At points between the extremes, since clipping heaps values there."""
    points = np.linspace(values.min(), values.max(), 50)[1:-1]
    found = (values[:, None] <= points).mean(0)
    assert np.abs(found - cdf(points)).max() < stats.kstwo.isf(SIGNIFICANCE, len(values))


def unit(space, actions):
    return (actions - space.low) / (space.high - space.low) * 2 - 1


@pytest.mark.parametrize(
    "name", ["rllib1.13-ppo-lstm-tf2", "rllib2.61-ppo-cartpole-small", "rllib2.61-sac-discrete"]
)
def test_a_discrete_action_follows_the_softmax(name):
    _, trace, actions = first_step(name)
    assert_frequencies(actions, special.softmax(trace["output/logits"]))


def test_impala_draws_each_part_of_a_multi_discrete_action_apart():
    name = "rllib2.9-impala-multidiscrete-lstm-tf2"
    trace, agent = case(name).trace(), case(name).load()
    observations = tuple(np.repeat(trace[f"observation/{i}"][:1], DRAWS, 0) for i in range(2))
    noise = np.random.default_rng(0).standard_normal((DRAWS, agent.noise_size), np.float32)
    actions = agent.step(
        observations, np.zeros(DRAWS, np.float32), agent.state_spec.initial(DRAWS), noise
    ).actions
    first, second = (special.softmax(part) for part in np.split(trace["output/logits"][0], [3]))
    assert_frequencies(actions[:, 0] * 2 + actions[:, 1], np.outer(first, second).ravel())


@pytest.mark.parametrize("name", ["rllib1.13-ppo-free-log-std-tf", "rllib2.7-ppo-rlmodule-in-policy"])
def test_a_box_action_is_a_scaled_gaussian(name):
    agent, trace, actions = first_step(name)
    for values, mean, log_std in zip(
        unit(agent.action_space, actions).T, *np.split(trace["output/logits"], 2), strict=True
    ):
        assert_distribution(values, stats.norm(mean, np.exp(log_std)).cdf)


@pytest.mark.parametrize("name", ["rllib1.13-sac-tf2", "rllib2.61-sac-pendulum"])
def test_sac_squashes_its_gaussian(name):
    agent, trace, actions = first_step(name)
    for values, mean, log_std in zip(
        unit(agent.action_space, actions).T, *np.split(trace["output/logits"], 2), strict=True
    ):
        normal = stats.norm(mean, np.exp(np.clip(log_std, -5, 2)))
        assert_distribution(values, lambda points, normal=normal: normal.cdf(np.arctanh(points)))


def test_dqn_explores_with_the_epsilon_that_rllib_had_reached():
    name = "rllib2.9-dqn-dueling"
    file = case(name).checkpoint / "policies/default_policy/policy_state.pkl"
    stored = unpickle(file.read_bytes(), file)["_exploration_state"]["cur_epsilon"]
    for epsilon, options in (stored, {}), (0.2, {"epsilon": 0.2}):
        _, trace, actions = first_step(name, **options)
        assert_frequencies(actions, epsilon / 4 + (1 - epsilon) * (np.arange(4) == trace["action"]))


def test_a_new_stack_dqn_follows_its_schedule():
    name = "rllib2.61-dqn-distributional"
    file = case(name).checkpoint / "env_runner/state.pkl"
    epsilon = 1 - 0.95 * unpickle(file.read_bytes(), file)["num_env_steps_sampled_lifetime"] / 10_000
    _, trace, actions = first_step(name)
    assert_frequencies(actions, epsilon / 4 + (1 - epsilon) * (np.arange(4) == trace["action"]))


def test_noisy_layers_draw_noise_only_when_sampling():
    agent, trace, _ = first_step("rllib1.13-dqn-rainbow-torch", epsilon=0.0)
    decision = sample(agent, trace["observation"])[0]
    assert decision.outputs["q_values"].std(0).min() > 0.01
    np.testing.assert_array_equal(decision.actions, decision.outputs["q_values"].argmax(1))


def explorer(name, tmp_path, **exploration):
    """The case's agent past its warm-up. Its actions are left unscaled, to show the noise as it is."""
    copy = case(name).copy(tmp_path)
    metadata = next(copy.folder.glob("run/*/*.tune_metadata"))
    config = unpickle(metadata.read_bytes(), metadata)["last_result"]["config"]
    kept = {key: config[key] for key in ("actor_hiddens", "critic_hiddens", "actor_hidden_activation")}
    kept |= {
        "normalize_actions": False,
        "exploration_config": {**config["exploration_config"], **exploration},
    }
    metadata.write_bytes(pickle.dumps({"ray_version": "1.13.0", "last_result": {"config": kept}}))
    agent, observation = copy.load(), copy.trace()["observation"][0]
    return agent, observation, anypolicy.Actor(agent).act(observation)


def test_td3_acts_at_random_during_its_warm_up(tmp_path):
    agent, observation, _ = explorer("rllib1.13-td3-torch", tmp_path)
    assert_distribution(sample(agent, observation)[0].actions[:, 0], stats.uniform(-2, 4).cdf)


def test_td3_adds_gaussian_noise(tmp_path):
    agent, observation, greedy = explorer("rllib1.13-td3-torch", tmp_path, random_timesteps=0)
    assert_distribution(sample(agent, observation)[0].actions[:, 0], stats.norm(greedy[0], 0.1).cdf)


def test_ddpg_adds_noise_that_wanders(tmp_path):
    settings = {"random_timesteps": 0, "initial_scale": 0.5, "final_scale": 0.5}
    agent, observation, greedy = explorer("rllib1.13-ddpg-tf2", tmp_path, **settings)
    first, second = (each.actions[:, 0] for each in sample(agent, observation, steps=2))
    steady = 0.5 * 0.2 / np.sqrt(1 - 0.85**2)
    for values in first, second:
        assert_distribution(values, stats.norm(greedy[0], 0.5 * 0.1 * steady * 2).cdf)
    assert np.corrcoef(first, second)[0, 1] == pytest.approx(0.85, abs=0.02)
