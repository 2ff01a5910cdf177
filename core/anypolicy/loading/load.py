"""`load`, and the steps that other commands share with it."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from inspect import signature
from numbers import Integral
from pathlib import Path
from typing import Any

from anypolicy.agent import Agent
from anypolicy.description import Description
from anypolicy.engine.agent import GraphAgent
from anypolicy.envs.making import EnvLike, naming
from anypolicy.errors import AnyPolicyError, CheckpointError, UnsupportedError, UsageError, listing
from anypolicy.host import host
from anypolicy.loading import cache
from anypolicy.loading.blueprint import Blueprint
from anypolicy.loading.checkpoints import Checkpoint, select
from anypolicy.loading.locating import claimant, locate
from anypolicy.loading.options import parse_options
from anypolicy.loading.request import Request
from anypolicy.spaces import Space, to_json
from anypolicy.stepper import Stepper


def load(
    path: str | os.PathLike[str],
    *,
    backend: str | None = None,
    checkpoint: str | int = "last",
    policy: str | None = None,
    env: EnvLike = None,
    env_kwargs: Mapping[str, Any] | None = None,
    observation_space: Space | None = None,
    action_space: Space | None = None,
    taps: Sequence[str] = (),
    assume_defaults: bool = False,
    trust_code: bool = False,
    code: str | os.PathLike[str] | None = None,
    python: str | os.PathLike[str] | None = None,
    **backend_options: Any,
) -> Agent:
    """The agent in a checkpoint's file, prefix or folder, or in a run's folder.

    `checkpoint` is "last", "best" or a number. `env` supplies spaces that the files lack. Any other
    fact that they lack is asked for, unless `assume_defaults` takes the framework's default. `taps`
    adds layers to `step.outputs`. With `trust_code`, the real framework in the interpreter `python`
    runs the checkpoint, after your file `code`; without it, nothing in the checkpoint runs.
    """
    arguments = {name: value for name, value in locals().items() if name != "backend_options"}
    agent = load_request(make_request(**arguments, **backend_options))
    for note in getattr(agent, "description", Description()).notes:
        logging.getLogger("anypolicy").warning("%s", note)
    return agent


def make_request(path: str | os.PathLike[str], **arguments: Any) -> Request:
    """Check `load`'s arguments and find the backend."""
    bound = signature(load).bind(path, **arguments)
    bound.apply_defaults()
    given = dict(bound.arguments)
    found, backend = locate(given.pop("path")), given.pop("backend")
    backend = claimant(found) if backend is None else str(backend).lower()
    host().check_backend(backend)
    if not given["trust_code"] and (given["code"] or given["python"]):
        raise UsageError(
            "code= and python= run the real framework on the checkpoint. Pass trust_code=True too."
        )
    for name in ("observation_space", "action_space"):
        if given[name] is not None:
            to_json(given[name])
    declared = host().call(backend, "options") or ()
    options = parse_options(backend, declared, given.pop("backend_options"), list(bound.arguments)[1:-1])
    taps, choice = given.pop("taps"), _checked_choice(given.pop("checkpoint"))
    given |= {
        "taps": (taps,) if isinstance(taps, str) else tuple(taps),
        "code": given["code"] and Path(given["code"]).expanduser().absolute(),
        "python": given["python"] and os.fspath(given["python"]),
        "env_kwargs": given["env_kwargs"] or {},
    }
    return Request(found, backend, choice, options=options, wants_scores=choice == "best", **given)


def _checked_choice(choice: Any) -> str | int:
    if isinstance(choice, Integral) or str(choice).isdecimal():
        return int(choice)
    if str(choice).lower() not in ("best", "last"):
        raise UsageError(f'checkpoint must be "best", "last" or a number, not {choice!r}.')
    return str(choice).lower()


def load_request(request: Request) -> Agent:
    if request.trust_code:
        return _load_native(request)
    entry = cache.entry_for(request)
    if program := cache.fetch(entry, request):
        return _with_env(request, GraphAgent(program))
    agent = build(request, choose(request, list_checkpoints(request)))
    if request.missing:
        raise request.missing_facts()
    if isinstance(agent, GraphAgent):
        with reading(request):
            Stepper(agent, 1, deterministic=True).act()  # a graph that cannot run fails here, not later
        cache.store(entry, request, agent.program)
        return _with_env(request, agent)
    return agent


def _with_env(request: Request, agent: GraphAgent) -> GraphAgent:
    """An id given to `load` becomes the agent's own environment."""
    recipe = naming(agent.environment, request.env, request.env_kwargs)
    return agent if recipe is agent.environment else agent.described(environment=recipe)


def list_checkpoints(request: Request) -> Sequence[Checkpoint]:
    found = call_backend(request, "checkpoints")
    return [Checkpoint(request.path)] if found is None else list(found)


def choose(request: Request, found: Sequence[Checkpoint]) -> Checkpoint:
    request.option("metric")
    return select(found, request.choice, request.option("mode") == "min", request.path)


def build(request: Request, checkpoint: Checkpoint) -> Agent:
    """Read and lower one checkpoint. The agent must not act if `request.missing` then holds anything."""
    loaded = call_backend(request, "load", checkpoint=checkpoint)
    if isinstance(loaded, Blueprint):
        with reading(request):
            from anypolicy.graph.lowering import lower

            program = lower(loaded, request.taps)
            described = replace(describe(request, checkpoint), layers=program.interface.description.layers)
            return GraphAgent(program).described(description=described)
    if not isinstance(loaded, Agent):
        raise CheckpointError(f"The {request.backend} backend found no agent at {checkpoint.path}.")
    return loaded


def describe(request: Request, checkpoint: Checkpoint) -> Description:
    unused = [name for name in request.options if name not in request.options_read]
    notes = [f"This checkpoint has no use for the option {listing(unused)}."] if unused else []
    facts = tuple(request.facts.values())
    return Description(request.backend, str(checkpoint.path), facts, (*request.notes, *notes))


def _load_native(request: Request) -> Agent:
    checkpoint = choose(request, list_checkpoints(request))
    agent: Agent | None = call_backend(request, "load_native", checkpoint=checkpoint)
    if agent is None:
        raise UsageError(f"The {request.backend} backend has no native route. Leave out trust_code.")
    return agent


def call_backend(request: Request, hook: str, **arguments: Any) -> Any:
    with reading(request):
        return host().call(request.backend, hook, request=request, **arguments)


@contextmanager
def reading(request: Request) -> Iterator[None]:
    """Files can be wrong in more ways than a backend foresees. None of them is a traceback."""
    try:
        yield
    except UnsupportedError as error:
        if request.missing:  # a stand-in may be what did not fit
            raise UnsupportedError(f"{request.missing_facts()}\nAs things stand: {error}") from error
        raise
    except AnyPolicyError:
        raise
    except Exception as error:
        raise CheckpointError(
            f"The {request.backend} backend could not read {request.path} ({type(error).__name__}: "
            f"{str(error)[:300]}). The files are damaged, or are laid out in a way that it does not know."
        ) from error
