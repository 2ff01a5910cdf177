"""R2D2's DuelingLSTMDQNNet, and users' networks that keep its attributes, core inputs and heads."""

from gymnasium.spaces import Discrete

from anypolicy.graph import Graph, Tensor, dueling, epsilon_greedy, one_hot
from anypolicy.plugin import Blueprint, Request, UsageError, unsupported
from anypolicy_seedrl import carry_over, environments
from anypolicy_seedrl.networks import facts, keras
from anypolicy_seedrl.networks.r2d2_torso import read_torso
from anypolicy_seedrl.stored import Stored

_STOCK_WIDTHS = {"_body": [32, 64, 64, 512], "_value": [512, 1], "_advantage": [512]}
_STOCK_KERNELS = [(8, 8), (4, 4), (3, 3)]


def rebuild(request: Request, stored: Stored) -> Blueprint:
    stored.allow_only("_body", "_core", "_value", "_advantage")
    count = action_count(stored)
    if count is None or not stored.has("_value"):
        raise unsupported("it lacks the dueling heads _value and _advantage of SEED's R2D2 network")
    core_inputs, gates = keras.kernel_shape(stored, "_core")
    if stored.weights.shape("_core/recurrent_kernel") != (gates // 4, gates):
        raise unsupported("its _core is not an LSTM cell")
    stock = _is_stock(stored)
    request.fact("network", "DuelingLSTMDQNNet" if stock else "custom, like DuelingLSTMDQNNet", "checkpoint")
    env, activation = request.environment(), facts.activation(request, stock=stock)
    torso = read_torso(request, env, stored, core_inputs - 1 - count, stock)
    actions = request.space("action_space", Discrete(count), "the weights' shapes")
    rule, epsilon = carry_over.reset_rule(request), eval_epsilon(request)

    def lower(graph: Graph) -> Tensor:
        previous = one_hot(graph.previous_action(on_reset=rule), count)
        x = keras.cell([torso.apply(graph, activation), graph.reward(rule), previous], stored, "_core")
        value, advantages = (keras.mlp(x, stored, head, activation) for head in ("_value", "_advantage"))
        graph.output("q_values", dueling(value, advantages))
        # The value and the mean shift every Q-value alike, so acting needs neither.
        graph.remember_action(action := epsilon_greedy(advantages.argmax(), count, epsilon))
        return action

    return Blueprint(torso.space, actions, lower, environments.recipe(request, env, torso.space, actions))


def action_count(stored: Stored) -> int | None:
    layers = stored.members("_advantage")
    return keras.kernel_shape(stored, layers[-1])[1] if layers else None


def eval_epsilon(request: Request) -> float:
    given: float | None = request.option("eval_epsilon")
    if given is None:
        return request.fact("eval_epsilon", 1e-3, "SEED's flag default; only when sampling")
    if not 0 <= given <= 1:
        raise UsageError(f"eval_epsilon is a probability, so it cannot be {given}.")
    return request.fact("eval_epsilon", given, "option")


def _is_stock(stored: Stored) -> bool:
    shapes = {
        path: [stored.weights.shape(f"{layer}/kernel") for layer in stored.members(path)]
        for path in _STOCK_WIDTHS
    }
    shapes["_advantage"].pop()
    return (
        {path: [shape[-1] for shape in each] for path, each in shapes.items()} == _STOCK_WIDTHS
        and [shape[:2] for shape in shapes["_body"] if len(shape) == 4] == _STOCK_KERNELS
        and keras.kernel_shape(stored, "_core")[1] == 4 * 512
    )
