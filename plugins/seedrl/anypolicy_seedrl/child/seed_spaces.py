"""The spaces and the action distribution that a factory is given, without needing gym or SEED."""

from collections import OrderedDict
from typing import Any, Dict, List, Optional

import numpy as np
import tensorflow as tf


class _Space:
    def __init__(self, **attributes: Any) -> None:
        vars(self).update(attributes)


def make_space(spec: Dict[str, Any], unit: bool = False) -> Any:
    """An object with the class name and attributes of gym's space. `unit` makes each Box -1..1."""
    kind = type(spec["kind"], (_Space,), {})
    if spec["kind"] == "Dict":
        return kind(spaces=OrderedDict((key, make_space(part)) for key, part in spec["spaces"].items()))
    if spec["kind"] == "Tuple":
        return kind(spaces=tuple(make_space(part, unit) for part in spec["spaces"]))
    if spec["kind"] == "Box":
        low, high = spec["low"], spec["high"]
        # SEED's MuJoCo wrapper makes observations single precision.
        dtype = np.dtype(np.float32) if low.dtype.kind == "f" else low.dtype
        low, high = (-np.ones_like(low), np.ones_like(high)) if unit else (low, high)
        return kind(low=low, high=high, shape=low.shape, dtype=dtype)
    if spec["kind"] == "MultiDiscrete":
        return kind(nvec=spec["nvec"], shape=spec["nvec"].shape, dtype=np.dtype(np.int64))
    if spec["kind"] == "MultiBinary":
        return kind(n=spec["n"], shape=tuple(np.ravel(spec["n"])), dtype=np.dtype(np.int8))
    return kind(n=int(spec["n"]), shape=(), dtype=np.dtype(np.int64))


def tensor_specs(space: Any) -> Any:
    if hasattr(space, "spaces"):
        return tf.nest.map_structure(tensor_specs, space.spaces)
    return tf.TensorSpec(space.shape, space.dtype, "observation")


def parts(space: Any) -> List[Any]:
    return [leaf for part in space.spaces for leaf in parts(part)] if hasattr(space, "spaces") else [space]


class Distribution:
    """In the place of SEED's ParametricDistribution. The action comes from `choose`, not from `sample`."""

    def __init__(self, space: Any, postprocessor: str, deviation: Optional[Dict[str, Any]]) -> None:
        self._parts, self._postprocessor, self._deviation = parts(space), postprocessor, deviation
        self._sizes = [_parameter_count(part) for part in self._parts]
        self.param_size = sum(self._sizes)
        self.action_spec = (
            tf.TensorSpec([sum(int(np.prod(part.shape)) for part in self._parts)], tf.float32)
            if hasattr(space, "spaces")
            else tf.TensorSpec(space.shape, space.dtype)
        )

    def __call__(self, parameters: Any) -> Any:
        return _Space(sample=lambda *_, **__: self.sample(parameters))

    create_dist = __call__

    def sample(self, parameters: Any) -> Any:
        return tf.zeros([*parameters.shape[:-1], *self.action_spec.shape], self.action_spec.dtype)

    def choose(self, parameters: Any, random: Any) -> List[Any]:
        """Each part's mode or, given a generator, sample."""
        chosen = []
        for part, values in zip(self._parts, np.split(parameters, np.cumsum(self._sizes)[:-1])):
            if hasattr(part, "low"):
                mean, raw = values.reshape(2, *part.shape)
                action = mean if random is None else random.normal(mean, self._std(raw))
                chosen.append(np.tanh(action) if self._postprocessor == "Tanh" else np.clip(action, -1, 1))
            else:
                logits = values.reshape(*part.shape, -1)
                chosen.append((logits if random is None else random.gumbel(logits)).argmax(-1))
        return chosen

    def _std(self, raw: Any) -> Any:
        assert self._deviation is not None
        raw = raw + self._deviation["shift"]
        softplus = self._deviation["function"] == "softplus"
        return (np.logaddexp(0, raw) if softplus else np.exp(np.clip(raw, -15, 15))) + self._deviation[
            "minimum"
        ]


def _parameter_count(space: Any) -> int:
    if hasattr(space, "low"):
        return 2 * int(space.low.size)
    return int(np.sum(space.nvec if hasattr(space, "nvec") else space.n))
