"""V-trace's MLPandLSTM."""

from anypolicy.graph import Graph
from anypolicy.plugin import Blueprint, Nested, Request
from anypolicy_seedrl import distributions
from anypolicy_seedrl.networks import facts, inputs, keras
from anypolicy_seedrl.stored import Stored


def rebuild(request: Request, stored: Stored) -> Blueprint:
    stored.allow_only("normalizer", "_mlp", "_core", "_policy_logits", "_baseline")
    request.fact("network", "MLPandLSTM", "checkpoint")
    inputs.note_normalizer(request, stored)
    first, *_ = *stored.layers("_mlp"), *stored.members("_core/cells"), "_policy_logits"
    env, activation = request.environment(), facts.activation(request)
    space = inputs.vector_space(request, env, keras.kernel_shape(stored, first)[0])
    distribution = distributions.for_head(request, env, keras.kernel_shape(stored, "_policy_logits")[1])

    def lower(graph: Graph) -> Nested:
        x = inputs.normalized(graph.observation.cast(), stored)
        x = keras.stacked_cells(keras.mlp(x, stored, "_mlp", activation, activation), stored, "_core")
        graph.output("value", keras.layer(x, stored, "_baseline"))
        return distribution.to_environment(distribution.choose(keras.layer(x, stored, "_policy_logits")))

    return Blueprint(space, distribution.space, lower)
