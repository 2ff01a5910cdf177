"""Stable-Baselines3 agents for anypolicy.

This module is imported at every load, cached ones too, so each hook imports what only it needs.
"""

from collections.abc import Sequence
from pathlib import Path

from anypolicy.plugin import Agent, Blueprint, Checkpoint, Files, Option, Request, hookimpl
from anypolicy_sb3 import runs


@hookimpl
def anypolicy_claim(path: Path, files: Files) -> bool:
    return bool(runs.models(path, files))


@hookimpl
def anypolicy_options() -> Sequence[Option]:
    return [
        Option("vecnormalize", Path, "The VecNormalize statistics that belong to the model."),
        Option("skip_vecnormalize", bool, "Act without statistics: training did not normalise observations."),
        Option("frame_stack", int, "How many observations VecFrameStack joined in training."),
        Option("atari_wrapper", bool, "Whether training used AtariWrapper with its defaults."),
    ]


@hookimpl
def anypolicy_checkpoints(request: Request) -> Sequence[Checkpoint]:
    return runs.checkpoints(request)


@hookimpl
def anypolicy_load(request: Request, checkpoint: Checkpoint) -> Blueprint:
    from anypolicy_sb3.policies import rebuild

    return rebuild(request, checkpoint.path)


@hookimpl
def anypolicy_load_native(request: Request, checkpoint: Checkpoint) -> Agent:
    from anypolicy_sb3.native import restore

    return restore(request, checkpoint)
