"""Naming the weight list of a fully connected PPO RLModule in eager TensorFlow, as torch would have."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from anypolicy.plugin import unsupported
from anypolicy_rllib.settings import Settings


def name_module_weights(arrays: Sequence[Any], model: Settings) -> dict[str, Any]:
    encoder = len(model.peek("fcnet_hiddens", ())) + bool(model.peek("encoder_latent_dim"))
    head = len(model.peek("post_fcnet_hiddens", ())) + 1
    encoders = ["encoder"] if model.peek("vf_share_layers") else ["actor_encoder", "critic_encoder"]
    parts = {f"encoder.{name}": encoder for name in encoders} | {"pi": head, "vf": head}
    names = []
    for part, depth in parts.items():
        names += [f"{part}.net.mlp.{2 * i}.{kind}" for i in range(depth) for kind in ("weight", "bias")]
        if part == "pi" and model.peek("free_log_std"):
            # Its place among the head's arrays depends on the Keras release; it alone follows no kernel.
            start = len(names) - 2 * depth
            first = start < len(arrays) and np.ndim(arrays[start]) == 1
            names.insert(start if first else len(names), "pi.log_std")
    if [1 + name.endswith("weight") for name in names] != [np.ndim(array) for array in arrays]:
        raise unsupported("it is a TensorFlow RLModule with more than fully connected layers")
    return {name: np.transpose(array) for name, array in zip(names, arrays, strict=True)}
