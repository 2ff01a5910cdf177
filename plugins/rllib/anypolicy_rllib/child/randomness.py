"""What is random in a step: nothing when it is greedy, and only what its seed decides when it is sampled."""

import importlib
import random
import sys
from contextlib import suppress
from typing import Any, Optional

import numpy as np

_NOISY_LAYERS = ("ray.rllib.models.torch.modules.noisy_layer", "ray.rllib.models.tf.layers.noisy_layer")


class Randomness:
    """Make it before the network, since a TensorFlow graph keeps the noise that it was built with."""

    def __init__(self, framework: str) -> None:
        self.framework, self.sampling = framework, False
        for name in _NOISY_LAYERS:
            with suppress(ImportError):
                self._gate(importlib.import_module(name).NoisyLayer)

    def _gate(self, layer: Any) -> None:
        shape_noise = layer._f_epsilon
        layer._f_epsilon = lambda it, draws: shape_noise(it, draws) * float(self.sampling)

    def prepare(self, seed: Optional[int]) -> None:
        self.sampling = seed is not None
        if seed is None:
            return
        random.seed(seed)
        np.random.seed(seed)
        if self.framework == "torch":
            sys.modules["torch"].manual_seed(seed)
        else:
            sys.modules["tensorflow"].compat.v1.set_random_seed(seed)
