"""From the path that a user typed to the path on disk and the backend that claims it."""

import logging
import os
import re
from pathlib import Path

from anypolicy.errors import AnyPolicyError, CheckpointError, UsageError, listing, unknown_name
from anypolicy.host import host
from anypolicy.loading.files import Files

_CONTENT_HASH = re.compile(r"[0-9a-f]{30,}")
_ARCHIVES = (".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".7z", ".rar")


def locate(typed: str | os.PathLike[str]) -> Path:
    """An absolute path that exists, or that is the prefix of some files' names."""
    if not isinstance(typed, str | os.PathLike) or not str(typed) or "\0" in str(typed):
        raise UsageError(f"A checkpoint is named by its path, not by {typed!r}.")
    path = Path(os.path.expanduser(typed)).absolute()
    if not os.path.lexists(path):
        path = _as_on_disk(Path(os.path.expanduser(typed).replace("\\", "/")).absolute())
    if os.path.islink(path) and not os.path.exists(path):
        raise CheckpointError(f"{path} is a link to {os.readlink(path)}, which does not exist.")
    # Stores such as git-annex link each file to a blob, whose neighbours are not the checkpoint's.
    real = Path(os.path.realpath(path))
    return path.parent.resolve() / path.name if real.is_file() and _CONTENT_HASH.search(real.name) else real


def _as_on_disk(path: Path) -> Path:
    if os.path.lexists(path):
        return path
    folder, files = _as_on_disk(path.parent), Files()
    if found := files.find(folder, path.name):
        return found
    prefixed = files.match(folder, re.escape(path.name) + r"\..+")
    if len(prefixed) > 1:
        return folder / prefixed[0].name[: len(path.name)]
    if prefixed:  # only the suffix was left out
        return prefixed[0]
    near = unknown_name(
        f"file or folder in {folder} named", path.name, (p.name for p in files.match(folder, ".*"))
    )
    raise CheckpointError(f"The path does not exist. {near}")


def claimant(path: Path) -> str:
    """The one backend that claims the path."""
    plugins = host()
    claims, troubles = (
        [],
        [f"The plugin {name!r} failed to import ({why})." for name, why in plugins.failures.items()],
    )
    for name in plugins.backends:
        try:
            if plugins.call(name, "claim", path=path, files=Files()):
                claims.append(name)
        except Exception as error:
            why = error if isinstance(error, AnyPolicyError) else f"{type(error).__name__}: {error}"
            troubles.append(f"The plugin {name!r} failed while looking at the path ({why}).")
    if len(claims) > 1:
        raise UsageError(
            f"The backends {listing(claims)} all claim {path}. Choose one with backend= (--backend)."
        )
    if not claims:
        raise CheckpointError(" ".join([_why_unclaimed(path, plugins.backends), *troubles]))
    if troubles:
        logging.getLogger("anypolicy").warning("%s", " ".join(troubles))
    return claims[0]


def _why_unclaimed(path: Path, backends: list[str]) -> str:
    if path.is_file():
        Files().check(path)
    elif path.is_dir() and not os.access(path, os.R_OK | os.X_OK):
        return f"Cannot read {path}. Check its permissions."
    inside = Files().match(path, ".*") if path.is_dir() else [path]
    archives = [each.name for each in inside if each.suffix.lower() in _ARCHIVES]
    advice = (
        f"{archives[0]} is an archive: if it holds the checkpoint, unzip it first."
        if archives
        else "Pass a checkpoint's file or folder, or the folder of its run."
    )
    return f"Found no checkpoint at {path} for any installed backend ({listing(backends)}). {advice}"
