"""A restored agent, stepped as the learner's `inference` function steps it."""

import importlib.util
import os
import runpy
from typing import Any, Dict, List, Optional, Tuple

import numpy as np


def restore(settings: Dict[str, Any]) -> "Session":
    if importlib.util.find_spec("tf_keras"):
        os.environ["TF_USE_LEGACY_KERAS"] = "1"  # read when TensorFlow is imported
    from .seed_network import ENV_OUTPUTS, Network, plain_prefix
    from .seed_spaces import Distribution, make_space

    factory = runpy.run_path(settings["code"]).get("create_agent")
    if not callable(factory):
        raise NameError(f"{settings['code']} defines no create_agent, the factory that the learner was given")
    actions = make_space(settings["action_space"], unit=True)
    distribution = Distribution(actions, settings["postprocessor"], settings["deviation"])
    prefix, errors = plain_prefix(settings["files"], settings["scratch"]), []
    for spec in settings["observation_spaces"]:
        for env_output in ENV_OUTPUTS:
            try:
                spaces = actions, make_space(spec)
                network = Network(factory, settings["learner"], spaces, distribution, env_output)
                network.restore(prefix)
                return Session(network, distribution, settings)
            except Exception as error:
                errors.append(error)
    first = errors[0]
    if isinstance(first, ValueError):
        raise ValueError(
            f"{first}. If shapes differ, pass observation_space= and action_space=, or env="
        ) from first
    raise first


class Session:
    action_space = None
    reads_reward = True

    def __init__(self, network: Any, distribution: Any, settings: Dict[str, Any]) -> None:
        self._network, self._distribution, self._settings = network, distribution, settings
        self.observation_space = network.observation_space
        self.can_sample = settings["deviation"] is not None
        self.restart()
        self.state_shapes = [values.shape for values in self._arrays()]

    def restart(self) -> None:
        self._state, self._steps = self._network.initial_state, 0
        self._previous = np.zeros(self._network.action_spec.shape)

    def step(
        self, observation: Any, reward: float, first: bool, played: Any, seed: Optional[int]
    ) -> Tuple[Any, Dict[str, Any], List[Any]]:
        import tensorflow as tf

        if played is not None:
            self._remember(
                list(map(self._from_environment, tf.nest.flatten(played), self._settings["bounds"]))
            )
        if first and not self._settings["carry_over"]:
            self.restart()
        # An actor's very first step is not `done`; each later episode's first step is.
        done = first and self._steps > 0
        outputs, self._state = self._network.step(
            self._previous, (reward, done, observation, False, self._steps), self._state
        )
        self._steps = 1 if first else self._steps + 1
        chosen = self._choose(outputs, None if seed is None else np.random.RandomState(seed))
        self._remember(chosen)
        action = map(self._to_environment, chosen, self._settings["bounds"])
        return _nest(self._settings["action_space"], action), outputs, self._arrays()

    def _choose(self, outputs: Dict[str, Any], random: Any) -> Any:
        if "logits" in outputs:
            return self._distribution.choose(outputs["logits"], random)
        greedy = outputs.pop("action")
        explores = random is not None and random.uniform() < self._settings["epsilon"]
        return [random.randint(outputs["q_values"].size) if explores else greedy]

    def _remember(self, parts: List[Any]) -> None:
        self._previous = np.concatenate([np.ravel(part) for part in parts])

    def _to_environment(self, action: Any, bounds: Any) -> Any:
        if bounds is None:
            return action
        unit = action if self._settings["levels"] is None else self._settings["levels"][action]
        low, high = bounds
        return np.clip((low + high) / 2 + unit * (high - low) / 2, low, high)

    def _from_environment(self, action: Any, bounds: Any) -> Any:
        if bounds is None:
            return action
        low, high = bounds
        unit, levels = 2 * (action - low) / (high - low) - 1, self._settings["levels"]
        return unit if levels is None else np.abs(unit[..., None] - levels).argmin(-1)

    def _arrays(self) -> List[Any]:
        """The recurrent state. R2D2's packed frames are its one part that is not float."""
        import tensorflow as tf

        return [part.numpy()[0] for part in tf.nest.flatten(self._state) if part.dtype.is_floating]


def _nest(space: Dict[str, Any], leaves: Any) -> Any:
    return (
        tuple(_nest(part, leaves) for part in space["spaces"]) if space["kind"] == "Tuple" else next(leaves)
    )
