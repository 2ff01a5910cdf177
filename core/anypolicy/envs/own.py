"""The caller's own environments: named modules, factories and the old gym interface."""

import os
import sys
from collections.abc import Mapping
from importlib import import_module
from inspect import signature
from typing import Any

import gymnasium

from anypolicy.envs import registry
from anypolicy.envs.wrapping import Env
from anypolicy.errors import UsageError, require, unknown_name

_CONFIG_NAMES = ("config", "env_config")


def is_factory(env: Any) -> bool:
    return isinstance(env, type) or (callable(env) and not hasattr(env, "step"))


def import_named(name: str) -> Any:
    """What the caller, never a checkpoint, names as "module:factory" or "module:Id-v0"."""
    module_name, _, target = name.rpartition(":")
    if not module_name:
        error = unknown_name("environment", name, gymnasium.registry)
        raise UsageError(f"{error} For your own, pass package.module:factory.{registry.atari_hint(name)}")
    if os.getcwd() not in sys.path:  # the command line, unlike `python`, does not look here
        sys.path.append(os.getcwd())
    try:
        module = import_module(module_name)
    except Exception as error:
        raise UsageError(f"Could not import {module_name!r} for the environment: {error}") from error
    if hasattr(module, target):
        return getattr(module, target)
    if registry.find(target) is None:
        raise unknown_name(f"factory in {module_name} named", target, [n for n in dir(module) if n[0] != "_"])
    return target


def as_gymnasium(env: Any) -> Env:
    if isinstance(env, gymnasium.Env):
        return env
    if hasattr(env, "num_envs") or not all(
        hasattr(env, name) for name in ("step", "unwrapped", "action_space")
    ):
        raise UsageError(f"A {type(env).__name__} is no single environment. Pass an id, an Env or a factory.")
    require("shimmy", "gym", "An environment with the old gym interface")
    shimmy = import_module("shimmy.openai_gym_compatibility")
    # Seeding moved into reset() in 0.22, yet steps had four results until 0.26, when seed() went.
    modern = "seed" in signature(env.unwrapped.reset).parameters and not hasattr(env.unwrapped, "seed")
    adapted: Env = (shimmy.GymV26CompatibilityV0 if modern else shimmy.GymV21CompatibilityV0)(env=env)
    return adapted


def takes_config(factory: Any) -> bool:
    """Whether a factory takes its settings as one dict, as those written for training often do."""
    return next(iter(signature(factory).parameters), None) in _CONFIG_NAMES


def call(factory: Any, settings: Mapping[str, Any]) -> Any:
    as_one = takes_config(factory) and not any(name in settings for name in _CONFIG_NAMES)
    return factory(dict(settings)) if as_one else factory(**settings)
