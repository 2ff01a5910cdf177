"""One step of the new stack: connectors, the module, and connectors again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete

from anypolicy.graph import Graph, Tensor, concat, flatten, one_hot
from anypolicy.plugin import (
    Blueprint,
    CheckpointError,
    Nested,
    Request,
    Space,
    Weights,
    box,
    leaves,
    unsupported,
)
from anypolicy_rllib.actions import Scaling
from anypolicy_rllib.filtering import filter_nested
from anypolicy_rllib.modules.networks import Module
from anypolicy_rllib.reading.saved import Connector, SavedPolicy
from anypolicy_rllib.settings import Settings

_FILTER_CLIP = 10
_PLUMBING = {
    "AddObservationsFromEpisodesToBatch",
    "AddStatesFromEpisodesToBatch",
    "AddTimeDimToBatchAndZeroPad",
    "AgentToModuleMapping",
    "BatchIndividualItems",
    "GetActions",
    "ListifyDataForVectorEnv",
    "ModuleToAgentUnmapping",
    "NormalizeAndClipActions",
    "NumpyToTensor",
    "RemoveSingleTsTimeRankFromBatch",
    "TensorToNumpy",
    "UnBatchToIndividualItems",
    "WriteObservationsToEpisodes",
}
_FILL_THE_BATCH = ("FrameStacking", "AddObservationsFromEpisodesToBatch")


@dataclass(frozen=True)
class Observed:
    """An observation on its way through the connectors."""

    graph: Graph
    space: Space
    value: Nested

    def vector(self, value: Tensor) -> "Observed":
        return Observed(self.graph, box(-np.inf, np.inf, value.shape), value)


def module_blueprint(request: Request, saved: SavedPolicy) -> Blueprint:
    observations = request.space("observation_space", saved.observation_space, saved.root)
    actions = request.space("action_space", saved.action_space, saved.root)
    config, weights = Settings(request, saved.config, saved.config_source), Weights(saved.weights)
    module = Module(
        weights, Settings(request, saved.config["model"], saved.root), saved.version, saved.timestep
    )
    if saved.connectors is None and saved.config_source is None:
        _check_unfiltered(request, observations)
    steps = _observation_steps(saved.connectors or ())
    request.fact(
        "connectors", ", ".join(step.kind for step in steps) or "none that change values", saved.root
    )
    scaling = _scaling(config, saved.connectors, actions)

    def lower(graph: Graph) -> Nested:
        observed = Observed(graph, observations, graph.observation)
        for step in steps:
            observed = _STEPS[step.kind](observed, step, saved)
        if not isinstance(observed.space, Box):
            raise unsupported(f"no stock RLModule reads {observed.space}, and no connector flattens it")
        action = module.act(graph.layer("input", observed.value))
        graph.remember_action(action)
        return scaling.apply(actions, action)

    return Blueprint(observations, actions, lower, weights=weights)


def _check_unfiltered(request: Request, observations: Space) -> None:
    """A module alone lacks its connectors. A filter leaves one trace: its clip range, as the bounds."""
    clipped = isinstance(observations, Box) and bool((observations.high == _FILTER_CLIP).all())
    about = "'NoFilter' if no connector changed observations in training; else pass the whole checkpoint"
    if request.ask("observation_filter", about, "NoFilter", assumable=not clipped) != "NoFilter":
        raise CheckpointError("A module's folder lacks the filter's statistics. Pass the whole checkpoint.")


def _observation_steps(connectors: Sequence[Connector]) -> list[Connector]:
    steps, filled_by = list[Connector](), None
    for connector in connectors:
        if not connector.name.startswith("ray.rllib.") or connector.kind not in {*_STEPS, *_PLUMBING}:
            raise unsupported(f"it uses the connector {connector.name}, which is not a stock one")
        if connector.kind in _STEPS:
            if filled_by or (
                connector.kind != "FlattenObservations" and connector.kind in (s.kind for s in steps)
            ):
                raise unsupported(
                    f"its connector {connector.kind} follows {filled_by or 'another of its kind'}"
                )
            steps.append(connector)
        if connector.kind in _FILL_THE_BATCH:
            filled_by = connector.kind
    return steps


def _scaling(config: Settings, connectors: Sequence[Connector] | None, actions: Space) -> Scaling:
    if not any(isinstance(leaf, Box) for leaf in leaves(actions).values()):
        return Scaling()
    if connectors is not None:
        stored = [each.settings for each in connectors if each.kind == "NormalizeAndClipActions"]
        if not stored:
            return Scaling()
        config = Settings(config.request, stored[0], config.source)
    normalize = bool(config.get("normalize_actions"))
    return Scaling(normalize, not normalize and bool(config.get("clip_actions")))


def _filter(observed: Observed, _: Connector, saved: SavedPolicy) -> Observed:
    assert saved.filter is not None
    return Observed(
        observed.graph, observed.space, filter_nested(observed.space, observed.value, saved.filter)
    )


def _flatten(observed: Observed, step: Connector, saved: SavedPolicy) -> Observed:
    space, only = observed.space, step.settings.get("agent_ids")
    if saved.agent_id is not None and only and saved.agent_id not in only:
        return observed
    if isinstance(space, Dict) and (removed := step.settings.get("keys_to_remove")):
        space = Dict([(key, part) for key, part in space.spaces.items() if key not in removed])
    return observed.vector(flatten(space, observed.value, sort_keys=True))


def _previous(observed: Observed, step: Connector, _: SavedPolicy) -> Observed:
    graph, actions = observed.graph, observed.graph.action_space
    parts = {"_orig_obs": observed}
    if count := step.settings["n_prev_actions"]:
        if not isinstance(actions, Discrete):
            raise unsupported(f"PrevActionsPrevRewards cannot encode {actions}")
        history = graph.window("earlier_actions", graph.previous_action(initial_index=-1), count, initial=-1)
        parts["prev_n_actions"] = observed.vector(one_hot(history, int(actions.n)).flatten())
    if count := step.settings["n_prev_rewards"]:
        parts["prev_n_rewards"] = observed.vector(
            graph.window("earlier_rewards", graph.reward(), count).flatten()
        )
    space = Dict({key: part.space for key, part in parts.items()})
    return Observed(graph, space, {key: part.value for key, part in parts.items()})


def _stack_frames(observed: Observed, step: Connector, _: SavedPolicy) -> Observed:
    frame, count = observed.value, step.settings["num_frames"]
    if not isinstance(frame, Tensor) or frame.shape[2:] != (1,):
        raise unsupported(f"FrameStacking cannot stack {observed.space}")
    if count == 1:
        return observed
    stack = concat([observed.graph.state("frames", (*frame.shape[:2], count - 1), frame.dtype), frame])
    observed.graph.update("frames", stack.slice(1, count))
    return observed.vector(stack)


_STEPS: dict[str, Callable[[Observed, Connector, SavedPolicy], Observed]] = {
    "MeanStdFilter": _filter,
    "FlattenObservations": _flatten,
    "PrevActionsPrevRewards": _previous,
    "FrameStacking": _stack_frames,
}
