"""Finding the checkpoints of a log folder."""

import re
from contextlib import suppress
from pathlib import Path

from anypolicy.plugin import Checkpoint, CheckpointError, Files, Request

_SUFFIX = r"\.(?:index|data-\d{5}-of-\d{5})"
_NUMBERED = re.compile(r"ckpt-(\d+)", re.IGNORECASE)
_FIRST_KEYS = re.compile(rb"_CHECKPOINTABLE_OBJECT_GRAPH.{1,60}(agent/|loss_fn/)", re.DOTALL)
_FOLDER_DEPTH = 2
_MOST_FOLDERS = 200


def bundles(path: Path, files: Files) -> list[Path]:
    """The prefixes of SEED's checkpoints at or under a path."""
    if path.is_dir():
        folders = [path]
        for _ in range(_FOLDER_DEPTH + 1):
            if found := [prefix for folder in folders for prefix in _bundles_in(folder, ".+", files)]:
                return found
            folders = [inner for folder in folders for inner in files.folders(folder)][:_MOST_FOLDERS]
        return []
    if path.name.lower() in ("checkpoint", "learner.gin", "learner_flags.txt"):
        return _bundles_in(path.parent, ".+", files)
    return _bundles_in(path.parent, re.escape(_stem(path)), files)


def checkpoints(request: Request) -> list[Checkpoint]:
    from anypolicy.readers import read_pointer

    prefixes, found = bundles(request.path, request.files), []
    for folder in dict.fromkeys(prefix.parent for prefix in prefixes):
        newest = read_pointer(request.files, folder) or ""
        if newest and not request.files.match(folder, re.escape(newest) + _SUFFIX):
            request.note(f"{folder / 'checkpoint'} calls {newest} the newest, but its files are not there.")
        trial = str(folder.relative_to(request.path)) if request.path in folder.parents else ""
        found += [
            Checkpoint(prefix, _number(prefix), trial, current=prefix.name.lower() == newest.lower())
            for prefix in prefixes
            if prefix.parent == folder
        ]
    return found


def _bundles_in(folder: Path, stem: str, files: Files) -> list[Path]:
    names = {_stem(file).lower(): _stem(file) for file in files.match(folder, stem + _SUFFIX)}
    prefixes = [folder / name for name in names.values()]
    return [prefix for prefix in prefixes if _number(prefix) is not None or _holds_agent(prefix, files)]


def _holds_agent(prefix: Path, files: Files) -> bool:
    """A renamed bundle is known by its first keys, which its index holds uncompressed."""
    with suppress(CheckpointError), files.open(files.require(prefix.parent, f"{prefix.name}.index")) as index:
        return bool(_FIRST_KEYS.search(index.read(256)))
    return False


def _stem(path: Path) -> str:
    return re.sub(_SUFFIX + "$", "", path.name, flags=re.IGNORECASE)


def _number(prefix: Path) -> int | None:
    return int(match[1]) if (match := _NUMBERED.fullmatch(prefix.name)) else None
