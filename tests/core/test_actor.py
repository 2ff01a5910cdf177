import copy
import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, Tuple

import anypolicy
from anypolicy import Actor, AnyPolicyError
from anypolicy import graph as blocks
from anypolicy.envs.recipe import Restart
from toys import Scripted, lowered, recurrent

OBSERVATION = np.float32([0.1, -0.2, 0.03, 0.4])


def echo(space):
    def step(graph):
        return graph.output("logits", blocks.flatten(space, graph.observation, sort_keys=True)).argmax()

    return Actor(lowered(step, space, Discrete(100)))


@pytest.mark.parametrize("deterministic", [True, False])
@pytest.mark.parametrize("make", [recurrent, Scripted])
def test_own_loop_plays_the_episode_that_run_episode_does(make, deterministic):
    agent, env = make(), gymnasium.make("CartPole-v1")
    actor = Actor(agent, deterministic=deterministic, seed=7)
    (observation, _), reward, steps, done = env.reset(seed=7), None, 0, False
    while not done:
        action = actor.act(observation, reward) if steps % 3 else actor.step(observation, reward).action
        observation, reward, terminated, truncated, _ = env.step(action)
        steps, done = steps + 1, terminated or truncated
    assert anypolicy.run_episode(agent, "CartPole-v1", seed=7, deterministic=deterministic).length == steps


def test_first_reward_is_ignored_and_later_ones_are_required():
    actor = Actor(recurrent())
    first = actor.step(OBSERVATION).outputs["logits"]
    with pytest.raises(AnyPolicyError, match="reads rewards"):
        actor.act(OBSERVATION)
    with pytest.raises(AnyPolicyError, match="finite"):
        actor.act(OBSERVATION, float("nan"))
    actor.reset()
    assert np.array_equal(actor.step(OBSERVATION, 5.0, previous_action=1).outputs["logits"], first)


def test_carry_over_keeps_the_action_and_needs_the_reward_after_a_reset():
    actor = Actor(recurrent("keep"))
    actor.act(OBSERVATION)
    actor.state = {**actor.state, "previous_action": np.array(1)}
    actor.reset()
    assert actor.state["previous_action"] == 1 and not actor.state["lstm/h"].any()
    with pytest.raises(AnyPolicyError, match="reads rewards"):
        actor.act(OBSERVATION)


def test_a_saved_state_repeats_what_followed_it():
    actor = Actor(recurrent())
    for _ in range(2):
        saved = actor.state
        first = actor.step(OBSERVATION, 1.0)
        actor.act(-OBSERVATION, 2.0)
        actor.state = saved
        assert np.array_equal(actor.step(OBSERVATION, 1.0).outputs["logits"], first.outputs["logits"])
    with pytest.raises(AnyPolicyError, match="lstm/h"):
        actor.state = {"h": np.zeros(3)}


def test_a_restart_observation_resets_the_actor():
    actor = Actor(recurrent())
    fresh = actor.step(OBSERVATION).outputs["logits"]
    assert np.array_equal(actor.step(OBSERVATION.view(Restart), 3.0).outputs["logits"], fresh)


def test_a_played_action_is_translated_and_our_own_stays_unclipped():
    space = Box(0, 10, (1,), np.float32)

    def step(graph):
        graph.output("logits", graph.previous_action(rescaled=True))
        graph.remember_action(raw := graph.observation.slice(0, 1))
        return blocks.rescale_to_bounds(space, raw)

    actor, beyond = Actor(lowered(step, action_space=space)), np.float32([3, 0, 0, 0])
    assert actor.act(beyond) == [10]
    assert actor.step(beyond, previous_action=[10.0]).outputs["logits"] == [3]
    assert actor.step(beyond, previous_action=[2.5]).outputs["logits"] == [-0.5]


def test_lists_float64_and_another_key_order_give_the_same_input():
    actor = echo(Dict(b=Box(-9, 9, (2,)), a=Tuple([Discrete(2), MultiDiscrete([2, 3])])))
    for observation in (
        {"a": (1, np.array([0, 2])), "b": np.float32([0.5, 2])},
        {"b": [0.5, 2], "a": [np.int32(1), [0, 2]], "extra": None},
        {"b": np.float64([0.5, 2]), "a": (1.0, (0, 2))},
    ):
        assert actor.step(observation).outputs["logits"].tolist() == [0, 1, 1, 0, 0, 0, 1, 0.5, 2]


PICTURE = Box(0, 255, (6, 5, 4), np.uint8)


@pytest.mark.parametrize(
    ("space", "observation", "cause"),
    [
        (Box(-1, 1, (4,)), (OBSERVATION, {}), "pair from env.reset"),
        (Box(-1, 1, (4,)), OBSERVATION[None], "batch"),
        (Box(-1, 1, (4,)), OBSERVATION[:3], r"shape \(3,\).*\(4,\)"),
        (Box(-1, 1, (4,)), np.float32([0, np.nan, 0, 0]), "NaN"),
        (Box(-1, 1, (4,)), [0, 1e300, 0, 0], "infinite"),
        (Box(-1, 1, (99,)), np.full(99, np.nan, np.float32), "NaN"),
        (Box(-1, 1, (4,)), None, "numbers"),
        (Box(-1, 1, (4,)), OBSERVATION[:, None], "shape"),
        (Box(-1, 1, (4,)), np.array(1, np.float32), "shape"),
        (Box(-1, 1, (4,)), np.array(list("abcd")), "numbers"),
        (PICTURE, np.zeros((210, 160, 3), np.uint8), "raw Atari frame"),
        (PICTURE, np.zeros((4, 6, 5), np.uint8), "channels"),
        (PICTURE, np.full((6, 5, 4), 0.5), "0..255"),
        (Discrete(3), 3, "outside"),
        (Discrete(3), -1, "outside"),
        (MultiDiscrete([2, 2]), np.array([0, 2]), "outside"),
        (Dict(a=Discrete(2)), {"b": 0}, "lacks the key a"),
        (Tuple([Discrete(2), Discrete(2)]), ((0, 1), {}), "pair from env.reset"),
    ],
)
def test_mistaken_observations_are_diagnosed(space, observation, cause):
    with pytest.raises(AnyPolicyError, match=cause):
        echo(space).act(observation)


def test_a_path_is_no_agent():
    with pytest.raises(AnyPolicyError, match=r"anypolicy\.load"):
        Actor("run/checkpoint")


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda actor: pickle.loads(pickle.dumps(actor))]
)
def test_a_copied_actor_goes_on_by_itself(duplicate):
    actor = Actor(recurrent(), deterministic=False, seed=1)
    actor.act(OBSERVATION)
    twin = duplicate(actor)
    ours, theirs = ([each.act(OBSERVATION * 0, 1.0) for _ in range(30)] for each in (actor, twin))
    assert ours == theirs and len(set(ours)) == 2


@pytest.mark.parametrize("dtype", ["f4", "f8", ">f4", "i4", "f2"])
def test_any_type_and_layout_of_array_gives_the_same_input(dtype):
    strided = np.arange(8).astype(dtype)[::-2]
    assert echo(Box(-9, 9, (4,))).step(strided).outputs["logits"].tolist() == [7, 5, 3, 1]
