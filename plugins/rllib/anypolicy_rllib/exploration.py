"""What `explore=True` does to the actions of DQN, DDPG and TD3, at the checkpoint's timestep."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.spaces import Box

from anypolicy.graph import Tensor, categorical, clip_to_bounds, epsilon_greedy, gaussian, uniform
from anypolicy.plugin import MissingFactsError, Request, UsageError, unsupported
from anypolicy_rllib.reading.formats import as_dict, class_name

_SCALE_SCHEDULE = {
    "random_timesteps": 1000,
    "initial_scale": 1.0,
    "final_scale": 0.02,
    "scale_timesteps": 10000,
}
_CLASS_DEFAULTS: dict[str, dict[str, Any]] = {
    "EpsilonGreedy": {"initial_epsilon": 1.0, "final_epsilon": 0.05, "epsilon_timesteps": 100000},
    "GaussianNoise": {**_SCALE_SCHEDULE, "stddev": 0.1},
    "OrnsteinUhlenbeckNoise": {**_SCALE_SCHEDULE, "ou_base_scale": 0.1, "ou_theta": 0.15, "ou_sigma": 0.2},
}
_ALGORITHM_DEFAULTS: dict[str, dict[str, Any]] = {
    "DQN": {"type": "EpsilonGreedy", "final_epsilon": 0.02, "epsilon_timesteps": 10000},
    "DDPG": {"type": "OrnsteinUhlenbeckNoise"},
    "TD3": {"type": "GaussianNoise", "random_timesteps": 10000, "final_scale": 1.0, "scale_timesteps": 1},
}


@dataclass(frozen=True)
class Exploration:
    request: Request
    kind: str | None
    """The class in `exploration_config`, or None if that is lost."""
    settings: Mapping[str, Any]
    timestep: int | None

    @classmethod
    def of(
        cls, request: Request, config: Mapping[str, Any] | None, algorithm: str, timestep: int | None
    ) -> "Exploration":
        usual = _ALGORITHM_DEFAULTS.get(algorithm, {"type": "StochasticSampling"})
        if config is None:
            return cls(request, None if algorithm in _ALGORITHM_DEFAULTS else usual["type"], {}, timestep)
        stored = as_dict(config.get("exploration_config"))
        kind = _kind(stored.get("type", usual["type"]))
        if kind in ("Curiosity", "RE3"):  # these only change rewards, and leave acting to another
            stored = as_dict(stored.get("sub_exploration"))
            kind = _kind(stored.get("type", "StochasticSampling"))
        own = usual if kind == usual["type"] else {}
        return cls(request, kind, {**_CLASS_DEFAULTS.get(kind, {}), **own, **stored}, timestep)

    def require_distribution(self, logits: Tensor) -> None:
        """A sample is the action distribution's only under `StochasticSampling`."""
        if logits.graph.sampled and self.kind != "StochasticSampling":
            raise self._refusal()

    def q_action(self, q_values: Tensor, temperature: float = 1.0) -> Tensor:
        if not q_values.graph.sampled:
            return q_values.argmax()
        if self.request.option("epsilon") is None and self.kind in ("SoftQ", "StochasticSampling"):
            own = self.settings.get("temperature", 1.0) if self.kind == "SoftQ" else 1.0
            return categorical(q_values / float(own * temperature))
        return epsilon_greedy(q_values.argmax(), q_values.size, self._epsilon())

    def _epsilon(self) -> float:
        if (given := self.request.option("epsilon")) is not None:
            if not 0 <= given <= 1:
                raise UsageError(f"epsilon is a probability, so it cannot be {given}.")
            return float(self.request.fact("epsilon", given, "option"))
        if self.kind is None:
            raise MissingFactsError(
                "The config is lost, and with it DQN's exploration. Pass epsilon= to load."
            )
        if self.kind != "EpsilonGreedy":
            raise self._refusal()
        settings, start = self.settings, self.settings.get("warmup_timesteps", 0)
        if settings.get("epsilon_schedule") is not None:
            return self._scheduled("epsilon", settings["epsilon_schedule"])
        points = [
            (start, settings["initial_epsilon"]),
            (start + settings["epsilon_timesteps"], settings["final_epsilon"]),
        ]
        return self._scheduled("epsilon", points)

    def noisy_action(self, space: Box, action: Tensor) -> Tensor:
        """A deterministic policy's action, with its noise."""
        graph, settings = action.graph, self.settings
        wanders = self.kind == "OrnsteinUhlenbeckNoise"
        if wanders:  # both graphs must have the same state
            state, started = graph.state("noise/value", action.shape), graph.state("noise/started", [1])
            graph.update("noise/value", state)
            graph.update("noise/started", started)
        if not graph.sampled or self.kind == "StochasticSampling":
            return action
        if not wanders and self.kind != "GaussianNoise":
            raise self._refusal()
        start = settings["random_timesteps"]
        points = [
            (start, settings["initial_scale"]),
            (start + settings["scale_timesteps"], settings["final_scale"]),
        ]
        scale = self._scheduled("noise scale", settings.get("scale_schedule") or points)
        span = np.where(np.isinf(space.high - space.low), 1, space.high - space.low)
        if (self.timestep or 0) < start:
            if not space.is_bounded():
                raise unsupported("it was saved while it still drew random actions from an unbounded Box")
            self.request.note(
                f"Saved before step {start}: when sampling, RLlib still acts uniformly at random."
            )
            return uniform(graph, action.size).reshape(*action.shape) * span + space.low
        if not wanders:
            return clip_to_bounds(space, gaussian(action, scale * settings["stddev"]))
        # RLlib never resets the process, so an episode's first value comes from its steady state.
        kept, step = 1 - settings["ou_theta"], scale * settings["ou_sigma"]
        if not abs(kept) < 1:
            raise unsupported(f"its noise has no steady state, with ou_theta {settings['ou_theta']}")
        steady = step / (1 - kept**2) ** 0.5
        state = gaussian(state * kept, started * (step - steady) + steady)
        graph.update("noise/value", state)
        graph.update("noise/started", started.binary("Max", 1))
        return clip_to_bounds(space, action + state * (scale * settings["ou_base_scale"] * span))

    def _scheduled(self, name: str, points: Any) -> float:
        """`points` are (timestep, value) pairs, or one value for all time."""
        if isinstance(points, int | float):
            return self.request.fact(name, float(points), "the config")
        if not isinstance(points, Sequence) or isinstance(points, str):
            raise unsupported(f"its {name} follows the schedule {class_name(points)}, which is code")
        if self.timestep is None:
            raise MissingFactsError(
                f"The files do not say how far the {name} had got. For DQN, pass epsilon=."
            )
        value = float(np.interp(self.timestep, *np.array(points, float).T))
        return self.request.fact(name, value, f"its schedule at step {self.timestep}")

    def _refusal(self) -> Exception:
        if self.kind is None:
            return MissingFactsError(
                "The config is lost, and with it the noise of exploration. Act greedily."
            )
        return unsupported(f"it explores with {self.kind}, which we do not sample from")


def _kind(stored: Any) -> str:
    name = class_name(stored).removeprefix("<class '").removesuffix("'>")
    return name.rpartition(".")[2] if name.startswith("ray.rllib.") else name
