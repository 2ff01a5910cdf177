"""The real policy, stepped as `evaluate_policy` steps it."""

import pickle
import runpy
import sys
from functools import partial
from typing import Any, Dict, List, Optional, Tuple

import numpy as np
import torch
from stable_baselines3.common.save_util import load_from_zip_file

_HEADS = "action_net", "q_net.q_net", "actor.mu", "actor.log_std"


def restore(settings: Dict[str, Any]) -> "Session":
    if settings["code"]:  # classes of a training script are looked up in __main__
        defined = runpy.run_path(settings["code"])
        vars(sys.modules["__main__"]).update(
            {name: item for name, item in defined.items() if isinstance(item, type)}
        )
    torch.set_num_threads(1)
    data, parameters, _ = load_from_zip_file(settings["checkpoint"], device="cpu")
    arguments = {key: value for key, value in data["policy_kwargs"].items() if key != "device"}
    if settings["on_policy"] and data.get("use_sde"):
        arguments["use_sde"] = True
    policy = data["policy_class"](data["observation_space"], data["action_space"], lambda _: 0.0, **arguments)
    policy.load_state_dict(parameters["policy"])
    normalizer = None
    if settings["vecnormalize"]:
        with open(settings["vecnormalize"], "rb") as file:
            normalizer = pickle.load(file)
    return Session(policy, normalizer)


class Session:
    observation_space = action_space = None
    reads_reward = can_sample = False

    def __init__(self, policy: Any, normalizer: Any) -> None:
        self._policy, self._normalizer = policy, normalizer
        shape = getattr(policy, "lstm_hidden_state_shape", None)
        self.state_shapes = [(shape[0], shape[2])] * 2 if shape else []
        self._seen: Dict[str, Any] = {}
        modules = dict(policy.named_modules())
        for name in modules.keys() & _HEADS:
            modules[name].register_forward_hook(partial(self._watch, name))
        self.restart()

    def restart(self) -> None:
        self._state: Any = None

    def step(
        self, observation: Any, reward: float, first: bool, played: Any, seed: Optional[int]
    ) -> Tuple[Any, Dict[str, Any], List[Any]]:
        if self._normalizer is not None:
            observation = self._normalizer.normalize_obs(observation)
        action, self._state = self._policy.predict(
            observation, self._state, np.array([first]), deterministic=True
        )
        return action, self._outputs(), [part[:, 0] for part in self._state or ()]

    def _watch(self, name: str, module: Any, inputs: Any, output: Any) -> None:
        self._seen[name] = output[0].numpy()

    def _outputs(self) -> Dict[str, Any]:
        """`predict` returns only the action, so its distribution's inputs are taken from the last layers."""
        seen, log_std = self._seen, getattr(self._policy, "log_std", None)
        if "q_net.q_net" in seen:
            return {"q_values": seen["q_net.q_net"]}
        if "actor.log_std" in seen:
            return {"logits": np.append(seen["actor.mu"], seen["actor.log_std"].clip(-20, 2))}
        if "action_net" in seen and log_std is not None and log_std.ndim == 1:
            return {"logits": np.append(seen["action_net"], log_std.detach().numpy())}
        if "actor.mu" in seen and hasattr(self._policy.actor, "log_std"):
            return {"logits": seen["actor.mu"]}
        return {"logits": seen["action_net"]} if "action_net" in seen else {}
