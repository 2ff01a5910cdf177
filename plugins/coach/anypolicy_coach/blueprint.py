"""One step of a Coach agent: filters, network, exploration, action filters."""

import re
from functools import partial
from pathlib import Path

from gymnasium.spaces import Box, Discrete

from anypolicy.graph import Graph, Tensor, concat
from anypolicy.plugin import Blueprint, Request, Weights, listing, unsupported
from anypolicy.readers import read_bundle
from anypolicy_coach.actions import Actions, read_actions
from anypolicy_coach.dump import Dump, read_dump
from anypolicy_coach.environment import level_of
from anypolicy_coach.exploration import Exploration, read_exploration
from anypolicy_coach.lookup import next_state, tapped_tensor
from anypolicy_coach.network import Network, find_network
from anypolicy_coach.observations import read_observations
from anypolicy_coach.stored import Nodes
from anypolicy_coach.translate import Translator, check_pure

_STOCK_AGENTS = (
    *("DQN", "DDQN", "DDQNBCQ", "PAL", "MixedMonteCarlo", "NStepQ", "BootstrappedDQN", "CategoricalDQN"),
    *("QuantileRegressionDQN", "RainbowDQN", "PolicyGradients", "ActorCritic", "ACER", "BC", "PPO"),
    *("ClippedPPO", "DDPG", "TD3", "SoftActorCritic", "NAF"),
)
_NAME_IT = "if one tensor holds its actions or their scores, name it with output_tensor="


def make_blueprint(request: Request, prefix: Path, nodes: Nodes) -> Blueprint:
    network, dump = find_network(request, nodes), read_dump(request, prefix)
    _check_stock(request, network, dump)
    own_names = ("q_values", "logits", "value", "lstm")
    taps = {tap: tapped_tensor(network, tap) for tap in request.taps if tap not in own_names}
    needed = [*network.outputs.values(), *network.spread.values(), *next_state(network), *taps.values()]
    check_pure(network, needed)

    env = request.environment(level_of(dump))
    observations = read_observations(request, prefix, network, dump, env)
    actions = read_actions(request, network, dump, env)
    exploration = read_exploration(request, network, dump)
    # The graph says which weights acting needs. All others are critics' and optimisers'.
    acting = re.escape(network.scope.removesuffix("online/")) + r"(online|global)/network_"
    weights = Weights(
        read_bundle(request.files, prefix, "coach", skip=rf"^(?!{acting})|/(Adam|RMSProp)(_1)?$")
    )

    def lower(graph: Graph) -> Tensor:
        translator = Translator(graph, network, weights, observations.filtered(graph))
        choice = _choose(translator, actions, exploration)
        for typed, name in taps.items():
            graph.layer(typed, translator.tensor(name))
        return actions.for_environment(choice)

    return Blueprint(observations.space, actions.space, lower, observations.recipe)


def _check_stock(request: Request, network: Network, dump: Dump | None) -> None:
    request.fact("network", network.scope.rstrip("/"), "stored graph")
    if not network.inputs:
        raise unsupported("none of its placeholders is an observation's; name them with input_tensors=")
    agent = dump and request.fact("agent", dump.agent["__class__"].removesuffix("AgentParameters"), dump.path)
    if "output" in network.outputs:
        return
    if network.unknown_heads or not network.action:
        heads = listing(network.unknown_heads or network.heads)
        raise unsupported(f"we do not know how its head {heads} acts; {_NAME_IT}")
    if agent and agent not in _STOCK_AGENTS:
        raise unsupported(f"we do not know how the agent {agent} acts; {_NAME_IT}")
    if network.lstms and "naf_q_values_head" in network.heads:
        raise unsupported("Coach's NAF advances an LSTM twice in each step")
    request.fact("heads", listing(dict.fromkeys(network.heads)), "stored graph")


def _choose(translator: Translator, actions: Actions, exploration: Exploration) -> Tensor:
    graph, network = translator.graph, translator.network
    heads = {
        key: graph.layer(name.removeprefix(network.scope), translator.tensor(name))
        for key, name in network.outputs.items()
    }
    q_values = [head for key, head in heads.items() if key.startswith("q_values")]
    if len(q_values) > 1:
        heads["q_values"] = concat([head.reshape(1, head.size) for head in q_values], 0)
    for name, key in ("q_values", "q_values"), ("logits", "logits"), ("logits", "mean"), ("value", "value"):
        if key in heads:
            graph.output(name, heads[key].cast())
    kind = "q_values" if network.action[0].startswith("q_values") else network.action[0]
    if kind == "output":
        graph.output("output", heads[kind])
    discrete = isinstance(actions.choices, Discrete) if kind == "output" else kind != "mean"
    actions.check_fits(heads[kind], discrete)
    if isinstance(actions.choices, Box):
        spread = {key: partial(translator.tensor, name) for key, name in network.spread.items()}
        return exploration.point(heads[kind], spread, actions.choices)
    return exploration.index(heads[kind], heads.get("logits"))
