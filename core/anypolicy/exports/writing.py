"""`export`."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from anypolicy.agent import Agent, checked_agent
from anypolicy.checks.inputs import each_mode, results
from anypolicy.engine.agent import GraphAgent
from anypolicy.errors import AnyPolicyError, UsageError
from anypolicy.exports.format import from_bytes, to_model
from anypolicy.saving import checked_target, replacing


def export(agent: Agent, path: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
    """Write one ONNX file that acts as the agent does. It is read back and compared before it is kept."""
    if not isinstance(checked_agent(agent), GraphAgent):
        raise UsageError(
            "Only an agent that was rebuilt from data can be exported. Load it without trust_code."
        )
    assert isinstance(agent, GraphAgent)
    target = checked_target(path, overwrite)
    with replacing(target) as scratch:
        scratch.write_bytes(to_model(_portable(agent).program).SerializeToString())
        copy = GraphAgent(from_bytes(scratch.read_bytes(), target))
        for inputs in each_mode(agent):
            ours, theirs = (results(each, inputs.step(each)) for each in (agent, copy))
            for name, values in ours.items():
                if not np.array_equal(values, theirs[name], equal_nan=True):
                    raise AnyPolicyError(f"The export differs from the agent in {name}, so it was not kept.")
    return target


def _portable(agent: GraphAgent) -> GraphAgent:
    """An export gets passed around: it names its source, but not the folders above it."""
    source, outputs = agent.description, agent.program.interface.outputs
    above = str(Path(source.checkpoint).parent.parent).rstrip(os.sep) + os.sep

    def short(text: str) -> str:
        return text.replace(above, "") if len(above) > 2 else text

    described = replace(
        source,
        checkpoint=short(source.checkpoint),
        facts=tuple(
            replace(fact, value=short(fact.value), source=short(fact.source)) for fact in source.facts
        ),
        notes=tuple(map(short, source.notes)),
        layers={name: shape for name, shape in source.layers.items() if name in outputs},
    )
    return agent.described(description=described)
