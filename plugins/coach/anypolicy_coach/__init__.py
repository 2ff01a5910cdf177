"""Intel Coach 0.12 and 1.0 checkpoints, written with its TensorFlow backend."""

from pathlib import Path

from anypolicy.plugin import (
    RANKING_OPTIONS,
    Agent,
    Blueprint,
    Checkpoint,
    Files,
    GraphTensors,
    Option,
    Request,
    hookimpl,
)
from anypolicy_coach import layout

OPTIONS = (
    Option("parameters", Path, "Coach's parameter dump, if it is not beside the checkpoint folder."),
    Option("normalization_clip", list, "The observation normaliser's [low, high], where the dump is lost."),
    Option("ensemble", str, "How several Q heads agree, where the dump is lost.", ("vote", "mean")),
    Option("epsilon", float, "The chance of a random action when sampling, in place of the dump's."),
    Option("output_tensor", str, "For an unknown head: the tensor of the actions' scores, or a Box action."),
    Option("input_tensors", list, "The tensors to feed observations to, in place of the placeholders."),
    *RANKING_OPTIONS,
)


@hookimpl
def anypolicy_claim(path: Path, files: Files) -> bool:
    return bool(layout.checkpoint_folders(files, path))


@hookimpl
def anypolicy_options() -> tuple[Option, ...]:
    return OPTIONS


@hookimpl
def anypolicy_extras() -> dict[str, list[str]]:
    return {"coach": ["tensorflow"]}


@hookimpl
def anypolicy_checkpoints(request: Request) -> list[Checkpoint]:
    from anypolicy_coach.checkpoints import list_checkpoints

    return list_checkpoints(request)


@hookimpl
def anypolicy_load(request: Request, checkpoint: Checkpoint) -> Blueprint:
    from anypolicy_coach.stored import read_graph

    nodes = read_graph(request.files, checkpoint.path)
    from anypolicy_coach.blueprint import make_blueprint  # needs onnx, which was imported meanwhile

    return make_blueprint(request, checkpoint.path, nodes)


@hookimpl
def anypolicy_tensors(request: Request, checkpoint: Checkpoint) -> GraphTensors:
    from anypolicy_coach.lookup import graph_tensors
    from anypolicy_coach.network import find_network
    from anypolicy_coach.stored import read_graph

    return graph_tensors(find_network(request, read_graph(request.files, checkpoint.path)))


@hookimpl
def anypolicy_load_native(request: Request, checkpoint: Checkpoint) -> Agent:
    from anypolicy_coach.native import load_native

    return load_native(request, checkpoint)
