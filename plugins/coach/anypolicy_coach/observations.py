"""From the environment to the network's inputs: the space, the wrappers and the filters between them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict

from anypolicy.graph import Graph, Tensor
from anypolicy.plugin import CheckpointError, EnvInfo, EnvRecipe, Request, Space, box, unsupported
from anypolicy_coach import environment
from anypolicy_coach.checkpoints import missing_statistics, statistics_files
from anypolicy_coach.dump import Dump
from anypolicy_coach.environment import Filter
from anypolicy_coach.filters import Shape, Step, make_step, same_filter, saved_normalisers
from anypolicy_coach.network import Network


@dataclass(frozen=True)
class Observations:
    space: Space
    recipe: EnvRecipe
    steps: dict[str, list[Step]]
    shapes: dict[str, Shape]
    """Of the network's inputs."""

    def filtered(self, graph: Graph) -> dict[str, Tensor]:
        inputs = {}
        for key, steps in self.steps.items():
            x = graph.observation[key] if isinstance(self.space, Dict) else graph.observation
            for step in steps:
                x = step.apply(x)
            if x.shape != self.shapes[key]:
                raise unsupported(f"its filters give {key} the shape {x.shape}, not {self.shapes[key]}")
            inputs[key] = x
        return inputs


def read_observations(
    request: Request, prefix: Path, network: Network, dump: Dump | None, env: EnvInfo | None
) -> Observations:
    shapes = {key: network.shape(name) for key, name in network.inputs.items()}
    saved = saved_normalisers(statistics_files(request.files, prefix))
    chains = _chains(network, dump, saved, prefix)
    wrapped = {key: environment.picture_filters(chain) for key, chain in chains.items()}
    outer = request.observation_space or (env and env.observation_space)
    plain = list(shapes) == ["observation"] and not isinstance(outer, Dict)

    steps, parts = {}, {}
    for key, chain in chains.items():
        if chain:
            request.fact(f"filters of {key}", ", ".join(each.kind for each in chain), chain[0].source)
        steps[key] = [make_step(request, each, saved, prefix) for each in chain[len(wrapped[key]) :]]
        known = outer.spaces.get(key) if isinstance(outer, Dict) else outer
        parts[key] = _input_space(request, shapes[key], wrapped[key], steps[key], known)
    stored = parts["observation"] if plain else Dict(list(parts.items()))
    space = request.space("observation_space", stored, "stored graph")
    if dump:
        return Observations(space, environment.make_recipe(dump, env, wrapped, plain), steps, shapes)
    request.note(
        "Coach's parameter dump was not found, so any filter but a normaliser counts as part of the "
        "environment: pass observations as the network saw them."
    )
    recipe = environment.recipe_without_dump(request, env, space.shape)
    return Observations(space, recipe, steps, shapes)


def _chains(
    network: Network, dump: Dump | None, saved: list[Filter], prefix: Path
) -> dict[str, list[Filter]]:
    if dump is None:
        chains = {key: [each for each in saved if each.key.lower() == key.lower()] for key in network.inputs}
        # Several workers keep a normaliser's sums in the graph, which shows that there was one.
        sums = {node.shapes[0] for name, node in network.nodes.items() if name.endswith("/running_sum")}
        if not saved and sums & {network.shape(name) for name in network.inputs.values()}:
            raise missing_statistics(prefix.parent / "*.srs")
        return chains
    dumped = environment.dumped_filters(dump)
    for file in saved:
        if not any(same_filter(file, each) for chain in dumped.values() for each in chain):
            raise CheckpointError(
                f"{dump.path} lists no normaliser for {file.source.name}, so it is from another run. Name "
                "the right dump with parameters=, or move the checkpoint folder away from this one."
            )
    if "measurements" in network.inputs and dump.agent["algorithm"]["use_accumulated_reward_as_measurement"]:
        raise unsupported("it reads its accumulated reward as a measurement")
    return {key: dumped.get(key, []) for key in network.inputs}


def _input_space(request: Request, shape: Shape, wrapped: list[Filter], steps: list[Step], known: Any) -> Box:
    """What the agent reads of one observation. `known` is the caller's or the environment's space."""
    for step in reversed(steps):
        before = step.shape_before(shape)
        if before is None and not isinstance(known, Box):
            request.missing["observation_space"] = (
                "observation_space: a filter hides it; pass it (no default)"
            )
            raise request.missing_facts()
        shape = before or known.shape
    if any(step.needs_float64 for step in steps):
        return box(-np.inf, np.inf, shape, np.float64)
    if wrapped:
        typed = [each.kind for each in wrapped if each.kind.startswith(("Rescale", "ToUInt8", "RGB", "Clip"))]
        if typed and typed[-1].startswith(("Rescale", "ToUInt8")):
            return box(0, 255, shape, np.uint8)
    elif isinstance(known, Box) and known.shape == shape:
        return box(known.low, known.high, shape, np.uint8 if known.dtype == np.uint8 else np.float32)
    return box(-np.inf, np.inf, shape)
