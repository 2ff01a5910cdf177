"""anypolicy, and the bare environment."""

import json
from typing import Any

import numpy as np
from timing import main, per_call, per_step

import anypolicy


def load(path: str, options: str) -> Any:
    return anypolicy.load(path, **json.loads(options))


def start(path: str, options: str) -> None:
    agent = load(path, options)
    anypolicy.Actor(agent).act(np.zeros(agent.observation_space.shape, agent.observation_space.dtype))


def act(path: str, options: str) -> float:
    agent = load(path, options)
    actor, observation = (
        anypolicy.Actor(agent),
        anypolicy.make_env(agent, json.loads(options).get("env")).reset()[0],
    )
    return per_call(lambda: actor.act(observation, 1.0))


def evaluate(path: str, options: str, settings: str) -> float:
    agent, given = load(path, options), json.loads(settings)
    rounds = given.pop("rounds", 3)
    return per_step(lambda: int(anypolicy.evaluate(agent, **given).lengths.sum()), rounds)


def environment(path: str, options: str) -> float:
    """Stepping `gymnasium.make("CartPole-v1")` through the agent's actions, known beforehand."""
    import gymnasium

    env, actor, actions = gymnasium.make("CartPole-v1"), anypolicy.Actor(load(path, options)), []
    observation, done = env.reset(seed=0)[0], False
    while not done:
        actions.append(np.int64(actor.act(observation, 1.0)))
        observation, _, terminated, truncated, _ = env.step(actions[-1])
        done = terminated or truncated

    def play() -> int:
        for _ in range(500):
            env.reset(seed=0)
            for action in actions:
                env.step(action)
        return 500 * len(actions)

    return per_step(play)


def emulator(path: str, options: str) -> float:
    """Bare `Pong-v0`, reset with a seed for each game as an evaluation must."""
    import ale_py  # noqa: F401
    import gymnasium

    env = gymnasium.make("Pong-v0")

    def play() -> int:
        steps = 0
        for seed in range(8):
            env.reset(seed=seed)
            while not env.step(0)[2]:
                steps += 1
        return steps

    return per_step(play)


main({"emulator": emulator, "start": start, "act": act, "evaluate": evaluate, "environment": environment})
