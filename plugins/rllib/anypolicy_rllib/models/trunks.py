"""The catalog's feed-forward models: fully connected, vision, and one of these for each leaf."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from gymnasium.spaces import Discrete, MultiDiscrete

from anypolicy.graph import Tensor, channels_first, channels_last, concat
from anypolicy.plugin import Space, unsupported
from anypolicy_rllib.blocks import append_constant, conv_rows
from anypolicy_rllib.models.inputs import Encoded, is_picture
from anypolicy_rllib.models.layers import Layers
from anypolicy_rllib.reading.saved import Version
from anypolicy_rllib.settings import Settings

Result = tuple[Tensor, Tensor | None]
"""A model's output, and its value estimate."""


@dataclass(frozen=True)
class Trunk:
    layers: Layers
    model: Settings
    version: Version
    scope: str = ""
    """What torch's names start with. TensorFlow's scopes are numbered instead."""
    with_value: bool = False
    activated_output: bool = False
    """DQN and DDPG switch `no_final_linear` on, whatever the config says."""

    def __call__(self, observation: Encoded, is_complex: bool) -> Result:
        layers = self.layers
        if layers.torch:
            is_complex = bool(layers.weights.match(re.escape(self.scope) + r"post_fc_stack\..*"))
        elif is_complex and layers.weights.match("net_1/.*"):
            is_complex = "logits" in layers or "log_alpha" not in layers.weights
        else:
            is_complex = False
        if is_complex:
            return self._complex(observation.parts)
        trunk = self if layers.torch else replace(self, scope="net_0/")
        x = observation.whole
        return trunk._vision(x) if trunk._convolutions() else trunk._fully_connected(x.flatten().cast())

    def _name(self, torch: str, tensorflow: str) -> str:
        return self.scope + (torch if self.layers.torch else tensorflow)

    def _numbered(self, torch: str, tensorflow: str, rank: int | None = None) -> list[str]:
        names = self.layers.numbered(re.escape(self._name(torch, tensorflow)) + r"\d+")
        return [name for name in names if rank in (None, len(self.layers.shape(name)))]

    def _stack(self, x: Tensor, names: Sequence[str], key: str) -> Tensor:
        for name in names:
            x = self.layers.dense(x, name, self.model.get(key))
        return x

    def _ignore_value(self) -> None:
        own = r"(_value_branch(_separate)?\.|(fc_value_\d+|conv_value_\w+|value_out)/).*"
        self.layers.weights.ignore(re.escape(self.scope) + own)

    def _value(self, features: Tensor) -> Tensor | None:
        """Some releases wire a value head that cannot run, and some algorithms never run it."""
        head = self._name("_value_branch", "value_out")
        fits = head in self.layers and self.layers.shape(head) == (1, features.size)
        return self.layers.dense(features, head) if self.with_value and fits else None

    def _fully_connected(self, x: Tensor, key: str | None = None) -> Result:
        layers, model = self.layers, self.model
        key = key or ("fcnet_activation" if model.peek("fcnet_hiddens", True) else "post_fcnet_activation")
        hidden, tower = (
            self._numbered("_hidden_layers.", "fc_"),
            self._numbered("_value_branch_separate.", "fc_value_"),
        )
        output = features = self._stack(x, hidden, key)
        if (last := self._name("_logits", "fc_out")) in layers:
            if layers.torch:
                activated = False
            elif tower:  # it keeps every size, so it shows whether the last one was replaced
                activated = len(tower) > len(hidden)
            else:
                activated = self.activated_output or model.get("no_final_linear")
            output = layers.dense(features, last, model.get(key) if activated else None)
        name = self.scope + "_append_free_log_std.log_std" if layers.torch else "log_std"
        if name in layers.weights:
            output = append_constant(output, layers.weights.take(name))
        self._ignore_value()
        return output, self._value(self._stack(x, tower, key) if tower and self.with_value else features)

    def _convolutions(self) -> list[str]:
        names, last = self._numbered("_convs.", "conv", rank=4), self.scope + "conv_out"
        if self.layers.torch or last not in self.layers:
            return names
        rows = self.model.peek("conv_filters")
        is_full = self.layers.shape(last)[2:] != (1, 1) or len(rows or ()) > len(names)
        return [*names, last] if is_full or self.activated_output else names

    def _convolve(self, x: Tensor, names: Sequence[str], rows: Sequence[Any]) -> Tensor:
        for name, row in zip(names, rows, strict=True):
            x = self.layers.conv(x, name, row[2], self.model.get("conv_activation"), same=name != names[-1])
        return (x if self.layers.torch else channels_last(x)).flatten()

    def _vision(self, picture: Tensor) -> Result:
        layers, names, x = self.layers, self._convolutions(), channels_first(picture)
        rows = conv_rows(self.model, picture.shape, [layers.shape(name) for name in names])
        output = features = self._convolve(x, names, rows)
        dense = self._numbered("_convs.", "post_fcnet_", rank=2)
        logits = self._name("_logits", "conv_out")
        linear = 0
        if logits in layers and logits not in names:
            dense = [*dense, logits] if layers.torch else [logits, *dense]
            linear = 2 if layers.torch else 1  # torch's last hidden layer is not activated either
        for index, name in enumerate(dense):
            activation = self.model.get("post_fcnet_activation") if index < len(dense) - linear else None
            features, output = output, layers.dense(output, name, activation)
        self._ignore_value()

        tower = self._numbered("_value_branch_separate.", "conv_value_")
        if tower and self.with_value:
            head = tower.pop() if layers.torch else self.scope + "conv_value_out"
            return output, layers.dense(self._convolve(x, tower, rows), head)
        return output, self._value(features)

    def _complex(self, parts: Sequence[tuple[Space, Tensor]]) -> Result:
        layers = self.layers
        scopes, post_scope, value_head = self._torch_scopes(parts) if layers.torch else self._tf_scopes(parts)
        inner = replace(self, with_value=False, activated_output=False)
        features = []
        for (leaf, x), scope in zip(parts, scopes, strict=True):
            if scope is not None:
                own = replace(inner, scope=scope)
                x = (own._vision(x) if is_picture(leaf) else own._fully_connected(x, "fcnet_activation"))[0]
            features.append(x)
        x = replace(inner, scope=post_scope)._fully_connected(concat(features), "post_fcnet_activation")[0]
        logits = self.scope + "logits_layer" if layers.torch else "logits"
        if value_head not in layers:  # a recurrent wrapper has the heads
            return x, None
        layers.weights.ignore(re.escape(value_head) + "[./].*")
        return layers.dense(x, logits), layers.dense(x, value_head) if self.with_value else None

    def _torch_scopes(self, parts: Sequence[tuple[Space, Tensor]]) -> tuple[list[str | None], str, str]:
        weights, own = self.layers.weights, re.escape(self.scope)
        scopes: list[str | None] = []
        for index in range(len(parts)):
            names = weights.match(rf"{own}(cnns?|one_hot|flatten)[._]{index}\..*")
            found = sorted({re.sub(rf"^({own}\w+?[._]{index}\.).*", r"\1", name) for name in names})
            for alias in found[1:]:  # the same module, registered twice
                weights.ignore(re.escape(alias) + ".*")
            if not found and self.version >= (1, 10) and self.model.peek("fcnet_hiddens", True):
                raise unsupported(
                    "before Ray 2.3, torch's ComplexInputNetwork did not save the layers that read "
                    "vectors; RLlib cannot restore them either"
                )
            scopes.append(found[0] if found else None)
        return scopes, self.scope + "post_fc_stack.", self.scope + "value_layer"

    def _tf_scopes(self, parts: Sequence[tuple[Space, Tensor]]) -> tuple[list[str | None], str, str]:
        """Pictures are stored first, then indices, then vectors. Before Ray 1.10, only pictures were."""
        weights = self.layers.weights
        kinds = [
            0 if is_picture(leaf) else 2 - isinstance(leaf, Discrete | MultiDiscrete) for leaf, _ in parts
        ]
        order = sorted(range(len(parts)), key=kinds.__getitem__)
        wrapped = bool(weights.match("lstm/kernel|mha_1/0"))
        if not weights.match(f"net_{len(parts) + (not wrapped)}/.*"):
            order = order[: kinds.count(0)]
        scopes = [f"net_{order.index(index)}/" if index in order else None for index in range(len(parts))]
        return scopes, f"net_{len(order)}/", f"net_{len(order) + 1}/value_out"
