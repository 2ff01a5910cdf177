"""SEED's parametric action distributions, and the wrappers that take their -1..1 to the real bounds."""

from dataclasses import dataclass, replace
from math import expm1, log

import numpy as np
from gymnasium.spaces import Box, Discrete, MultiDiscrete, Tuple

from anypolicy.graph import (
    Tensor,
    choose,
    gaussian,
    input_size,
    map_boxes,
    rescale_to_bounds,
)
from anypolicy.plugin import (
    Array,
    EnvInfo,
    MissingFactsError,
    Nested,
    Request,
    Space,
    UsageError,
    summary,
    unsupported,
)
from anypolicy_seedrl.gin import Gin

_CONFIG = "continuous_action_config."


@dataclass(frozen=True)
class Deviation:
    """A Gaussian's standard deviation is `function(raw + shift) + minimum`."""

    function: str = "softplus"
    shift: float = 0
    minimum: float = 1e-3


@dataclass(frozen=True)
class Distribution:
    space: Space
    """The environment's."""
    levels: Array | None = None
    """If a Box was discretized: the values in -1..1 that each of its coordinates can take."""
    postprocessor: str = "Tanh"
    deviation: Deviation | None = Deviation()
    """None if the files do not say."""

    @property
    def learner_space(self) -> Space:
        """What the learner chose from, but for a Box's bounds."""
        if self.levels is None:
            return self.space
        return MultiDiscrete(np.full(self.space.shape or (), len(self.levels)))

    def choose(self, parameters: Tensor) -> Nested:
        """The learner's action, with each Box in -1..1."""
        return choose(self.learner_space, parameters.graph.output("logits", parameters), self._gaussian)

    def to_environment(self, action: Nested) -> Nested:
        if self.levels is not None:
            action = action.graph.nodes.add(action.graph, "Gather", [self.levels, action], {})[0]
        return map_boxes(self.space, action, rescale_to_bounds)

    def _gaussian(self, _: Box, parameters: Tensor) -> Tensor:
        size = parameters.size // 2
        action = parameters.slice(0, size)
        if parameters.graph.sampled:
            action = gaussian(action, self._std(parameters.slice(size, 2 * size)))
        return action.op("Tanh") if self.postprocessor == "Tanh" else action.clip(-1, 1)

    def _std(self, raw: Tensor) -> Tensor:
        if self.deviation is None:
            raise MissingFactsError(
                "Without learner.gin, the files do not say how wide this agent's Gaussian is. To sample, "
                "pass gin_config= with the run's gin file, or assume_defaults=True."
            )
        raw += self.deviation.shift
        wide = raw.op("Softplus") if self.deviation.function == "softplus" else raw.clip(-15, 15).op("Exp")
        return wide + self.deviation.minimum


def for_head(
    request: Request, env: EnvInfo | None, size: int | None, usual: Space | None = None
) -> Distribution:
    """For a head of `size` outputs. Two can be Discrete(2) or a Box of one, so the space is asked for."""
    if usual is not None and request.action_space is None and (env is None or env.is_atari):
        return Distribution(request.space("action_space", usual, "the weights' shapes"))
    space = request.space("action_space", env=env, stand_in=Discrete(size) if size else None)
    if not _is_trainable(space):
        raise UsageError(
            f"SEED cannot have trained on the action space {summary(space)}. It takes Discrete, "
            "MultiDiscrete of equal sizes, a bounded Box or a Tuple of these."
        )
    if size is not None and isinstance(space, Box):
        count, rest = divmod(size, space.low.size)
        if not rest and (count > 2 or request.option("discretization")):
            return Distribution(space, _levels(request, count))
    if size not in (None, input_size(space)):
        raise UsageError(
            f"The action space {summary(space)} needs {input_size(space)} outputs, but this network has "
            f"{size}. Pass the environment or action_space that it was trained on."
        )
    return Distribution(space)


def configured(distribution: Distribution, request: Request, gin: Gin, likely_function: str) -> Distribution:
    """With the Gaussian that PPO's `continuous_action_config` sets."""
    if not _has_box(distribution.learner_space):
        return distribution
    postprocessor = gin.setting(_CONFIG + "action_postprocessor", "Tanh or ClippedIdentity", "Tanh", "Tanh")
    if postprocessor not in ("Tanh", "ClippedIdentity"):
        raise unsupported(f"SEED has no action postprocessor {postprocessor!r}")
    keys = [
        _CONFIG + name
        for name in ("action_gaussian_std_fn", "action_min_gaussian_std", "action_std_for_zero_param")
    ]
    deviation = None
    if request.assume_defaults or all(map(gin.knows, keys)):
        defaults = "softplus" if gin.knows(keys[0]) else likely_function, 1e-3, 1.0
        function, minimum, at_zero = map(gin.detail, keys, defaults)
        if function not in ("softplus", "safe_exp"):
            raise unsupported(f"SEED has no deviation function {function!r}")
        shift = log(expm1(at_zero - minimum) if function == "softplus" else at_zero - minimum)
        deviation = Deviation(function, shift, minimum)
    return replace(distribution, postprocessor=postprocessor, deviation=deviation)


def _levels(request: Request, count: int) -> Array:
    about = f"lin or log, if each coordinate was cut into {count} levels; else the action space is wrong"
    if request.ask("discretization", about, "lin", assumable=False) == "lin":
        return np.linspace(-1, 1, count, dtype=np.float32)
    ratio = request.ask("action_ratio", "the largest over the smallest positive level", 30.0)
    if count % 2 == 0 or ratio <= 0:
        raise UsageError(
            f"A log discretization needs a positive action_ratio and an odd number of levels, not {count}."
        )
    positive = np.geomspace(1 / ratio, 1, count // 2)
    return np.concatenate([-positive[::-1], [0], positive]).astype(np.float32)


def _is_trainable(space: Space) -> bool:
    if isinstance(space, Tuple):
        return all(map(_is_trainable, space.spaces))
    if isinstance(space, MultiDiscrete):
        return len(np.unique(space.nvec)) == 1
    return isinstance(space, Discrete) or (isinstance(space, Box) and space.is_bounded())


def _has_box(space: Space) -> bool:
    return any(map(_has_box, space.spaces)) if isinstance(space, Tuple) else isinstance(space, Box)
