"""Agents of SEED RL's R2D2, V-trace, SAC and PPO learners."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from anypolicy.plugin import Agent, Blueprint, Checkpoint, Files, Option, Request, hookimpl
from anypolicy_seedrl import runs
from anypolicy_seedrl.options import OPTIONS


@hookimpl
def anypolicy_claim(path: Path, files: Files) -> bool:
    return bool(runs.bundles(path, files))


@hookimpl
def anypolicy_options() -> Sequence[Option]:
    return OPTIONS


@hookimpl
def anypolicy_extras() -> Mapping[str, Sequence[str]]:
    return {"seedrl": ["tensorflow"]}


@hookimpl
def anypolicy_checkpoints(request: Request) -> Sequence[Checkpoint]:
    return runs.checkpoints(request)


@hookimpl
def anypolicy_load(request: Request, checkpoint: Checkpoint) -> Blueprint:
    from anypolicy_seedrl.stored import read

    stored = read(request, checkpoint.path)
    from anypolicy_seedrl.networks import rebuild  # needs onnx, which was imported meanwhile

    return rebuild(request, stored)


@hookimpl
def anypolicy_load_native(request: Request, checkpoint: Checkpoint) -> Agent:
    from anypolicy_seedrl.native import restore

    return restore(request, checkpoint)
