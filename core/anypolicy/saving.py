"""Writing a file so that a failure or a kill leaves the earlier one whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from anypolicy.errors import UsageError


def checked_target(path: str | os.PathLike[str], overwrite: bool) -> Path:
    """Refuse a path that can't be written, before any work is spent on it."""
    target = Path(path).expanduser()
    if target.is_dir():
        raise UsageError(f"{target} is a folder. Name a file to write.")
    if target.exists() and not overwrite:
        raise UsageError(f"{target} exists. Pass overwrite=True (--overwrite) to replace it.")
    if not target.parent.is_dir():
        raise UsageError(f"Cannot write {target}: there is no folder {target.parent}. Create it first.")
    return target


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """A scratch path with the same suffix, which takes the target's place if the block succeeds."""
    target = target.resolve()
    scratch = target.with_name(f".partial-{os.urandom(6).hex()}{target.suffix}")
    try:
        yield scratch
        scratch.replace(target)
    except OSError as error:
        raise UsageError(f"Cannot write {target}: {error.strerror or error}. Choose another path.") from error
    finally:
        scratch.unlink(missing_ok=True)
