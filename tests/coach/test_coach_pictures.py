import json
from dataclasses import asdict

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete

import anypolicy
from anypolicy.envs.pictures import part
from anypolicy.errors import MissingFactsError
from support import case

BLOCKS = case("coach1.0-dqn-atari-blocks")
DUMP = "run/worker_0.simple_rl_graph_0.json"


class Film(gymnasium.Env):
    """Shows the raw frames that Coach saw."""

    observation_space, action_space = Box(0, 255, (210, 160, 3), np.uint8), Discrete(3)

    def __init__(self):
        self.frames = iter(BLOCKS.trace("frames.npz")["raw"])

    def reset(self, *, seed=None, options=None):
        return next(self.frames), {}

    def step(self, action):
        return next(self.frames), 0.0, False, False, {}


def shown(env):
    return [(env.reset() if start else env.step(0))[0] for start in BLOCKS.trace()["episode_start"]]


def assert_as_in_coach(pictures):
    # Equal where both machines' linear algebra rounds alike; otherwise a level apart here and there.
    error = np.abs(np.array(pictures, int) - BLOCKS.trace()["observation"])
    assert error.max() <= 1 and error.mean() < 0.05


def test_raw_frames_are_filtered_as_coach_does():
    assert_as_in_coach(shown(anypolicy.make_env(BLOCKS.load(), Film)))


def test_one_picture_of_a_dict_is_filtered_alone():
    space = Dict(camera=Film.observation_space, speed=Discrete(2))
    env = gymnasium.wrappers.TransformObservation(Film(), lambda frame: {"camera": frame, "speed": 1}, space)
    seen = shown(part(env, "camera", [asdict(step) for step in BLOCKS.load().environment.wrappers]))
    assert_as_in_coach([each["camera"] for each in seen])
    assert {each["speed"] for each in seen} == {1}


def test_atari_preprocessing_is_not_guessed_without_the_dump(tmp_path):
    copy = BLOCKS.copy(tmp_path)
    (copy.folder / DUMP).unlink()
    with pytest.raises(MissingFactsError, match="assume_defaults"):
        anypolicy.make_env(copy.load(), Film)
    assert_as_in_coach(shown(anypolicy.make_env(copy.load(env=Film, assume_defaults=True), Film)))


def test_a_real_game_is_played_with_coachs_frame_skip(tmp_path):
    pytest.importorskip("ale_py")
    copy = BLOCKS.copy(tmp_path)
    level = {"levels": {"freeway": "FreewayDeterministic-v4"}, "selected_level": "Freeway"}
    text = (copy.folder / DUMP).read_text()
    before, _, after = text.partition('"level": ')
    (copy.folder / DUMP).write_text(f'{before}"level": {json.dumps(level)},{after.partition(",")[2]}')
    env = anypolicy.make_env(copy.load())
    starts = [env.reset(seed=seed)[1]["episode_frame_number"] for seed in range(4)]
    assert len(set(starts)) > 1 and all(start in range(0, 121, 4) for start in starts)
    observation, *_, info = env.step(1)
    assert (observation.shape, info["episode_frame_number"]) == ((84, 84, 4), starts[-1] + 4)
