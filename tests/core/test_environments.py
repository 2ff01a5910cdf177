import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

from anypolicy import Actor, AnyPolicyError, evaluate, make_env, run_episode
from anypolicy.envs import registry
from anypolicy.plugin import Wrapper
from toys import Scripted, lowered

WRAPPERS = (
    Wrapper("noop_start", {"low": 1, "high": 30}),
    Wrapper("frame_skip", {"repeat": 4}),
    Wrapper("serve", {"fire": [1, 2], "on_lives": "restart"}),
    Wrapper("grey"),
    Wrapper("resize", {"height": 20, "width": 20, "method": "area"}),
    Wrapper("stack", {"frames": 4}),
)


def walker(**recipe):
    return lowered(lambda graph: graph.observation.binary("Min", 1), Discrete(16), Discrete(4), **recipe)


def breakout_player():
    def step(graph):
        steps = graph.state("steps", [], np.int64) + 1
        graph.update("steps", steps)
        return (steps / 7).binary("Mod", 4)

    pictures = Box(0, 255, (20, 20, 4), np.uint8)
    return lowered(step, pictures, Discrete(4), id="BreakoutNoFrameskip-v4", wrappers=WRAPPERS)


def test_stored_settings_apply_and_are_told_unless_overridden(caplog):
    agent = walker(id="FrozenLake-v0", kwargs={"is_slippery": False, "render_mode": "human"})
    for env in (None, "FrozenLake-v1"):
        made = make_env(agent, env)
        assert made.spec.kwargs["is_slippery"] is False and made.render_mode is None
    assert "retired" in caplog.text and "'is_slippery': False" in caplog.text
    assert make_env(agent, is_slippery=True).spec.kwargs["is_slippery"] is True


def test_a_stored_setting_that_is_not_data_must_be_given_again():
    agent = walker(id="FrozenLake-v1", unreadable_kwargs=("map_name",))
    with pytest.raises(AnyPolicyError, match="map_name"):
        make_env(agent)
    assert make_env(agent, map_name="4x4").observation_space.n == 16


def test_a_stored_id_is_never_imported_but_the_callers_is(tmp_path, monkeypatch):
    (tmp_path / "my_lakes.py").write_text(
        "import gymnasium\nmake = lambda **k: gymnasium.make('FrozenLake-v1', **k)"
    )
    monkeypatch.syspath_prepend(tmp_path)
    for stored in ("my_lakes:make", "my_lakes:Lake-v0", "GymV21Environment-v0"):
        with pytest.raises(AnyPolicyError, match="not registered"):
            make_env(walker(id=stored, kwargs={"env_id": "my_lakes:Lake-v0"}))
    assert "my_lakes" not in sys.modules
    assert make_env(walker(), "my_lakes:make", is_slippery=False).spec.kwargs["is_slippery"] is False


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        ("Acrobot-v1", r"observation space of Acrobot-v1 is Box\(.*\(6,\)"),
        ("Cartpole-v1", "Did you mean 'CartPole-v1'"),
        (3, "int"),
    ],
)
def test_a_wrong_environment_is_named(env, cause):
    with pytest.raises(AnyPolicyError, match=cause):
        make_env(Scripted(), env)


def test_other_action_bounds_are_refused():
    agent = lowered(lambda graph: graph.observation.slice(0, 1), Box(-9, 9, (3,)), Box(-1, 1, (1,)))
    with pytest.raises(AnyPolicyError, match=r"Box\(-2, 2"):
        make_env(agent, "Pendulum-v1")


def test_retired_atari_ids_keep_their_meaning():
    assert registry.find("PongDeterministic-v4").kwargs["frameskip"] == 4
    assert registry.find("Pong-ram-v0").kwargs["obs_type"] == "ram"


def test_preprocessing_is_never_applied_twice():
    agent = breakout_player()
    env = make_env(agent)
    assert make_env(agent, env) is env
    own = gymnasium.wrappers.TransformObservation(
        gymnasium.make("BreakoutNoFrameskip-v4"),
        lambda frame: frame[:20, :20, [0] * 4],
        agent.observation_space,
    )
    assert make_env(agent, own) is own


def test_a_lost_life_restarts_the_agent_but_not_the_episode():
    agent = breakout_player()
    env, actor, restarts, score, length = make_env(agent), Actor(agent), 0, 0, 0
    (observation, _), done = env.reset(seed=1), False
    while not done:
        step = actor.step(observation)
        restarts += step.state["steps"] == 1
        observation, reward, done, _, _ = env.step(step.action)
        score, length = score + reward, length + 1
    assert restarts == 5 and env.unwrapped.ale.game_over()
    assert run_episode(agent, seed=1)[2:4] == (score, length)


@pytest.mark.parametrize("interface", ["0.21", "0.26"])
def test_an_old_gym_environment_plays_as_the_new_one_does(interface):
    import gym

    class Old(gym.Env):
        observation_space, action_space = gym.spaces.Box(-9, 9, (4,)), gym.spaces.Discrete(2)

        def __init__(self):
            self.inner = gymnasium.make("CartPole-v1")

    class V21(Old):
        def seed(self, seed=None):
            self.seed_given = seed

        def reset(self):
            return self.inner.reset(seed=self.seed_given)[0]

        def step(self, action):
            observation, reward, terminated, truncated, info = self.inner.step(action)
            return observation, reward, terminated or truncated, info

    class V26(Old):
        def reset(self, *, seed=None, options=None):
            return self.inner.reset(seed=seed)

        def step(self, action):
            return self.inner.step(action)

    old = evaluate(Scripted(), V21 if interface == "0.21" else V26, episodes=5)
    assert old.episodes == evaluate(Scripted(), episodes=5).episodes


def test_stored_settings_reach_a_factory_that_takes_a_config(caplog):
    agent = walker(id="my_lake", kwargs={"is_slippery": False})
    made = make_env(agent, lambda env_config: gymnasium.make("FrozenLake-v1", **env_config), map_name="4x4")
    assert made.spec.kwargs == {"is_slippery": False, "map_name": "4x4"}
    make_env(agent, lambda: gymnasium.make("FrozenLake-v1"))
    assert "We do not apply them" in caplog.text


def test_stored_settings_reach_an_id_that_the_callers_module_registers(tmp_path, monkeypatch):
    entry_point = gymnasium.spec("FrozenLake-v1").entry_point
    (tmp_path / "ponds.py").write_text(f"import gymnasium\ngymnasium.register('Pond-v0', {entry_point!r})")
    monkeypatch.syspath_prepend(tmp_path)
    agent = walker(id="ponds:Pond-v0", kwargs={"is_slippery": False})
    assert make_env(agent, "ponds:Pond-v0").spec.kwargs["is_slippery"] is False
