"""Sampling, pictures, the Zoo's settings and the native route."""

import shutil

import numpy as np
import pytest
from gymnasium.spaces import Box
from scipy.stats import ks_2samp

import anypolicy
from anypolicy.envs.making import EnvSource
from anypolicy.envs.recipe import Restart
from anypolicy.envs.wrapping import preprocess
from anypolicy.errors import MissingFactsError, UnsupportedError
from anypolicy.testing import check_trace
from support import case, cases, framework_python

SAMPLED = [each for each in cases("sb3-*") if (each.folder / "samples.npz").exists()]
CUSTOM = case("sb3-2.9-ppo-custom-extractor")


def write_zoo_files(folder, env, **config):
    folder.mkdir(exist_ok=True)
    for name, settings in ("args.yml", {"env": env, "env_kwargs": "null"}), ("config.yml", config):
        pairs = "".join(f"  - - {key}\n    - {value}\n" for key, value in settings.items())
        (folder / name).write_text(f"!!python/object/apply:collections.OrderedDict\n-{pairs[1:]}")


@pytest.mark.parametrize("found", SAMPLED, ids=str)
def test_samples_are_distributed_as_those_of_predict(found):
    actor, ours = anypolicy.Actor(found.load(), deterministic=False, seed=0), []
    observation, theirs = found.trace()["observation"][0], found.trace("samples.npz")["action"]
    for _ in theirs:
        actor.reset()
        ours.append(actor.act(observation))
    ours, theirs = (np.round(np.float64(actions), 3) for actions in (ours, theirs))
    assert np.min(ks_2samp(ours, theirs, method="asymp").pvalue) > 1e-3


def test_gsde_keeps_its_noise_for_an_episode():
    found = case("sb3-2.9-tqc-sde-expln")
    actor, observation = (
        anypolicy.Actor(found.load(), deterministic=False, seed=0),
        found.trace()["observation"][0],
    )
    first, second = actor.act(observation), actor.act(observation)
    actor.reset()
    np.testing.assert_array_equal(first, second)
    assert not np.array_equal(first, actor.act(observation))


def test_a_picture_is_taken_on_the_axes_that_the_caller_says():
    found = case("sb3-2.9-dqn-raw-channels-first")
    trace = found.trace()
    trace["observation"] = trace["observation"].transpose(0, 2, 3, 1)
    check_trace(found.load(observation_space=Box(0, 255, (4, 5, 3), np.uint8)), trace)


def test_the_zoos_files_give_the_frame_stack(tmp_path):
    found = case("sb3-2.9-ppo-stack-after-vecnormalize").copy(tmp_path)
    write_zoo_files(found.checkpoint.with_suffix(""), "Toy-v0", frame_stack=3, normalize="true")
    check_trace(anypolicy.load(found.checkpoint), found.trace())
    best = found.checkpoint.rename(found.checkpoint.with_name("best_model.zip"))
    check_trace(anypolicy.load(best), found.trace())


def test_the_zoos_files_give_the_environment_unless_it_was_wrapped(tmp_path):
    shutil.copy(case("sb3-2.9-ppo-cartpole").checkpoint, tmp_path / "CartPole-v1.zip")
    write_zoo_files(tmp_path / "CartPole-v1", "CartPole-v1", policy="MlpPolicy")
    assert anypolicy.run_episode(anypolicy.load(tmp_path), seed=0).total_reward == 500
    write_zoo_files(tmp_path / "CartPole-v1", "CartPole-v1", env_wrapper="my.Wrapper")
    agent = anypolicy.load(tmp_path)
    assert agent.environment.id is None
    assert "env_wrapper" in agent.description.notes[0]


def test_the_zoos_files_show_that_an_off_policy_model_was_normalised(tmp_path):
    shutil.copy(case("sb3-2.9-td3-vecnormalize").checkpoint, tmp_path / "Toy-v0.zip")
    write_zoo_files(tmp_path / "Toy-v0", "Toy-v0", normalize="\"{'norm_reward': False}\"")
    with pytest.raises(MissingFactsError, match=r"config\.yml shows"):
        anypolicy.load(tmp_path)


def test_an_extractor_of_the_users_own_is_refused_by_name():
    with pytest.raises(UnsupportedError, match=r"model\.Sines.*trust_code"):
        CUSTOM.load()


@pytest.mark.parametrize("found", [CUSTOM, case("sb3-2.9-recurrentppo-vecnormalize")], ids=str)
def test_the_native_route_acts_as_the_framework_did(found):
    agent = found.load(trust_code=True, code=CUSTOM.folder / "model.py", python=framework_python("sb3"))
    check_trace(agent, found.trace())


def test_the_atari_wrapper_restarts_the_agent_at_each_lost_life_but_not_the_game():
    pytest.importorskip("ale_py")
    recipe = case("sb3-2.9-dqn-raw-channels-first").load(atari_wrapper=True).environment
    bare = EnvSource.resolve(recipe, "BreakoutNoFrameskip-v4").make_bare()
    env, restarts, over = preprocess(bare, recipe, Box(0, 255, (84, 84, 1), np.uint8)), 0, False
    assert env.reset(seed=0)[0].shape == (84, 84, 1)
    while not over:
        observation, _, over, _, _ = env.step(0)
        restarts += isinstance(observation, Restart)
    assert restarts == 4
