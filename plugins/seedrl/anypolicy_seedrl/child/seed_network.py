"""Making the user's network, calling it as its learner does, and restoring its weights."""

import inspect
import os
import re
import shutil
from collections import namedtuple
from typing import Any, Callable, Dict, Tuple

import tensorflow as tf

from .seed_spaces import tensor_specs

_FIELDS = "reward", "done", "observation", "abandoned", "episode_step"
ENV_OUTPUTS = namedtuple("EnvOutput", _FIELDS), namedtuple("EnvOutput", _FIELDS[:3])
"""Today's, and that of before April 2020."""

_VALUE = "/.ATTRIBUTES/VARIABLE_VALUE"
_NOT_FOR_ACTING = re.compile(r"\.OPTIMIZER_SLOT|/entropy_cost_param/|/_[qv]_(mlp|nets?)/")


class Network:
    def __init__(
        self,
        factory: Callable[..., Any],
        learner: str,
        spaces: Tuple[Any, Any],
        distribution: Any,
        env_output: Any,
    ) -> None:
        action_space, self.observation_space = spaces
        self._learner, self._env_output = learner, env_output
        scalars = [tf.TensorSpec([], dtype) for dtype in (tf.float32, tf.bool, tf.bool, tf.int32)]
        specs = [*scalars[:2], tensor_specs(self.observation_space), *scalars[2:]]
        self._specs = env_output(*specs[: len(env_output._fields)])
        if _takes_two(factory):
            self.agent = factory(self._specs, action_space.n)
        else:
            self.agent = factory(action_space, self.observation_space, distribution)
        self.action_spec = tf.TensorSpec([], tf.int32) if learner == "R2D2" else distribution.action_spec
        self.initial_state = self.agent.initial_state(1)
        # Keras makes its variables at the first call.
        zeros = tf.nest.map_structure(
            lambda s: tf.zeros([1, *s.shape], s.dtype), (self.action_spec, self._specs)
        )
        self._call(zeros[0], zeros[1], self.initial_state)
        self._compiled = tf.function(self._call)

    def step(self, previous_action: Any, fields: Tuple[Any, ...], state: Any) -> Tuple[Dict[str, Any], Any]:
        def batched(spec: Any, value: Any) -> Any:
            return tf.reshape(tf.cast(value, spec.dtype), [1, *spec.shape])

        given = self._env_output(*fields[: len(self._specs)])
        inputs = tf.nest.map_structure(batched, (self.action_spec, self._specs), (previous_action, given))
        outputs, state = self._compiled(*inputs, state)
        return {name: values.numpy()[0] for name, values in outputs.items()}, state

    def _call(self, action: Any, env_output: Any, state: Any) -> Tuple[Dict[str, Any], Any]:
        inputs = [(action, env_output)] if _takes_two(self.agent.__call__) else [action, env_output]
        output, after = self.agent(*inputs, state)
        if self._learner == "R2D2":
            return {"action": output.action, "q_values": output.q_values}, after
        if self._learner == "SAC":
            timed = tf.nest.map_structure(lambda values: values[None], (action, env_output))
            return {"logits": self.agent.get_action_params(*timed, state)[0]}, after
        return {"logits": output.policy_logits, "value": output.baseline}, after

    def restore(self, prefix: str) -> None:
        root, checkpoint = "agent/", tf.train.Checkpoint(agent=self.agent)
        if self._learner == "PPO":
            loss = tf.Module()
            loss._agent = self.agent
            root, checkpoint = "loss_fn/_agent/", tf.train.Checkpoint(loss_fn=loss)
        status = checkpoint.restore(prefix).expect_partial()
        # TensorFlow only complains of variables that it tracks, so look for each stored weight too.
        held = {variable.numpy().tobytes() for variable in self.agent.variables}
        reader = tf.train.load_checkpoint(prefix)
        keys = [key for key in sorted(reader.get_variable_to_shape_map()) if key.startswith(root)]
        keys = [key for key in keys if key.endswith(_VALUE) and not _NOT_FOR_ACTING.search(key)]
        lost = [key[: -len(_VALUE)] for key in keys if reader.get_tensor(key).tobytes() not in held]
        if lost:
            advice = "" if _has_keras_2() else ". Keras 3 restores nothing of SEED's: install tf-keras"
            raise RuntimeError(
                f"{len(lost)} stored weights, such as {lost[0]}, have no place in the network that "
                f"create_agent made{advice}"
            )
        try:
            status.assert_existing_objects_matched()
        except AssertionError as error:
            raise RuntimeError(
                f"the checkpoint leaves weights of the network unset: {str(error)[:300]}"
            ) from None


def plain_prefix(files: Dict[str, str], scratch: str) -> str:
    """TensorFlow reads a prefix as a glob and in one letter case, so it gets plain names."""
    link = shutil.copyfile if os.name == "nt" else os.symlink
    for suffix, file in files.items():
        link(file, os.path.join(scratch, "bundle." + suffix))
    return os.path.join(scratch, "bundle")


def _takes_two(function: Callable[..., Any]) -> bool:
    parameters = inspect.signature(function).parameters.values()
    required = [
        p for p in parameters if p.default is p.empty and p.kind not in (p.VAR_KEYWORD, p.KEYWORD_ONLY)
    ]
    return len(required) == 2 and all(p.kind is not p.VAR_POSITIONAL for p in required)


def _has_keras_2() -> bool:
    return not hasattr(tf.keras, "ops")
