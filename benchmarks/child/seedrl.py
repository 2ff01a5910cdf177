"""A stand-in for SEED RL, which cannot be installed: the case's own model.py in a tf.function."""

import collections
import os
import runpy
from typing import Any

import numpy as np
import tensorflow as tf
from timing import main, per_call

tf.config.threading.set_inter_op_parallelism_threads(1)
tf.config.threading.set_intra_op_parallelism_threads(1)

EnvOutput = collections.namedtuple("EnvOutput", "reward done observation")


def chooser(path: str) -> Any:
    network = runpy.run_path(os.path.join(path, "..", "model.py"))["create_agent"](None, 2)
    observation, reward, done = np.zeros((1, 4), np.float32), np.ones(1, np.float32), np.zeros(1, bool)
    kept = [tf.zeros([1], tf.int32), network.initial_state(1)]
    network((kept[0], EnvOutput(reward, done, observation)), kept[1])
    tf.train.Checkpoint(agent=network).restore(tf.train.latest_checkpoint(path)).expect_partial()

    @tf.function
    def step(action: Any, reward: Any, done: Any, observation: Any, state: Any) -> Any:
        output, state = network((action, EnvOutput(reward, done, observation)), state)
        return [output.action, state]

    tensors = [tf.constant(each) for each in (reward, done, observation)]
    traced = step.get_concrete_function(kept[0], *tensors, kept[1])

    def choose() -> Any:
        """The quickest way in: a traced function, given tensors that already exist."""
        kept[:] = traced(kept[0], *tensors, kept[1])
        return kept[0].numpy()

    return choose


main({"start": lambda path: chooser(path)(), "act": lambda path: per_call(chooser(path))})
