"""One step of an old-stack policy: which algorithm it is, what it reads and how its action is scaled."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from gymnasium.spaces import Box, Discrete

from anypolicy.graph import Graph
from anypolicy.plugin import Blueprint, Nested, Request, Space, Weights, box, leaves, summary, unsupported
from anypolicy_rllib.actions import Scaling, is_integer_box
from anypolicy_rllib.exploration import Exploration
from anypolicy_rllib.models.algorithms import Policy
from anypolicy_rllib.models.early_graphs import as_keras_models
from anypolicy_rllib.models.history import History
from anypolicy_rllib.models.inputs import RAM_SHAPE, Inputs
from anypolicy_rllib.models.keras_order import name_weights
from anypolicy_rllib.models.layers import Layers
from anypolicy_rllib.models.tf_names import canonical_weights
from anypolicy_rllib.modules.keras_names import name_module_weights
from anypolicy_rllib.modules.networks import Module
from anypolicy_rllib.reading import SavedPolicy
from anypolicy_rllib.reading.old_stack import FILTER_CONNECTORS
from anypolicy_rllib.settings import Settings

_STOCK_CONNECTORS = {
    *FILTER_CONNECTORS,
    "ClipActionsConnector",
    "ClipRewardAgentConnector",
    "ConvertToNumpyConnector",
    "ImmutableActionsConnector",
    "NormalizeActionsConnector",
    "ObsPreprocessorConnector",
    "StateBufferConnector",
    "ViewRequirementAgentConnector",
}
_MODULE_SWITCHES = ("_enable_rl_module_api", "_enable_new_api_stack", "enable_rl_module_and_learner")
_FAMILY_SIGNS = {
    "SAC": r"log_alpha|action_model\..*",
    "TD3": r"twin_q_.*",
    "DDPG": r"q_(model\.|out/).*",
    "DQN": r"advantage_module\..*|(hidden_0|action_value)/.*",
}
_FAMILIES: dict[str, Callable[[Policy, Graph], Nested]] = {
    "SAC": Policy.sac,
    "TD3": Policy.ddpg,
    "DDPG": Policy.ddpg,
    "DQN": Policy.dqn,
    "actor-critic": Policy.actor_critic,
}


def policy_blueprint(request: Request, saved: SavedPolicy) -> Blueprint:
    connectors = {each.name: each.settings for each in saved.connectors or ()}
    if custom := sorted(connectors.keys() - _STOCK_CONNECTORS):
        raise unsupported(f"it uses the connector {custom[0]}, which is not a stock one")
    config = Settings(request, saved.config, saved.config_source)
    sac_actor = _sac_actor(config, saved)
    layers = _layers(request, saved, config, sac_actor)
    family = _family(layers, saved)

    observations = _observation_space(request, saved, layers)
    actions = _action_space(request, saved, layers)
    inputs = Inputs.of(request, saved, observations)
    request.fact("observation_filter", "MeanStdFilter" if saved.filter else "NoFilter", saved.root)
    scaling = _scaling(config, saved, actions, family)
    history = History(scaling.normalize, connectors.get("ClipRewardAgentConnector", {}), bool(connectors))
    exploration = Exploration.of(
        request, saved.config if saved.config_source else None, family, saved.timestep
    )
    policy = Policy(layers, config, sac_actor, saved.version, inputs, history, exploration, scaling.normalize)

    def lower(graph: Graph) -> Nested:
        if layers.weights.match(r"pi\.net\..*"):  # an RLModule inside a policy
            module = Module(
                layers.weights, config.under("model"), saved.version, saved.timestep, layers.torch
            )
            action = module.act(inputs.encode(graph).whole)
        else:
            action = _FAMILIES[family](policy, graph)
        graph.remember_action(action)
        return scaling.apply(actions, action)

    return Blueprint(observations, actions, lower, weights=layers.weights)


def _sac_actor(config: Settings, saved: SavedPolicy) -> Settings:
    own = config.under("policy_model_config").values or config.under("policy_model").values
    if isinstance(own.get("hidden_activation"), str):  # its name in Ray 0.8
        own = {**own, "fcnet_activation": own["hidden_activation"]}
    inherited = config.under("model").values if saved.version >= (2, 4) else {}
    defaults = {"fcnet_activation": "relu", "post_fcnet_activation": None}
    return replace(config, values={**inherited, **own}, defaults=defaults)


def _layers(request: Request, saved: SavedPolicy, config: Settings, sac_actor: Settings) -> Layers:
    stored = list(as_keras_models(saved.weights).items())
    if saved.is_eager and any(saved.config.get(key) is True for key in _MODULE_SWITCHES):
        return Layers(
            Weights(name_module_weights(list(saved.weights.values()), config.under("model"))), torch=False
        )
    if saved.is_eager:
        space = saved.observation_space
        inputs = None if space is None else Inputs.of(request, saved, space)
        stored = name_weights(saved, config, sac_actor, inputs)
    elif not any("/" in name for name in saved.weights):
        return Layers(Weights(saved.weights), torch=True)
    return Layers(Weights(canonical_weights(stored)), torch=False)


def _family(layers: Layers, saved: SavedPolicy) -> str:
    """The weights tell, except for a DQN without heads."""
    family = next((name for name, sign in _FAMILY_SIGNS.items() if layers.weights.match(sign)), None)
    if family == "TD3" and saved.config.get("twin_q") and "exploration_config" not in saved.config:
        return "DDPG"  # TD3's users have no need to ask for twin critics
    if family is None and (saved.algorithm in ("DQN", "SimpleQ", "R2D2") or "hiddens" in saved.config):
        return "DQN"
    return family or "actor-critic"


def _observation_space(request: Request, saved: SavedPolicy, layers: Layers) -> Space:
    if saved.observation_space is not None:
        return saved.observation_space
    if convolutions := layers.numbered(r"(action_model\.)?_convs\.0|net_0/conv1"):
        frames = box(0, 255, (84, 84, layers.shape(convolutions[0])[1]), np.uint8)
        return request.space("observation_space", stand_in=frames)
    firsts = (
        r"(action_model\.)?_hidden_layers\.0|net_0/fc_1",
        r"(action_model\.)?_logits|net_0/fc_out",
        r"(policy|action)_model\.action_0|actor_hidden_0|action_1",
    )
    names = [name for pattern in firsts for name in layers.numbered(pattern)]
    vector = box(-np.inf, np.inf, layers.shape(names[0])[1:]) if names else None
    if vector is None or vector.shape == RAM_SHAPE:
        return request.space("observation_space", stand_in=vector)
    request.note(
        "The files do not hold the observation space, so this agent reads the network's own flat vector. "
        "If the space was not a Box, pass env= or observation_space= to load."
    )
    request.fact("observation_space", summary(vector), "the weights")
    return vector


def _action_space(request: Request, saved: SavedPolicy, layers: Layers) -> Space:
    """2n outputs may mean Discrete(2n) or Box(n), so the weights give only a stand-in."""
    if saved.action_space is not None:
        return saved.action_space
    if actor := layers.numbered(r"policy_model\.action_out|actor_out"):
        return request.space("action_space", stand_in=box(-1, 1, layers.shape(actor[0])[:1]))
    lasts = (
        r"advantage_module\.A|(action_model\.)?action_out|_logits_branch|logits",
        r"dense_1" if "mha_1/0" in layers.weights else r"dense_0",
        r"(action_model\.)?_logits|net_0/(fc|conv)_out",
    )
    names = [name for pattern in lasts for name in layers.numbered(pattern)]
    width = layers.shape(names[0])[0] * (2 if layers.weights.match(r".*log_std") else 1) if names else None
    return request.space("action_space", stand_in=Discrete(width) if width else None)


def _scaling(config: Settings, saved: SavedPolicy, actions: Space, family: str) -> Scaling:
    parts = leaves(actions).values()
    if not any(isinstance(leaf, Box) for leaf in parts):
        return Scaling()
    if saved.connectors is not None:
        names = {each.name for each in saved.connectors}
        normalize = config.request.fact(
            "normalize_actions", "NormalizeActionsConnector" in names, "connectors"
        )
        return Scaling(
            normalize, config.request.fact("clip_actions", "ClipActionsConnector" in names, "connectors")
        )
    if saved.version < (1, 5):
        normalize = bool(config.get("normalize_actions", family == "SAC"))
        return Scaling(normalize, bool(config.get("clip_actions", True)), by_wrapper=True)
    normalize = bool(config.get("normalize_actions"))
    if normalize and saved.version < (1, 13) and any(map(is_integer_box, parts)):
        raise unsupported(
            "it sets normalize_actions for an integer Box, which releases before 1.13 treat otherwise"
        )
    return Scaling(normalize, not normalize and bool(config.get("clip_actions")))
