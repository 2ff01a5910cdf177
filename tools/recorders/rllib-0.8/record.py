"""Record cases of Ray 0.8.4's hand-built graphs: python record.py OUT_DIR"""

import json
import os
import shutil
import sys

import gym
import numpy as np
import ray
import ray.services
from gym.spaces import Box, Discrete
from ray.rllib.agents.registry import get_agent_class
from ray.tune.logger import JsonLogger, UnifiedLogger
from ray.tune.registry import register_env


def refuse(*args, **kwargs):
    raise RuntimeError("the recorder never starts a Ray cluster")


ray.init, ray.get_gpu_ids = refuse, list
ray.put = ray.get = lambda value, **kwargs: value
ray.services.get_node_ip_address = lambda *args, **kwargs: "127.0.0.1"

LSTM = dict(use_lstm=True, lstm_cell_size=6, lstm_use_prev_action_reward=True)
CASES = {
    "rllib0.8-a2c-vision-lstm": (
        "A2C",
        Box(0, 1, (9, 8, 2), np.float32),
        Discrete(3),
        dict(model=dict(LSTM, conv_filters=[[3, [3, 3], 2], [6, [5, 4], 1]])),
        "The first LSTM model, on pictures. It reads the previous action as one number.",
    ),
    "rllib0.8-td3": (
        "TD3",
        Box(-1, 1, (4,), np.float32),
        Box(np.float32([-2, -1]), np.float32([3, 1])),
        dict(actor_hiddens=[6, 5], critic_hiddens=[4]),
        "TD3 before it had a Keras model, with its optimisers' variables among the weights.",
    ),
}


def describe(space):
    if isinstance(space, Discrete):
        return dict(type="Discrete", n=space.n)
    return dict(
        type="Box", shape=space.shape, dtype="float32", low=space.low.tolist(), high=space.high.tolist()
    )


def trace(policy, observations):
    rng, rows, state = np.random.RandomState(1), [], policy.get_initial_state()
    action, reward = np.zeros_like(policy.action_space.sample()), 0.0
    for step in range(30):
        observation = rng.uniform(observations.low, observations.high).astype(np.float32)
        action, state, extra = policy.compute_single_action(observation, state, action, reward, explore=False)
        row = dict(observation=observation, reward=reward, episode_start=step == 0, action=action)
        row.update({"state/%d" % index: part for index, part in enumerate(state)})
        if "vf_preds" in extra:
            row["output/value"] = extra["vf_preds"]
        rows.append(row)
        reward = rng.randn()
    return {key: np.array([row[key] for row in rows]) for key in rows[0]}


def record(folder, algo, observations, actions, config, about):
    class Toy(gym.Env):
        observation_space, action_space = observations, actions

    register_env("toy", lambda _: Toy())
    run = os.path.join(folder, "run")
    shutil.rmtree(folder, ignore_errors=True)
    os.makedirs(run)
    trainer = get_agent_class(algo)(
        config=dict(config, env="toy", num_workers=0, seed=1),
        logger_creator=lambda stored: UnifiedLogger(stored, run, loggers=[JsonLogger]),
    )
    policy, rng = trainer.get_policy(), np.random.RandomState(0)
    policy.set_weights({name: w + 0.5 * rng.randn(*np.shape(w)) for name, w in policy.get_weights().items()})
    case = dict(
        backend="rllib",
        versions={"ray": ray.__version__, "gym": gym.__version__},
        about=about,
        checkpoint=os.path.relpath(trainer.save(), folder),
        env=None,
        observation_space=describe(observations),
        action_space=describe(actions),
        needs=["observation_space", "action_space"],
        options={},
        needs_code=False,
        oracle="Policy.compute_single_action(explore=False) of the trainer that saved the checkpoint.",
    )
    np.savez_compressed(os.path.join(folder, "trace.npz"), **trace(policy, observations))
    with open(os.path.join(folder, "case.json"), "w") as file:
        json.dump(case, file, separators=(",", ":"))
    os.remove(os.path.join(run, "result.json"))


if __name__ == "__main__":
    for name, case in CASES.items():
        record(os.path.join(sys.argv[1], name), *case)
