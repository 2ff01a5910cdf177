"""SEED's stock networks, told apart by their attributes."""

from dataclasses import replace

from anypolicy.plugin import Blueprint, Request
from anypolicy_seedrl.networks import impala, mlp_lstm, ppo, r2d2, sac
from anypolicy_seedrl.stored import Stored


def rebuild(request: Request, stored: Stored) -> Blueprint:
    vtrace = impala if stored.has("_stacks") else mlp_lstm
    network = {"R2D2": r2d2, "V-trace": vtrace, "SAC": sac, "PPO": ppo}[stored.learner]
    blueprint: Blueprint = network.rebuild(request, stored)
    return replace(blueprint, weights=stored.weights)
