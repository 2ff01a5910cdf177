"""Small agents and environments that need no checkpoint."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete

from anypolicy import graph as blocks
from anypolicy.engine.agent import GraphAgent
from anypolicy.graph.lowering import lower
from anypolicy.plugin import Blueprint, Decision, EnvRecipe, StateField, StateSpec

CARTPOLE = gymnasium.make("CartPole-v1")
VECTOR = Box(-np.inf, np.inf, (4,), np.float32)


def lowered(function, observation_space=VECTOR, action_space=CARTPOLE.action_space, taps=(), **recipe):
    return GraphAgent(lower(Blueprint(observation_space, action_space, function, EnvRecipe(**recipe)), taps))


def weights(seed, *shape):
    return np.random.default_rng(seed).normal(0, 0.5, shape).astype(np.float32)


def recurrent(on_reset="clear", **settings):
    """For CartPole: an LSTM that reads its previous action and the reward, and balances for a while."""

    def step(graph):
        previous = blocks.one_hot(graph.previous_action(on_reset=on_reset), 2)
        inputs = blocks.concat([graph.observation, previous, graph.reward(on_reset)])
        hidden = blocks.lstm(inputs, "lstm", weights(0, 7, 32), weights(1, 8, 32), weights(2, 32))
        lean = blocks.dense(graph.observation, np.float32([[0, 0], [0, 0], [0, 9], [0, 1]]))
        action = blocks.categorical(graph.output("logits", lean + blocks.dense(hidden, weights(3, 8, 2))))
        graph.output("value", blocks.dense(hidden, weights(4, 8, 1)))
        graph.remember_action(action)
        return action

    return lowered(step, **settings)


class Scripted:
    """For CartPole, in plain numpy: pushes towards the lean, and counts its steps."""

    observation_space, action_space = VECTOR, Discrete(2)
    state_spec = StateSpec((StateField("steps", (1,)),))
    environment, noise_size = EnvRecipe("CartPole-v1"), 1

    def step(self, observations, rewards, state, noise=None):
        lean = observations[:, 2:3] if noise is None else observations[:, 2:3] + 0.05 * noise
        return Decision(
            (lean[:, 0] > 0).astype(np.int64), {"value": lean[:, 0] * 1}, {"steps": state["steps"] + 1}
        )


class Countdown(gymnasium.Env):
    """Lasts as long as its seed decides and pays 1 a step. `hook(env)` runs at each step."""

    observation_space, action_space = VECTOR, Discrete(2)

    def __init__(self, longest=20, hook=None):
        self.longest, self.hook, self.closed = longest, hook, False

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seed_given, self.left = seed, int(self.np_random.integers(1, self.longest + 1))
        return np.zeros(4, np.float32), {}

    def step(self, action):
        self.left -= 1
        self.observation, self.reward = np.zeros(4, np.float32), 1.0
        if self.hook:
            self.hook(self)
        return self.observation, self.reward, self.left == 0, False, {}

    def close(self):
        self.closed = True
