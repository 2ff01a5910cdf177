"""Choosing an action from the heads, as Coach's exploration policies do.

Sampling keeps the randomness of Coach's evaluation. Where that has none, it explores as training does.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from gymnasium.spaces import Box

from anypolicy.graph import Tensor, categorical, epsilon_greedy, gaussian, one_hot, uniform
from anypolicy.plugin import MissingFactsError, Request, UsageError, unsupported
from anypolicy_coach.dump import Dump, Settings, numbers
from anypolicy_coach.network import Network

_EPSILON_GREEDY = ("EGreedy", "CategoricalDQNExploration", "Bootstrapped", "UCB")
_ADDITIVE = ("AdditiveNoise", "ContinuousEntropy", "TD3AgentExploration")
_OTHERS = ("Categorical", "Greedy", "ParameterNoise", "OUProcess", "TruncatedNormal")
_DEFAULT_EPSILON = 0.05
_DRIFT = "exploration/drift"


@dataclass(frozen=True)
class Exploration:
    kind: str | None
    """None if no file tells."""
    settings: Settings
    epsilon: float | None
    ensemble: str
    squashes_mean: bool

    def index(self, scores: Tensor, logits: Tensor | None) -> Tensor:
        """From [actions] scores, or [heads, actions]. A policy's scores are its probabilities."""
        actions = scores.shape[-1]
        if len(scores.shape) == 2:
            scores = (scores if self.ensemble == "mean" else one_hot(scores.argmax(), actions)).reduce(
                "Sum", 0
            )
        best = (logits or scores).argmax()
        if not scores.graph.sampled:
            return best
        if self.epsilon is not None:
            return _sometimes_random(best, actions, self.epsilon, skips_network=logits is None)
        if self.kind in ("Categorical", None) and logits is not None:
            return categorical(logits)
        if self.kind in ("Greedy", "ParameterNoise"):
            return best
        raise self._cannot_sample(", or give epsilon=")

    def point(self, mean: Tensor, spread: Mapping[str, Callable[[], Tensor]], bounds: Box) -> Tensor:
        """A Box action, before any filter or clip."""
        graph = mean.graph
        if "log_std" in spread:  # SAC explores by itself, and evaluates its mean unsquashed
            if graph.sampled:
                return gaussian(mean, spread["log_std"]().op("Exp")).op("Tanh")
            return mean.op("Tanh") if self.squashes_mean else mean
        if self.kind == "OUProcess":
            return self._drifting(mean)
        if not graph.sampled and self.kind == "TruncatedNormal":
            return mean.clip(numbers(self.settings["clip_low"]), numbers(self.settings["clip_high"]))
        if not graph.sampled or self.kind == "Greedy":
            return mean
        if self.kind in (*_ADDITIVE, None) and "std" in spread:
            return gaussian(mean, spread["std"]())
        if self.kind not in _ADDITIVE:
            raise self._cannot_sample()
        width = bounds.high - bounds.low
        if "evaluation_noise_percentage" in self.settings:  # 0.12
            return gaussian(mean, numbers(self.settings["evaluation_noise_percentage"]) * width)
        relative = self.settings["noise_as_percentage_from_action_space"]
        return gaussian(mean, _scheduled(self.settings["noise_schedule"]) * (width if relative else 1))

    def _drifting(self, mean: Tensor) -> Tensor:
        """Ornstein-Uhlenbeck noise, which remembers its last value."""
        graph, drift = mean.graph, mean.graph.state(_DRIFT, mean.shape)
        if graph.sampled:
            mu, theta, sigma, dt = (numbers(self.settings[key]) for key in ("mu", "theta", "sigma", "dt"))
            drift = gaussian(drift * (1 - theta * dt) + theta * mu * dt, sigma * np.sqrt(dt))
        graph.update(_DRIFT, drift)
        return mean + drift if graph.sampled else mean

    def _cannot_sample(self, other_way: str = "") -> Exception:
        if self.kind is not None:
            return unsupported(f"we do not sample with its exploration policy, {self.kind}")
        return MissingFactsError(
            f"Only Coach's parameter dump says how this agent explores. Name it with parameters={other_way}."
        )


def read_exploration(request: Request, network: Network, dump: Dump | None) -> Exploration:
    settings, kind, epsilon, ensemble = {}, None, None, "vote"
    if dump:
        settings = dump.exploration
        if _kind(settings) == "EGreedy" and settings["action_space"]["__class__"] == "BoxActionSpace":
            settings = settings["continuous_exploration_policy_parameters"]
        kind = request.fact("exploration", _kind(settings), dump.path)
        if kind not in (*_EPSILON_GREEDY, *_ADDITIVE, *_OTHERS):
            raise unsupported(f"its exploration policy {settings['__class__']} is not one that we know")
        if kind in _EPSILON_GREEDY:
            epsilon = request.fact("epsilon", float(numbers(settings["evaluation_epsilon"])), dump.path)
        if len(network.action) > 1:
            ensemble = request.fact("ensemble", "mean" if kind == "UCB" else "vote", dump.path)
    elif network.match(r"(.*)/weight_stddev"):
        kind = request.fact("exploration", "ParameterNoise", "stored graph")
    elif request.assume_defaults and network.action[0].startswith("q_values"):
        epsilon = request.fact("epsilon", _DEFAULT_EPSILON, "assumed default")
    if not dump and len(network.action) > 1:
        ensemble = request.ask("ensemble", "whether the Q heads vote or, with UCB, take their mean", "vote")
    if "mean" not in network.outputs and (given := request.option("epsilon")) is not None:
        if not 0 <= given <= 1:
            raise UsageError(f"epsilon must lie between 0 and 1, not {given}.")
        epsilon = request.fact("epsilon", given, "option")
    squashes = dump is not None and dump.agent["algorithm"].get("use_deterministic_for_evaluation") is False
    return Exploration(kind, settings, epsilon, ensemble, squashes)


def _kind(settings: Settings) -> str:
    return str(settings["__class__"]).removesuffix("Parameters")


def _scheduled(schedule: Settings) -> float:
    """Coach saves no schedule's progress, so a restored agent is back at its start."""
    return float(numbers(schedule["current_value"]))


def _sometimes_random(best: Tensor, actions: int, epsilon: float, skips_network: bool) -> Tensor:
    graph = best.graph
    memory = [name for name in graph.updates if name.startswith("lstm")] if skips_network else []
    if not memory:
        return epsilon_greedy(best, actions, epsilon)
    # A value agent does not run its network for a random action, so its LSTM misses that step.
    explores = uniform(graph, 1).clip(0, 1 - 1e-7).binary("Less", epsilon)
    for name in memory:
        before = graph.state(name, graph.fields[name].shape)
        graph.update(name, explores.op("Where", before, graph.updates[name]))
    return explores.reshape().op("Where", epsilon_greedy(best, actions, 1.0), best)
