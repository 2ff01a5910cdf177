"""Finding saved models: a zip, an unzipped one, or a folder of them."""

import re
import zipfile
from contextlib import suppress
from pathlib import Path

from anypolicy.plugin import Checkpoint, CheckpointError, Files, Request

NUMBERED = re.compile(r"(.*)_(\d+)_steps", re.IGNORECASE)
"""How CheckpointCallback names what it saves."""

_BEST = "best_model"  # EvalCallback's name
_FIRST_MEMBER_IS_DATA = re.compile(rb"PK\x03\x04.{22}\x04\x00..data", re.DOTALL)
_FOLDER_DEPTH = 2
_MOST_FOLDERS = 200


def models(path: Path, files: Files) -> list[Path]:
    """The models at a path or, failing that, on the first level below it that has any."""
    if not path.is_dir():
        return [path] if path.is_file() and _is_model(path, files) else []
    folders = [path]
    for _ in range(_FOLDER_DEPTH + 1):
        zips = [
            file for folder in folders for file in files.match(folder, r".+\.zip") if _is_model(file, files)
        ]
        unzipped = [folder for folder in folders if len(files.match(folder, r"data|policy\.pth")) == 2]
        if found := zips or unzipped:
            return found
        folders = [inner for folder in folders for inner in files.folders(folder)][:_MOST_FOLDERS]
    return []


def checkpoints(request: Request) -> list[Checkpoint]:
    """A model under a name of the user's own is the final one, and so comes after the numbered ones."""
    found = models(request.path, request.files)
    if request.choice == "best":
        found = [path for path in found if stem(path).lower() == _BEST] or found
    numbered = {path: match for path in found if (match := NUMBERED.fullmatch(stem(path)))}
    several_series = len({match[1] for match in numbered.values()}) > 1

    def describe(path: Path) -> Checkpoint:
        trial = str(path.parent.relative_to(request.path)) if request.path in path.parent.parents else ""
        if match := numbered.get(path):
            return Checkpoint(path, int(match[2]), str(Path(trial, match[1])) if several_series else trial)
        return Checkpoint(path, trial=trial, current=stem(path).lower() != _BEST)

    return list(map(describe, found))


def stem(model: Path) -> str:
    return model.stem if model.suffix.lower() == ".zip" else model.name


def _is_model(path: Path, files: Files) -> bool:
    # A model is saved under any suffix that it is given. Other files are not worth a digest.
    with (
        suppress(CheckpointError, OSError, ValueError, NotImplementedError, zipfile.BadZipFile),
        files.open(path) if path.suffix.lower() == ".zip" else path.open("rb") as file,
    ):
        # A truncated zip has lost its listing but not its first member, and is ours to diagnose.
        if _FIRST_MEMBER_IS_DATA.match(file.read(34)):
            return True
        return {"data", "policy.pth"} <= set(zipfile.ZipFile(file).namelist())
    return False
