"""Telling RLlib's layouts apart by their files' names, and finding a run's checkpoints."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from anypolicy.plugin import Checkpoint, CheckpointError, Files

Layout = Literal["single file", "old stack", "policy", "new stack", "module"]

STATE_SUFFIX = r"\.(pkl|pt|msgpack|msgpck)"
_SINGLE_FILE = r"checkpoint-\d+"
_METADATA = ".tune_metadata"
_FOLDER_SIGNS: dict[Layout, str] = {
    "new stack": "learner_group",
    "policy": "policy_state" + STATE_SUFFIX,
    "module": "module_state" + STATE_SUFFIX,
    "old stack": rf"algorithm_state{STATE_SUFFIX}|rllib_checkpoint\.json",
}
_PICKLED_FIRST_KEY = re.compile(rb"\x80[\x02-\x05].{1,20}?(worker|weights)[\x94q]", re.DOTALL)
_DEEPEST_PART = 4  # learner_group/learner/rl_module/<id>
_DEEPEST_RUN = 3  # experiment/trial/checkpoint
_MOST_FOLDERS_TO_CLAIM = 2000


@dataclass(frozen=True)
class Location:
    layout: Layout
    root: Path
    """The checkpoint's folder. For a single file, or a renamed policy's, that file."""
    policy: str | None = None
    """The policy whose own folder the path is in, if any."""


def locate(files: Files, path: Path) -> Location | None:
    """The checkpoint that a path is, or is part of."""
    if path.is_file():
        state = path.with_name(re.sub(re.escape(_METADATA) + "$", "", path.name, flags=re.I) or path.name)
        if re.fullmatch(_SINGLE_FILE, state.name, re.I):
            return Location("single file", state)
        first_key = _first_key(state)
        if first_key == b"worker" and not re.match("algorithm_state", state.name, re.I):
            return Location("single file", state)
        if first_key == b"weights" and not re.match("policy_state", state.name, re.I):
            return Location("policy", state)
        if not re.fullmatch(rf"(\w+_)?(state|args){STATE_SUFFIX}|rllib_checkpoint\.json", path.name, re.I):
            return None
        path = path.parent
    for depth, root in enumerate([path, *path.parents][: _DEEPEST_PART + 1]):
        inside = [part.lower() for part in path.parts[len(root.parts) :]]
        if inside[:1] == ["learner_group"]:
            return Location("new stack", root, path.name if depth == _DEEPEST_PART else None)
        if inside[:1] == ["policies"] and depth <= 2 and _layout(files, root) == "old stack":
            return Location("old stack", root, path.name if depth == 2 else None)
    layout = _layout(files, path)
    return layout and Location(layout, path)


def _layout(files: Files, folder: Path) -> Layout | None:
    for layout, sign in _FOLDER_SIGNS.items():
        if files.match(folder, sign):
            return layout
    policies = files.find(folder, "policies")
    if policies and any(files.match(each, _FOLDER_SIGNS["policy"]) for each in files.folders(policies)):
        return "old stack"
    return None


def _first_key(file: Path) -> bytes | None:
    """How a renamed state file is known."""
    try:
        with file.open("rb") as stream:
            start = _PICKLED_FIRST_KEY.match(stream.read(40))
    except OSError:
        return None
    return start and start[1]


def _single_files(files: Files, folder: Path) -> list[Path]:
    """Also those of which only the metadata is left, so that loading can say so."""
    states = {each.name.lower(): each for each in files.match(folder, _SINGLE_FILE) if not each.is_dir()}
    for metadata in files.match(folder, ".+" + re.escape(_METADATA)):
        states.setdefault(metadata.stem.lower(), metadata.with_suffix(""))
    return list(states.values())


def _walk(files: Files, top: Path) -> Iterator[tuple[Path, list[Path]]]:
    """Each folder of a run, with the checkpoints that it is or directly holds."""
    waiting = deque([(top, 0)])
    while waiting:
        folder, depth = waiting.popleft()
        found = [folder] if _layout(files, folder) else _single_files(files, folder)
        yield folder, found
        if found != [folder] and depth < _DEEPEST_RUN:
            below = files.folders(folder)
            waiting.extend(
                (each, depth + 1) for each in below if not re.match(r"\.|checkpoint_tmp", each.name)
            )


def is_rllib(files: Files, path: Path) -> bool:
    if locate(files, path):
        return True
    for _, (folder, found) in zip(range(_MOST_FOLDERS_TO_CLAIM), _walk(files, path), strict=False):
        if found or len(files.match(folder, r"params\.pkl|result\.json")) == 2:
            return True
    return False


def checkpoints(files: Files, path: Path) -> list[Checkpoint]:
    if location := locate(files, path):
        return [Checkpoint(path, _number(location.root))]
    listed = []
    for folder, found in _walk(files, path):
        trial = "/".join(folder.parts[len(path.parts) : -1])
        listed += [Checkpoint(each, _number(each), trial) for each in found]
    return listed


def location_of(files: Files, checkpoint: Checkpoint) -> Location:
    if location := locate(files, checkpoint.path):
        return location
    files.check(checkpoint.path)
    raise CheckpointError(f"{checkpoint.path} is damaged or is no RLlib checkpoint. Copy it again.")


def _number(root: Path) -> int | None:
    names = [root.name] if root.is_dir() else [root.name, root.parent.name]
    numbered = (re.fullmatch(r"checkpoint[-_](\d+)", name, re.I) for name in names)
    return next((int(match[1]) for match in numbered if match), None)
