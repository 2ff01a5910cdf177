"""A features extractor of the user's own."""

import torch
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor


class Sines(BaseFeaturesExtractor):
    def __init__(self, observation_space):
        super().__init__(observation_space, observation_space.shape[0])

    def forward(self, observations):
        return torch.sin(2 * observations)
