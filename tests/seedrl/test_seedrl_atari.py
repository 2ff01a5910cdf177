"""SEED's Atari preprocessing, against frames from its own class."""

from dataclasses import replace

import numpy as np
import pytest

import anypolicy
from anypolicy.envs.making import EnvSource
from anypolicy.envs.wrapping import preprocess
from anypolicy.errors import MissingFactsError
from anypolicy.plugin import Wrapper
from support import case

pytest.importorskip("ale_py")

GAME = "MsPacmanNoFrameskip-v4"
PACMAN = case("seedrl-r2d2-custom-mspacman")


@pytest.mark.parametrize("obs_type", ["grayscale", "rgb"])
def test_a_game_gives_seeds_frames_and_rewards(obs_type):
    agent, frames = PACMAN.load(action_repeat=4), PACMAN.trace("frames.npz")
    start, *rest = agent.environment.wrappers
    assert start == Wrapper("noop_start", {"low": 1, "high": 30})
    fixed = Wrapper("noop_start", dict.fromkeys(["low", "high"], int(frames["noops"])))
    recipe = replace(agent.environment, wrappers=(fixed, *rest))
    bare = EnvSource.resolve(recipe, GAME, {"obs_type": obs_type}).make_bare()
    env = preprocess(bare, recipe, agent.observation_space)

    steps = [(env.reset(seed=0)[0], 0), *(env.step(action)[:2] for action in frames["actions"])]
    observations, rewards = map(np.array, zip(*steps, strict=True))
    np.testing.assert_array_equal(observations[frames["step"]], frames["observation"])
    np.testing.assert_array_equal(rewards, frames["reward"])


@pytest.mark.parametrize("repeat", [1, 4])
def test_any_id_of_the_game_gets_all_actions_and_our_repeat_alone(repeat):
    agent = PACMAN.load(env="ALE/MsPacman-v5", action_repeat=repeat, max_random_noops=0)
    env = anypolicy.make_env(agent, "ALE/MsPacman-v5")
    env.reset(seed=0)
    assert env.action_space.n == 18
    assert env.step(0)[4]["episode_frame_number"] == repeat


def test_the_repeat_is_asked_for_only_when_a_bare_game_is_made():
    agent = PACMAN.load()
    with pytest.raises(MissingFactsError, match="action_repeat"):
        anypolicy.make_env(agent, GAME)
    own = anypolicy.make_env(PACMAN.load(action_repeat=4), GAME).env  # as a user's own wrappers would be
    assert anypolicy.make_env(agent, own) is own
