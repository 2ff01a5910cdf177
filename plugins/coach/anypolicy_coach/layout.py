"""Recognising Coach's folders."""

import re
from contextlib import suppress
from pathlib import Path

from anypolicy.plugin import CheckpointError, Files

STEP_NAME = r"(\d+)_Step-(\d+)\.ckpt"
BUNDLE_FILE = r"(.+)\.(?:index|meta|data-\d{5}-of-\d{5})"
DUMP_NAME = r"(?:worker_\d+\..*|.*graph_\d+)\.json"
MARKER = ".coach_checkpoint"

_OWN_KEY = re.compile(rb"\w+/\w+/\w+/(online|global)/")


def checkpoint_folders(files: Files, path: Path) -> list[Path]:
    """The folders of bundles that a file, a prefix, an experiment or a folder of experiments leads to."""
    if not path.is_dir():
        if re.fullmatch(DUMP_NAME, path.name, re.IGNORECASE):
            return checkpoint_folders(files, path.parent)
        ours = names_folder(path) or bundle_prefix(files, path)
        return [path.parent] if ours and _holds_checkpoints(files, path.parent) else []
    if _holds_checkpoints(files, path):
        return [path]
    inside = files.folders(path)
    deeper = [folder for each in inside for folder in files.match(each, "checkpoint")]
    return [folder for folder in [*inside, *deeper] if _holds_checkpoints(files, folder)]


def names_folder(file: Path) -> bool:
    """Whether a file stands for its whole folder rather than for one bundle."""
    return bool(
        re.fullmatch(rf"checkpoint|{MARKER}|graphdef\.pb|graph\.pbtxt|{DUMP_NAME}", file.name, re.IGNORECASE)
    )


def bundle_prefix(files: Files, path: Path) -> Path | None:
    """The prefix of the bundle that a path names."""
    for pattern in rf"({STEP_NAME}).*", BUNDLE_FILE:
        if match := re.fullmatch(pattern, path.name, re.IGNORECASE):
            return path.with_name(match[1])
    return path if files.match(path.parent, re.escape(path.name) + r"\.(index|meta)") else None


def _holds_checkpoints(files: Files, folder: Path) -> bool:
    if files.match(folder, rf"{MARKER}|{STEP_NAME}\..+"):
        return True
    # Renamed and multi-worker bundles are told by their keys.
    for index in files.match(folder, r".+\.index")[:1]:
        with suppress(CheckpointError), files.open(index) as file:
            return bool(_OWN_KEY.search(file.read(2**16)))
    return False
