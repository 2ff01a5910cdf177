"""From an id, a factory or an instance to an environment that an agent can run on."""

import logging
import os
import sys
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from importlib import import_module
from inspect import signature
from typing import Any, TypeAlias

import gymnasium
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import VectorEnv

from anypolicy.agent import Agent, checked_agent
from anypolicy.envs import registry
from anypolicy.envs.recipe import EnvInfo, EnvRecipe
from anypolicy.envs.wrapping import Env, Preprocessed, preprocess, preprocessing_of
from anypolicy.errors import AnyPolicyError, UsageError, listing, require, unknown_name
from anypolicy.spaces import Space, fits, summary

EnvLike: TypeAlias = "str | Env | Callable[..., Any] | None"

log = logging.getLogger("anypolicy")


def make_env(agent: Agent, env: EnvLike = None, **env_kwargs: Any) -> Env:
    """The environment with the agent's preprocessing.

    `env` is an id, "package.module:factory", a factory or an instance; without it, the one that the
    checkpoint names. Keyword arguments go to the environment and override stored ones.
    """
    source = EnvSource.resolve(checked_agent(agent).environment, env, env_kwargs)
    source.announce()
    return source.make_for(agent)


@dataclass(frozen=True)
class EnvSource:
    """Makes copies of one environment. It can be sent to a worker."""

    origin: Any
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    notices: tuple[str, ...] = ()

    @classmethod
    def resolve(cls, recipe: EnvRecipe, env: EnvLike, kwargs: Mapping[str, Any] | None = None) -> "EnvSource":
        kwargs = kwargs or {}
        stored = registry.find(recipe.id) if recipe.id else None
        if env is None:
            if recipe.id is None or stored is None:
                named = (
                    f"names {recipe.id!r}, which is not registered" if recipe.id else "names no environment"
                )
                raise UsageError(f"The checkpoint {named}. Pass env= (--env).{_atari_hint(recipe.id or '')}")
            env = recipe.id
        elif isinstance(env, str) and registry.find(env) is None:
            env = _import_named(env)
        if not isinstance(env, str):
            if kwargs and not _is_factory(env):
                raise UsageError("An environment that already exists takes no settings. Pass its id instead.")
            return cls(env, kwargs)

        spec = registry.find(env)
        assert spec is not None
        notices = [] if env.endswith(spec.id) else [f"{env} is retired; using its successor {spec.id}."]
        settings = dict(recipe.atari_kwargs) if registry.is_atari(spec) else {}
        if stored is not None and stored.name == spec.name:
            if lost := [name for name in recipe.unreadable_kwargs if name not in kwargs]:
                raise UsageError(
                    f"The stored settings {listing(lost)} of {spec.id} are not plain data. Give them again "
                    "as environment keyword arguments, or pass a factory."
                )
            settings |= {key: value for key, value in recipe.kwargs.items() if key != "render_mode"}
        if settings := {key: value for key, value in settings.items() if key not in kwargs}:
            notices.append(f"Making {spec.id} with the agent's settings: {settings}")
        return cls(spec, {**settings, **kwargs}, tuple(notices))

    @property
    def name(self) -> str:
        spec = self.origin if isinstance(self.origin, EnvSpec) else getattr(self.origin, "spec", None)
        return str(getattr(spec, "id", None) or getattr(self.origin, "__name__", type(self.origin).__name__))

    @property
    def is_id(self) -> bool:
        return isinstance(self.origin, EnvSpec)

    @property
    def is_instance(self) -> bool:
        """Whether there is only the caller's one environment, which we neither copy nor close."""
        return not self.is_id and not _is_factory(self.origin)

    def announce(self) -> None:
        for notice in self.notices:
            log.warning("%s", notice)

    def make_bare(self) -> Env:
        try:
            if isinstance(self.origin, EnvSpec):
                with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                    return gymnasium.make(self.origin, **{"disable_env_checker": True, **self.kwargs})
            return _as_gymnasium(self.origin if self.is_instance else self.origin(**self.kwargs))
        except AnyPolicyError:
            raise
        except Exception as error:
            raise UsageError(
                f"Could not make the environment {self.name}: {type(error).__name__}: {error}"
            ) from error

    def make_for(self, agent: Agent) -> Env:
        env = preprocess(self.make_bare(), agent.environment, agent.observation_space)
        check_spaces(agent, env.observation_space, env.action_space, self.name)
        return env

    def describe(self, source: str) -> EnvInfo:
        if isinstance(vector := self.origin, VectorEnv):
            return EnvInfo(None, vector.single_observation_space, vector.single_action_space, False, source)
        env = self.make_bare()
        done: Preprocessed | None = preprocessing_of(env)
        bare = done.bare if done else env
        env_id = getattr(env.unwrapped.spec, "id", None)
        info = EnvInfo(
            env_id, bare.observation_space, bare.action_space, hasattr(env.unwrapped, "ale"), source
        )
        if self.is_id:  # a factory may hand out the caller's only instance
            env.close()
        return info


def naming(recipe: EnvRecipe, env: EnvLike, kwargs: Mapping[str, Any]) -> EnvRecipe:
    """The recipe with an id that the caller gave to `load` in place of the stored one."""
    if not isinstance(env, str) or (spec := registry.find(env)) is None:
        return recipe
    stored = registry.find(recipe.id) if recipe.id else None
    if stored is None or stored.name != spec.name:
        recipe = replace(recipe, kwargs={}, unreadable_kwargs=())
    plain = {key: value for key, value in kwargs.items() if isinstance(value, str | int | float | None)}
    lost = {*recipe.unreadable_kwargs, *kwargs} - plain.keys()
    return replace(recipe, id=env, kwargs={**recipe.kwargs, **plain}, unreadable_kwargs=tuple(sorted(lost)))


def check_spaces(agent: Agent, observations: Space, actions: Space, name: str) -> None:
    for kind, own, given in (
        ("observation", agent.observation_space, observations),
        ("action", agent.action_space, actions),
    ):
        if not fits(own, given, actions=kind == "action"):
            raise UsageError(
                f"The {kind} space of {name} is {summary(given)}, but this agent's is {summary(own)}. "
                "Pass the environment that it was trained on, with the same wrappers."
            )


def _is_factory(env: Any) -> bool:
    return isinstance(env, type) or (callable(env) and not hasattr(env, "step"))


def _import_named(name: str) -> Any:
    """What the caller, never a checkpoint, names as "module:factory" or "module:Id-v0"."""
    module_name, _, target = name.rpartition(":")
    if not module_name:
        error = unknown_name("environment", name, gymnasium.registry)
        raise UsageError(f"{error} For your own, pass package.module:factory.{_atari_hint(name)}")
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


def _as_gymnasium(env: Any) -> Env:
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


def _atari_hint(env_id: str) -> str:
    maybe_atari = "-v" in env_id and "ale_py" not in sys.modules
    return " Atari games come with the extra anypolicy[atari]." if maybe_atari else ""
