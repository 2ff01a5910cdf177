"""Stable-Baselines3."""

from typing import Any

import numpy as np
import torch
from stable_baselines3 import PPO
from timing import main, per_call, per_step

torch.set_num_threads(1)


def chooser(path: str) -> Any:
    model, observation = PPO.load(path, device="cpu"), np.zeros(4, np.float32)
    return lambda: model.predict(observation, deterministic=True)


def evaluate(path: str) -> float:
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.evaluation import evaluate_policy

    model = PPO.load(path, device="cpu")

    def play(width: int) -> int:
        env = make_vec_env("CartPole-v1", width)
        return int(sum(evaluate_policy(model, env, 256, return_episode_rewards=True)[1]))

    return min(per_step(lambda width=width: play(width)) for width in (64, 256))


main(
    {"start": lambda path: chooser(path)(), "act": lambda path: per_call(chooser(path)), "evaluate": evaluate}
)
