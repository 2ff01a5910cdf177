"""`inspect`."""

import os
from dataclasses import asdict, replace
from typing import Any

from anypolicy.agent import Agent
from anypolicy.engine.agent import GraphAgent
from anypolicy.errors import MissingFactsError, UnsupportedError, UsageError, unknown_name
from anypolicy.loading.checkpoints import Checkpoint
from anypolicy.loading.load import (
    build,
    call_backend,
    choose,
    describe,
    list_checkpoints,
    load_request,
    make_request,
)
from anypolicy.loading.request import Request
from anypolicy.loading.tensors import GraphTensors
from anypolicy.spaces import summary


def inspect(path: str | os.PathLike[str], *, find: str | None = None, **load_options: Any) -> dict[str, Any]:
    """All that can be told about a checkpoint, as JSON data, even one that `load` would refuse.

    `problem` then says why, and `missing` lists the facts to give. `find` searches the stored graph's
    tensors, or else the layers.
    """
    request = replace(make_request(path, **load_options), wants_scores=True)
    found = list_checkpoints(request)
    report: dict[str, Any] = {
        "backend": request.backend,
        "checkpoint": None,
        "checkpoints": [{**asdict(each), "path": str(each.path)} for each in found],
        "problem": None,
    }
    try:
        checkpoint = choose(request, found)
        report["checkpoint"] = str(checkpoint.path)
        report |= _tensors(request, checkpoint, find)
        agent = load_request(request) if request.trust_code else build(request, checkpoint)
    except (MissingFactsError, UnsupportedError, UsageError) as error:
        # Several trials or policies are worth showing. A name that the caller got wrong is an error.
        if isinstance(error, UsageError) and (load_options.keys() - {"backend", "env", "env_kwargs"} or find):
            raise
        report["problem"] = str(error)
        described = describe(request, Checkpoint(request.path))
    else:
        report |= _agent(agent, request)
        described = getattr(agent, "description", None) or describe(request, checkpoint)
    report |= {"facts": [asdict(fact) for fact in described.facts], "notes": list(described.notes)}
    report |= {
        "missing": list(request.missing.values()),
        "layers": {k: list(v) for k, v in described.layers.items()},
    }
    if find and "found" not in report:
        hits = [(name, shape) for name, shape in described.layers.items() if find.lower() in name.lower()]
        if not hits:
            raise unknown_name("layer matching", find, described.layers)
        report["found"] = [
            {"name": name, "op": "layer", "shape": [None, *shape], "role": "acting"} for name, shape in hits
        ]
    return report


def _tensors(request: Request, checkpoint: Checkpoint, find: str | None) -> dict[str, Any]:
    tensors: GraphTensors | None = call_backend(request, "tensors", checkpoint=checkpoint)
    if tensors is None:
        return {}
    named = {
        key: value for key, value in asdict(replace(tensors, everything=())).items() if key != "everything"
    }
    named["action"] = [tensors.outputs.get(key, key) for key in tensors.action]
    return {"tensors": named, **({"found": [asdict(hit) for hit in tensors.find(find)]} if find else {})}


def _agent(agent: Agent, request: Request) -> dict[str, Any]:
    recipe, outputs = (
        agent.environment,
        agent.program.interface.outputs if isinstance(agent, GraphAgent) else {},
    )
    spaces = ("observation_space", "action_space")
    return {
        **{name: None if name in request.missing else summary(getattr(agent, name)) for name in spaces},
        "state": [asdict(field) for field in agent.state_spec],
        "reads_reward": agent.state_spec.reward is not None,
        "carries_over": agent.state_spec.carries_over,
        "can_sample": agent.noise_size is not None,
        "environment": {"id": recipe.id, "kwargs": {**recipe.atari_kwargs, **recipe.kwargs}},
        "preprocessing": [str(step) for step in recipe.wrappers],
        "outputs": {name: list(shape) for name, (shape, _) in outputs.items()},
    }
