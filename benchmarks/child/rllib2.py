"""RLlib 2.61. Its fastest single call is the bare module's, without connectors."""

from typing import Any

import no_cluster  # noqa: F401
import numpy as np
import torch
from timing import main, per_call, per_step

torch.set_num_threads(1)
torch.set_grad_enabled(False)


def choose(module: Any, batch: Any) -> Any:
    return module.forward_inference({"obs": torch.from_numpy(batch)})["action_dist_inputs"].numpy().argmax()


def start(path: str) -> None:
    from ray.rllib.core.rl_module.rl_module import RLModule

    module = RLModule.from_checkpoint(path + "/learner_group/learner/rl_module/default_policy")
    choose(module, np.zeros((1, 4), np.float32))


def act(path: str) -> float:
    from ray.rllib.algorithms.algorithm import Algorithm

    # The env runner's copy has no value tower, which the learner's computes as well.
    module, observation = Algorithm.from_checkpoint(path).env_runner.module, np.zeros((1, 4), np.float32)
    with torch.inference_mode():
        return per_call(lambda: choose(module, observation))


def evaluate(path: str) -> float:
    from ray.rllib.algorithms.algorithm import Algorithm
    from ray.rllib.env.single_agent_env_runner import SingleAgentEnvRunner

    algorithm, times = Algorithm.from_checkpoint(path), []
    for width in (16, 64):
        runner = SingleAgentEnvRunner(
            config=algorithm.config.copy(False).env_runners(num_envs_per_env_runner=width)
        )
        runner.set_state(algorithm.env_runner.get_state(components="rl_module"))
        times.append(
            per_step(lambda r=runner, n=width: sum(map(len, r.sample(num_episodes=n, explore=False))))
        )
    return min(times)


def make(path: str, width: str) -> None:
    """An untrained checkpoint with two layers of this width."""
    from ray.rllib.algorithms.ppo import PPOConfig

    config = PPOConfig().environment("CartPole-v1").env_runners(num_env_runners=0).learners(num_learners=0)
    config.rl_module(model_config={"fcnet_hiddens": [int(width)] * 2, "vf_share_layers": True})
    config.build_algo().save_to_path(path)


main({"start": start, "act": act, "evaluate": evaluate, "make": make})
