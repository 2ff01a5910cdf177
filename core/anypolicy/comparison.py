"""Agents from any frameworks on the same seeded episodes."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import combinations
from math import comb
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from anypolicy.agent import Agent, checked_agent
from anypolicy.envs import registry
from anypolicy.envs.making import EnvLike, EnvSource
from anypolicy.errors import CheckpointError, UsageError
from anypolicy.loading.load import list_checkpoints, load, make_request
from anypolicy.running.evaluation import evaluate
from anypolicy.running.result import Result
from anypolicy.seeds import checked_seed

if TYPE_CHECKING:
    from anypolicy.statistics import Improvement

log = logging.getLogger("anypolicy")

_ALL_PAIRS_UP_TO = 5


@dataclass(frozen=True)
class Comparison:
    results: Mapping[str, Result]
    partial: bool = False

    @property
    def ranking(self) -> list[str]:
        """By mean return, best first."""
        return sorted(self.results, key=lambda name: -self.results[name].mean)

    @cached_property
    def pairs(self) -> "list[Improvement]":
        """Every pair or, among many agents, the best against each other."""
        from anypolicy.statistics import improvement

        names, pairs = self.ranking, []
        for first, second in combinations(names, 2):
            if len(names) <= _ALL_PAIRS_UP_TO or first == names[0]:
                a, b = self.results[first], self.results[second]
                _, ours, theirs = np.intersect1d(a.table["number"], b.table["number"], return_indices=True)
                pairs.append(
                    improvement(first, second, a.returns[ours], b.returns[theirs], comb(len(names), 2))
                )
        return pairs

    def to_json(self) -> dict[str, Any]:
        agents = [{"name": name, **result.to_json()} for name, result in self.results.items()]
        pairs = [asdict(pair) for pair in self.pairs]
        return {"partial": self.partial, "best": self.ranking[0], "agents": agents, "pairs": pairs}


def compare(
    agents: Mapping[str, Agent] | Sequence[Agent], env: EnvLike = None, **settings: Any
) -> Comparison:
    """`evaluate` each agent with the same `settings`, and compare them episode by episode."""
    if not isinstance(agents, Mapping):
        sources = [getattr(getattr(agent, "description", None), "checkpoint", "agent") for agent in agents]
        agents = dict(zip(short_names(sources), agents, strict=True))
    if not agents:
        raise UsageError("There are no agents to compare.")
    _check_same_environment(agents, env, settings.get("env_kwargs"))
    return _evaluate_each(agents.items(), env, settings)


def compare_checkpoints(
    path: str | os.PathLike[str],
    env: EnvLike = None,
    *,
    load_options: Mapping[str, Any] | None = None,
    **settings: Any,
) -> Comparison:
    """`compare` all of a run's checkpoints, loading one at a time. A damaged one is named and left out."""
    options: dict[str, Any] = {"env": env, "env_kwargs": settings.get("env_kwargs"), **(load_options or {})}
    request = make_request(path, **options)
    options |= {"backend": request.backend, "checkpoint": "last"}
    found = sorted(list_checkpoints(request), key=lambda each: (each.trial, each.number or 0))

    def each_agent() -> Iterator[tuple[str, Agent]]:
        first: dict[str, Agent] = {}
        for name, checkpoint in zip(short_names([str(each.path) for each in found]), found, strict=True):
            try:
                agent = load(checkpoint.path, **options)
            except CheckpointError as error:
                log.warning("Leaving out %s. %s", name, error)
                continue
            first = first or {name: agent}
            _check_same_environment({**first, name: agent}, env, settings.get("env_kwargs"))
            yield name, agent
        if not first:
            raise CheckpointError(f"{request.path} holds no checkpoint that can be read.")

    return _evaluate_each(each_agent(), env, settings)


def _evaluate_each(
    agents: Iterable[tuple[str, Agent]], env: EnvLike, settings: Mapping[str, Any]
) -> Comparison:
    settings = {**settings, "seed": checked_seed(settings.get("seed", 0))}
    results: dict[str, Result] = {}
    try:
        for name, agent in agents:
            results[name] = evaluate(agent, env, **settings)
            if results[name].partial:
                raise KeyboardInterrupt
    except KeyboardInterrupt:
        if not results:
            raise
        return Comparison(results, partial=True)
    return Comparison(results)


def _check_same_environment(
    agents: Mapping[str, Agent], env: EnvLike, kwargs: Mapping[str, Any] | None
) -> None:
    """Each agent brings its stored settings, which must not make the task another one."""
    recipes = {name: checked_agent(agent).environment for name, agent in agents.items()}
    made = {}
    for name, recipe in recipes.items():
        source = EnvSource.resolve(recipe, env, kwargs)
        if source.is_id:  # an Atari game's settings belong to the agent's preprocessing
            own = {} if registry.is_atari(source.origin) else {**source.origin.kwargs, **source.kwargs}
            made[name] = source.name, own
    for (first, one), (second, other) in combinations(made.items(), 2):
        if one != other:
            raise UsageError(
                f"{first} would play {one[0]} {one[1] or ''} and {second} {other[0]} {other[1] or ''}. "
                "Pass env= and env_kwargs= (--env, --env-kwarg), so that both play the same episodes."
            )


def short_names(paths: Sequence[str]) -> list[str]:
    """What is left of each path without the folders and endings that all share. Twins are numbered."""
    parts = [list(Path(path).parts) or ["agent"] for path in paths]
    for end in (0, -1):
        while min(map(len, parts), default=0) > 1 and len({each[end] for each in parts}) == 1:
            parts = [each[1:] if end == 0 else each[:-1] for each in parts]
    names = ["/".join(each) for each in parts]
    return [name if names.count(name) == 1 else f"{name} #{index + 1}" for index, name in enumerate(names)]
