"""SAC's ActorCriticMLP and ActorCriticLSTM."""

import numpy as np
from gymnasium.spaces import Dict

from anypolicy.graph import Graph, Tensor, concat
from anypolicy.plugin import Blueprint, Nested, Request, Space, leaves, shape_of, unsupported
from anypolicy_seedrl import carry_over, distributions
from anypolicy_seedrl.networks import facts, inputs, keras
from anypolicy_seedrl.stored import Stored

_GOAL = "desired_goal"


def rebuild(request: Request, stored: Stored) -> Blueprint:
    inputs.note_normalizer(request, stored)
    return (_recurrent if stored.has("_actor_net") else _feed_forward)(request, stored)


def _feed_forward(request: Request, stored: Stored) -> Blueprint:
    stored.allow_only("normalizer", "_actor_mlp", "_q_mlp", "_v_mlp")
    stored.weights.ignore(r"_[qv]_mlp/.*")
    request.fact("network", "ActorCriticMLP", "checkpoint")
    env, activation = request.environment(), facts.activation(request)
    reads, gives = _widths(stored, "_actor_mlp")
    space = inputs.vector_space(request, env, reads, nested=True)
    distribution = distributions.for_head(request, env, gives)

    def lower(graph: Graph) -> Nested:
        x = inputs.normalized(inputs.joined(space, graph.observation), stored)
        return distribution.to_environment(
            distribution.choose(keras.mlp(x, stored, "_actor_mlp", activation))
        )

    return Blueprint(space, distribution.space, lower)


def _recurrent(request: Request, stored: Stored) -> Blueprint:
    stored.allow_only("normalizer", "_actor_net", "_q_nets", "_v_net")
    stored.weights.ignore(r"(_v_net|_q_nets/\d+)/_(ff|post)_mlp/.*")
    request.fact("network", "ActorCriticLSTM", "checkpoint")
    env, activation = request.environment(), facts.activation(request)
    space = inputs.vector_space(request, env, _widths(stored, "_actor_net/_ff_mlp")[0], nested=True)
    distribution = distributions.for_head(request, env, _widths(stored, "_actor_net/_post_mlp")[1])
    if distribution.levels is not None:
        raise unsupported("ActorCriticLSTM reads the previous level of a discretized action")
    rule = carry_over.reset_rule(request, "action")

    def lower(graph: Graph) -> Nested:
        x = inputs.normalized(inputs.joined(space, graph.observation), stored)
        previous = inputs.joined(distribution.space, graph.previous_action(rescaled=True, on_reset=rule))
        history = concat([_without_goal(space, x), previous])
        # The critics' cells do not act, but they are part of the state that SEED's agent returns.
        memory, *_ = (
            keras.stacked_cells(
                keras.mlp(history, stored, f"{net}/_pre_mlp", activation), stored, f"{net}/_core"
            )
            for net in ["_actor_net", "_v_net", *stored.members("_q_nets")]
        )
        both = concat([keras.mlp(x, stored, "_actor_net/_ff_mlp", activation), memory])
        action = distribution.choose(keras.mlp(both, stored, "_actor_net/_post_mlp", activation))
        graph.remember_action(action)
        return distribution.to_environment(action)

    return Blueprint(space, distribution.space, lower)


def _without_goal(space: Space, x: Tensor) -> Tensor:
    """Hindsight replay rewrites the goal, so the cells never see it."""
    if not isinstance(space, Dict):
        return x
    keys = sorted(space.spaces)
    widths = [sum(shape_of(leaf)[0] for leaf in leaves(space[key]).values()) for key in keys]
    return x.take(np.flatnonzero(np.repeat(keys, widths) != _GOAL))


def _widths(stored: Stored, path: str) -> tuple[int, int]:
    """How many values a Sequential reads and gives."""
    if not (layers := stored.layers(path)):
        raise unsupported(f"it has no layers in {path}")
    return keras.kernel_shape(stored, layers[0])[0], keras.kernel_shape(stored, layers[-1])[1]
