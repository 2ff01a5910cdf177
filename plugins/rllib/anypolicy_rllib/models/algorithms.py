"""What each family of algorithms puts on top of a catalog model, up to the unscaled action."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
from gymnasium.spaces import Box, Discrete

from anypolicy.graph import Graph, Tensor, dueling, expected_value
from anypolicy.plugin import Nested, unsupported
from anypolicy_rllib.actions import squashed_action, stock_action
from anypolicy_rllib.exploration import Exploration
from anypolicy_rllib.models.history import History
from anypolicy_rllib.models.inputs import Inputs
from anypolicy_rllib.models.layers import Layers
from anypolicy_rllib.models.recurrent import is_recurrent, remember
from anypolicy_rllib.models.trunks import Trunk
from anypolicy_rllib.reading.saved import Version
from anypolicy_rllib.settings import Settings


@dataclass(frozen=True)
class Policy:
    layers: Layers
    config: Settings
    sac_actor: Settings
    version: Version
    inputs: Inputs
    history: History
    exploration: Exploration
    normalizes_actions: bool

    def actor_critic(self, graph: Graph) -> Nested:
        self.layers.weights.ignore(r"_curiosity_\w+\..*")
        logits = graph.output("logits", self._model(graph, with_value=True))
        self.exploration.require_distribution(logits)
        return stock_action(graph.action_space, logits)

    def _model(self, graph: Graph, *, with_value: bool = False, activated_output: bool = False) -> Tensor:
        layers, model, recurrent = self.layers, self.config.under("model"), is_recurrent(self.layers)
        trunk = Trunk(layers, model, self.version, "", with_value and not recurrent, activated_output)
        x, value = trunk(self.inputs.encode(graph), self.inputs.is_complex)
        if recurrent:
            x, policy_head, value_head = remember(x, layers, model, self.history)
            value = layers.dense(x, value_head) if value_head in layers else None
            x = layers.dense(x, policy_head)
        if with_value and value is not None:
            graph.output("value", value)
        return x

    def dqn(self, graph: Graph) -> Tensor:
        config, space = self.config, graph.action_space
        if not isinstance(space, Discrete):
            raise unsupported(f"a DQN cannot act in {space}")
        advantage_layers, value_layers = self._q_layers()
        features = self._model(graph, activated_output=len(advantage_layers) > 1)
        norms = count()
        q_values = self._q_head(features, advantage_layers, norms)
        atoms = q_values.size // int(space.n)
        q_values = q_values.reshape(int(space.n), *[atoms] * (atoms > 1))
        if value_layers:
            q_values = dueling(self._q_head(features, value_layers, norms), q_values)
        elif (
            self.layers.torch and not advantage_layers and config.peek("dueling", "hiddens" in config.values)
        ):
            q_values = q_values * 2 - q_values.reduce(
                "Mean", keep=True
            )  # an empty value head passes its input
        if atoms > 1:
            q_values = expected_value(q_values, np.linspace(config.get("v_min"), config.get("v_max"), atoms))
        temperature = float(config.peek("categorical_distribution_temperature", 1.0))
        return self.exploration.q_action(graph.output("q_values", q_values), temperature)

    def _q_layers(self) -> tuple[list[str], list[str]]:
        """The advantage head's layers and the value head's."""
        layers, weights = self.layers, self.layers.weights
        if layers.torch:

            def head(module: str, letter: str) -> list[str]:
                patterns = (rf"{module}_module\.dueling_{letter}_\d+", rf"{module}_module\.{letter}")
                noisy = [
                    name.removesuffix(".w") for each in patterns for name in weights.match(rf"{each}\.w")
                ]
                return noisy or [name for each in patterns for name in layers.numbered(each)]

            return head("advantage", "A"), head("value", "V")
        if weights.match("action_value/.*"):
            advantage, value = (weights.match(rf"{side}_value/\w+_fc_w") for side in ("action", "state"))
            return [name.removesuffix("_fc_w") for name in advantage], [
                n.removesuffix("_fc_w") for n in value
            ]
        hidden, unnamed = layers.numbered(r"hidden_\d+"), layers.numbered(r"dense_\d+")
        if hidden:
            return [*hidden, *unnamed[:1]], unnamed[1:]
        norms = len(weights.match(r"layer_normalization_\d+/gamma"))
        if not norms:
            return [], unnamed
        depth = len(unnamed) // (len(unnamed) - norms)  # each head has one layer more than it has norms
        return unnamed[:depth], unnamed[depth:]

    def _q_head(self, x: Tensor, names: Sequence[str], norms: Iterator[int]) -> Tensor:
        layers = self.layers
        for name in names:
            apply = layers.dense if name in layers else layers.noisy
            if name == names[-1]:
                return apply(x, name)
            norm = (
                name.replace("dueling_", "LayerNorm_")
                if layers.torch
                else f"layer_normalization_{next(norms)}"
            )
            x = layers.norm_if_stored(apply(x, name, "relu"), norm)
        return x

    def sac(self, graph: Graph) -> Nested:
        layers = self.layers
        if early := layers.numbered(r"(action_model\.)?action_(\d+|out)"):  # up to Ray 1.2
            logits = self._model(graph)
            for name in early[:-1]:
                logits = layers.dense(logits, name, self.sac_actor.get("fcnet_activation"))
            logits = layers.dense(logits, early[-1])
        else:
            trunk = Trunk(layers, self.sac_actor, self.version, "action_model." if layers.torch else "")
            logits, _ = trunk(self.inputs.encode(graph), self.inputs.is_complex)
        layers.weights.ignore(r"log_alpha|target_entropy|(twin_)?q_.*|net_[1-9]\d*/.*|logits/\w+:\d+")
        self.exploration.require_distribution(graph.output("logits", logits))
        if self.normalizes_actions:
            return squashed_action(graph.action_space, logits, self.version, greedy_tanh=True)
        return stock_action(graph.action_space, logits)

    def ddpg(self, graph: Graph) -> Tensor:
        layers, weights, space = self.layers, self.layers.weights, graph.action_space
        if not isinstance(space, Box):
            raise unsupported(f"DDPG cannot act in {space}")
        weights.ignore(r"(twin_)?q_.*")
        if weights.match(r"net_0/.*|(_hidden_layers|_convs|post_fc_stack)\..*"):  # use_state_preprocessor
            x = self._model(graph, activated_output=True)
        else:
            x = self.inputs.encode(graph).whole.flatten().cast()
        for index, name in enumerate(layers.numbered(r"(policy_model\.action|actor_hidden)_\d+")):
            activation = self.config.get("actor_hidden_activation")
            # TensorFlow's model falls back on ReLU for a name that tf.nn lacks.
            x = layers.dense(x, name, "relu" if activation == "linear" and not layers.torch else activation)
            x = layers.norm_if_stored(
                x, f"policy_model.LayerNorm_A_{index}" if layers.torch else f"LayerNorm_{index}"
            )
        x = layers.dense(x, "policy_model.action_out" if layers.torch else "actor_out").reshape(*space.shape)
        if np.logical_and(space.bounded_below, space.bounded_above).any():
            low, span = (
                weights.optional(f"policy_model.action_out_squashed.{n}")
                for n in ("low_action", "action_range")
            )
            if low is None or span is None:
                low, span = space.low, space.high - space.low
            x = (x * 2).op("Sigmoid") * span + low
        return self.exploration.noisy_action(space, x)
