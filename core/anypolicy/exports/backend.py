"""The backend that reads our own exports."""

from dataclasses import replace
from pathlib import Path

from anypolicy.description import Fact
from anypolicy.engine.agent import GraphAgent
from anypolicy.errors import unknown_name
from anypolicy.hookspecs import hookimpl
from anypolicy.loading.checkpoints import Checkpoint
from anypolicy.loading.files import Files
from anypolicy.loading.request import Request

_SIGNATURE = b"\x12\x09anypolicy"  # the producer's name, which follows the IR version


def is_onnx(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return path.suffix.lower() == ".onnx" or _SIGNATURE in file.read(16)


@hookimpl
def anypolicy_claim(path: Path, files: Files) -> bool:
    return is_onnx(path)


@hookimpl
def anypolicy_load(request: Request, checkpoint: Checkpoint) -> GraphAgent:
    from anypolicy.exports.format import from_bytes

    program = from_bytes(request.files.check(checkpoint.path).read_bytes(), checkpoint.path)
    interface = program.interface
    for tap in request.taps:
        if tap not in interface.outputs:
            raise unknown_name("tap in this export named", tap, interface.outputs)
    request.space("observation_space", interface.observation_space)
    request.space("action_space", interface.action_space)
    source = interface.description
    facts = (Fact("exported from", source.checkpoint, f"the {source.backend} backend"), *source.facts)
    described = replace(source, backend=request.backend, checkpoint=str(checkpoint.path), facts=facts)
    return GraphAgent(program).described(description=described)
