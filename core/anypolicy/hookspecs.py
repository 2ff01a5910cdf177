"""Every hook of the entry-point group `anypolicy`. A backend needs only `claim` and `load`.

The entry point's name is the backend's name. Keep the module that it names light: it is imported
whenever anything is loaded.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pluggy

if TYPE_CHECKING:
    from anypolicy.agent import Agent
    from anypolicy.loading.blueprint import Blueprint
    from anypolicy.loading.checkpoints import Checkpoint
    from anypolicy.loading.files import Files
    from anypolicy.loading.options import Option
    from anypolicy.loading.request import Request
    from anypolicy.loading.tensors import GraphTensors
    from anypolicy.running.episodes import Runner

hookspec = pluggy.HookspecMarker("anypolicy")
hookimpl = pluggy.HookimplMarker("anypolicy")


@hookspec
def anypolicy_claim(path: Path, files: Files) -> bool | None:
    """Whether `path` (a file, a folder or a prefix of file names) is this backend's.

    All backends are asked before one loads, so be quick. Claim a damaged checkpoint too, and say what
    is wrong when loading it.
    """


@hookspec(firstresult=True)
def anypolicy_options() -> Sequence[Option] | None:
    """The backend's own keyword arguments to `load`. Each becomes a command-line flag too."""


@hookspec(firstresult=True)
def anypolicy_extras() -> Mapping[str, Sequence[str]] | None:
    """The extras that the backend needs, each with the top-level modules that it brings."""


@hookspec(firstresult=True)
def anypolicy_checkpoints(request: Request) -> Sequence[Checkpoint] | None:
    """The checkpoints at or under `request.path`. Without this hook, the path is the checkpoint."""


@hookspec(firstresult=True)
def anypolicy_load(request: Request, checkpoint: Checkpoint) -> Blueprint | Agent | None:
    """Read one checkpoint as data, through `request.files`.

    A `Blueprint` is lowered to ONNX, cached and exportable; its graph declares the state and the reset
    rules. Any other `Agent` is used as it is.
    """


@hookspec(firstresult=True)
def anypolicy_tensors(request: Request, checkpoint: Checkpoint) -> GraphTensors | None:
    """The tensors of the graph that the checkpoint stores, if it stores one."""


@hookspec(firstresult=True)
def anypolicy_load_native(request: Request, checkpoint: Checkpoint) -> Agent | None:
    """Restore the checkpoint in the real framework. Called only under `trust_code=True`."""


@hookspec(firstresult=True)
def anypolicy_check_export(request: Request, checkpoint: Checkpoint, export: Path) -> Sequence[str] | None:
    """Compare a file that the framework exported with the checkpoint, reading both as data.

    Returns what is wrong with it (nothing if it is right), or None if the format is not this backend's.
    """


@hookspec(firstresult=True)
def anypolicy_runner(name: str, settings: Mapping[str, Any]) -> Runner | None:
    """The runner of this name, if it is this plugin's. `settings` may hold `workers` and `address`."""
