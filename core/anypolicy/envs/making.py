"""From an id, a factory or an instance to an environment that an agent can run on."""

import logging
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import gymnasium
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import VectorEnv

from anypolicy.agent import Agent, checked_agent
from anypolicy.envs import own, registry
from anypolicy.envs.recipe import EnvInfo, EnvRecipe
from anypolicy.envs.wrapping import Env, Preprocessed, preprocess, preprocessing_of
from anypolicy.errors import AnyPolicyError, UsageError, listing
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
        if env is None:
            if recipe.id is None or registry.find(recipe.id) is None:
                named = (
                    f"names {recipe.id!r}, which is not registered" if recipe.id else "names no environment"
                )
                hint = registry.atari_hint(recipe.id or "")
                raise UsageError(f"The checkpoint {named}. Pass env= (--env).{hint}")
            env = recipe.id
        elif isinstance(env, str) and registry.find(env) is None:
            env = own.import_named(env)

        origin, notices = env, []
        settings: dict[str, Any] = {}
        if isinstance(env, str) and (spec := registry.find(env)):
            origin, applies = spec, registry.same_task(recipe.id, spec)
            notices += [] if env.endswith(spec.id) else [f"{env} is retired; using its successor {spec.id}."]
            settings |= recipe.atari_kwargs if registry.is_atari(spec) else {}
        elif own.is_factory(env):
            applies = own.takes_config(env)
        elif kwargs:
            raise UsageError("An environment that already exists takes no settings. Pass its id instead.")
        else:
            applies = False

        stored = {key: value for key, value in recipe.kwargs.items() if key not in ("render_mode", *kwargs)}
        if applies and (lost := [name for name in recipe.unreadable_kwargs if name not in kwargs]):
            raise UsageError(
                f"The stored environment settings {listing(lost)} are not plain data. Give them again as "
                "env_kwargs=, or pass a factory without arguments."
            )
        if stored and not applies:
            notices.append(
                f"Training's environment had the settings {stored}. We do not apply them to yours."
            )
        settings = {key: value for key, value in settings.items() if key not in kwargs} | (
            stored if applies else {}
        )
        if settings:
            notices.append(f"Making {cls(origin).name} with the agent's settings: {settings}")
        return cls(origin, {**settings, **kwargs}, tuple(notices))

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
        return not self.is_id and not own.is_factory(self.origin)

    def announce(self) -> None:
        for notice in self.notices:
            log.warning("%s", notice)

    def make_bare(self) -> Env:
        try:
            if isinstance(self.origin, EnvSpec):
                with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                    return gymnasium.make(self.origin, **{"disable_env_checker": True, **self.kwargs})
            return own.as_gymnasium(self.origin if self.is_instance else own.call(self.origin, self.kwargs))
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
    if not registry.same_task(recipe.id, spec):
        recipe = replace(recipe, kwargs={}, unreadable_kwargs=())
    plain = {key: value for key, value in kwargs.items() if isinstance(value, str | int | float | None)}
    lost = {*recipe.unreadable_kwargs, *kwargs} - plain.keys()
    return replace(recipe, id=env, kwargs={**recipe.kwargs, **plain}, unreadable_kwargs=tuple(sorted(lost)))


def check_spaces(agent: Agent, observations: Space, actions: Space, name: str) -> None:
    for kind, wanted, given in (
        ("observation", agent.observation_space, observations),
        ("action", agent.action_space, actions),
    ):
        if not fits(wanted, given, actions=kind == "action"):
            raise UsageError(
                f"The {kind} space of {name} is {summary(given)}, but this agent's is {summary(wanted)}. "
                "Pass the environment that it was trained on, with the same wrappers."
            )
