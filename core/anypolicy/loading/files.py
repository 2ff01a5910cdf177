"""The one way to look at a checkpoint's files. Each look is noted, so that the cache can repeat it."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from anypolicy.errors import CheckpointError
from anypolicy.limits import MAX_FILE_BYTES, MAX_TEXT_BYTES, check_limit

_LFS_POINTER = b"version https://git-lfs"


def _names(folder: str, pattern: str) -> list[str]:
    try:
        names = os.listdir(folder)
    except OSError:
        return []
    # macOS leaves "._name" beside each file that it copies to another file system.
    wanted = re.compile(pattern, re.IGNORECASE).fullmatch
    return sorted(name for name in names if wanted(name) and not name.startswith(("._", "__MACOSX")))


def _folders(folder: str) -> list[str]:
    return [name for name in _names(folder, ".*") if os.path.isdir(os.path.join(folder, name))]


def _digest(path: str) -> str | None:
    try:
        if not os.path.isfile(path) or os.path.getsize(path) > MAX_FILE_BYTES:
            return None
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


LOOKS: dict[str, Callable[..., Any]] = {"names": _names, "folders": _folders, "digest": _digest}


class Files:
    """Names match in any letter case."""

    def __init__(self) -> None:
        self.seen: dict[tuple[str, ...], Any] = {}

    def match(self, folder: Path, pattern: str) -> list[Path]:
        """The entries of a folder whose whole name matches a regular expression, sorted."""
        return [folder / name for name in self._look("names", str(folder), pattern)]

    def folders(self, folder: Path) -> list[Path]:
        return [folder / name for name in self._look("folders", str(folder))]

    def find(self, folder: Path, *names: str) -> Path | None:
        """`folder / names`, if it exists."""
        for name in names:
            found = self.match(folder, re.escape(name))
            if not found:
                return None
            if len(found) > 1 and folder / name not in found:
                raise CheckpointError(f"{found[0]} and {found[1].name} differ only in case. Remove one.")
            folder = found[0] if len(found) == 1 else folder / name
        return folder

    def require(self, folder: Path, *names: str) -> Path:
        if found := self.find(folder, *names):
            return found
        raise CheckpointError(
            f"{folder.joinpath(*names)} is missing. Copy the whole checkpoint again or, if training is "
            "still writing it, wait."
        )

    def check(self, path: Path, limit: int = MAX_FILE_BYTES, *, may_be_empty: bool = False) -> Path:
        """Note a file as read and check that it can be. For files that another library opens."""
        try:
            if not path.is_file():
                raise CheckpointError(f"{path} is missing or is not a plain file. Copy the checkpoint again.")
            check_limit(path.stat().st_size, limit, f"bytes in {path}")
            with path.open("rb") as file:
                start = file.read(len(_LFS_POINTER))
        except OSError as error:
            raise CheckpointError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from error
        if start == _LFS_POINTER:
            raise CheckpointError(f"{path} is a Git LFS pointer, not the file itself. Run: git lfs pull")
        if not start and not may_be_empty:
            raise CheckpointError(f"{path} is empty. Training may still be writing it, or a copy failed.")
        self._look("digest", str(path))
        return path

    @contextmanager
    def open(self, path: Path) -> Iterator[BinaryIO]:
        with self.check(path).open("rb") as file:
            yield file

    def text(self, path: Path) -> str:
        self.check(path, MAX_TEXT_BYTES, may_be_empty=True)
        return path.read_text(encoding="utf-8-sig", errors="replace")

    def _look(self, *question: str) -> Any:
        if question not in self.seen:
            self.seen[question] = LOOKS[question[0]](*question[1:])
        return self.seen[question]
