"""RLlib 1.13 and 1.1. Its fastest single call is the policy's, without filters."""

import json
import os
import shutil
import tempfile
from typing import Any

import nocluster  # noqa: F401
import numpy as np
from ray.rllib.agents.ppo import PPOTrainer
from ray.tune.logger import NoopLogger
from timing import main, per_call, per_step

ONE_THREAD = {"inter_op_parallelism_threads": 1, "intra_op_parallelism_threads": 1}


def build(config: Any) -> Any:
    config = dict(config, explore=False, num_workers=0, local_tf_session_args=ONE_THREAD)
    return PPOTrainer(config=config, logger_creator=lambda given: NoopLogger(given, tempfile.mkdtemp()))


def restore(path: str, **changes: Any) -> Any:
    with open(os.path.join(os.path.dirname(os.path.dirname(path)), "params.json")) as file:
        stored = json.load(file)
    kept = {key: stored[key] for key in ("env", "framework", "model", "observation_filter") if key in stored}
    trainer = build(dict(kept, **changes))
    trainer.restore(path)
    return trainer


def chooser(path: str) -> Any:
    policy = restore(path).get_policy()
    model, space = policy.config["model"], policy.observation_space
    observation = np.zeros(space.shape, space.dtype)
    if not model.get("use_attention"):
        return lambda: policy.compute_actions(observation[None], explore=False)
    memory = np.zeros((model["attention_memory_inference"], model["attention_dim"]), np.float32)
    actions = np.zeros(model["attention_use_n_prev_actions"], np.int64)
    rewards = np.zeros(model["attention_use_n_prev_rewards"], np.float32)
    return lambda: policy.compute_single_action(
        observation, [memory], prev_action=actions, prev_reward=rewards, explore=False
    )


def evaluate(path: str) -> float:
    times = []
    for width in (1, 8, 32) if "Pong" in path else (64,):
        worker = restore(
            path,
            num_envs_per_worker=width,
            rollout_fragment_length=100,
            train_batch_size=100 * width,
            sgd_minibatch_size=50,
        )
        times.append(per_step(lambda w=worker: w.workers.local_worker().sample().count))
    return min(times)


def make(path: str) -> None:
    """An untrained Pong agent with the stock vision network."""
    saved = build({"env": "Pong-v0", "seed": 1}).save()
    shutil.copytree(os.path.dirname(saved), os.path.dirname(path))
    with open(os.path.join(os.path.dirname(os.path.dirname(path)), "params.json"), "w") as file:
        json.dump({"env": "Pong-v0"}, file)


main(
    {
        "start": lambda path: chooser(path)(),
        "act": lambda path: per_call(chooser(path)),
        "evaluate": evaluate,
        "make": make,
    }
)
