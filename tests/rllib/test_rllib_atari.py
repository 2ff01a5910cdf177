"""An agent's Atari wrappers against frames that passed through RLlib's `wrap_deepmind`."""

from dataclasses import replace
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Box, Discrete

import anypolicy
from anypolicy.envs.recipe import Restart, Wrapper
from anypolicy.envs.wrapping import preprocess
from support import case

FRAMES = Path(__file__).parent / "frames"
STACK = Box(0, 255, (84, 84, 4), np.uint8)


class Recording(gymnasium.Env):
    """Plays back a recorded game, and insists on the recorded actions."""

    observation_space, action_space = Box(0, 255, (210, 160, 3), np.uint8), Discrete(6)

    def __init__(self, stored):
        self.stored, self.row, self.ale = stored, -1, self
        self.spec = EnvSpec(str(stored["env"]))

    def lives(self):
        return self.stored["raw/lives"][self.row]

    def get_action_meanings(self):
        return ["NOOP", "FIRE"]

    def reset(self, *, seed=None, options=None):
        return self.step(-1)[0], {}

    def step(self, action):
        self.row += 1
        assert action == self.stored["raw/action"][self.row]
        frame, reward, done = (self.stored[f"raw/{key}"][self.row] for key in ("frame", "reward", "done"))
        return frame, reward, bool(done), False, {}


@pytest.mark.parametrize("file", ["frames.npz", "frames-breakout.npz"])
def test_frames_are_rllibs_to_the_pixel(file):
    stored = dict(np.load(FRAMES / file))
    recipe = case("rllib1.1-ppo-mspacman-lstm-tf").load().environment
    idle = int(np.argmax(stored["raw/action"] > 0)) - 1
    assert recipe.wrappers[0] == Wrapper("noop_start", {"low": 1, "high": 30})
    recorded = {"noop_start": {"low": idle, "high": idle}, "resize": {"height": 84, "width": 84}}
    wrappers = [
        Wrapper(each.name, {**each.settings, **recorded.get(each.name, {})}) for each in recipe.wrappers
    ]
    game = Recording(stored)
    env = preprocess(game, replace(recipe, wrappers=wrappers), STACK)

    np.testing.assert_array_equal(env.reset()[0], stored["observation"][0])
    for row in np.flatnonzero(stored["action"] >= 0):
        observation, reward, terminated, _, _ = env.step(stored["action"][row])
        # Where RLlib ends an episode at a lost life and resets, our one episode goes on from that reset.
        lost_life = bool(stored["done"][row])
        np.testing.assert_array_equal(observation, stored["observation"][row + lost_life])
        assert (reward, game.row + 1) == (stored["reward"][row], stored["raw_count"][row + lost_life])
        assert isinstance(observation, Restart) == lost_life and not terminated


@pytest.mark.parametrize("name", ["rllib1.1-ppo-mspacman-lstm-tf", "rllib2.9-ppo-mspacman"])
def test_an_episode_is_a_whole_game_of_four_frames_a_step(name):
    agent = case(name).load()
    env = anypolicy.make_env(agent)
    episode = anypolicy.run_episode(agent, env, seed=0)
    ale = env.unwrapped.ale
    assert ale.lives() == 0
    assert ale.getEpisodeFrameNumber() == pytest.approx(4 * episode.length, abs=50)
    assert ale.getFloat("repeat_action_probability") == 0
