"""RLlib checkpoints, from Ray 0.8 on."""

from collections.abc import Sequence
from pathlib import Path

from anypolicy.plugin import Agent, Blueprint, Checkpoint, Files, Option, Request, hookimpl
from anypolicy_rllib import finding
from anypolicy_rllib.options import OPTIONS


@hookimpl
def anypolicy_claim(path: Path, files: Files) -> bool:
    return finding.is_rllib(files, path)


@hookimpl
def anypolicy_options() -> Sequence[Option]:
    return OPTIONS


@hookimpl
def anypolicy_checkpoints(request: Request) -> Sequence[Checkpoint]:
    found = finding.checkpoints(request.files, request.path)
    if not request.wants_scores:
        return found
    from anypolicy_rllib.scores import with_scores

    return with_scores(request, found)


@hookimpl
def anypolicy_load(request: Request, checkpoint: Checkpoint) -> Blueprint:
    from anypolicy_rllib.blueprint import make_blueprint
    from anypolicy_rllib.reading import read_checkpoint

    return make_blueprint(request, read_checkpoint(request, checkpoint))


@hookimpl
def anypolicy_load_native(request: Request, checkpoint: Checkpoint) -> Agent:
    from anypolicy_rllib.native import load_native

    return load_native(request, checkpoint)


@hookimpl
def anypolicy_check_export(request: Request, checkpoint: Checkpoint, export: Path) -> Sequence[str] | None:
    from anypolicy_rllib.keras_export import check

    return check(request, checkpoint, export)
