"""Lowered programs on disk, each with all that it depends on. Any trouble here only costs a rebuild."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import gymnasium
import numpy as np

from anypolicy.engine.program import Interface, Program
from anypolicy.errors import AnyPolicyError
from anypolicy.host import host
from anypolicy.limits import MAX_CACHE_BYTES
from anypolicy.loading.request import Request
from anypolicy.saving import replacing
from anypolicy.spaces import to_json


def folder() -> Path:
    if chosen := os.environ.get("ANYPOLICY_CACHE"):
        return Path(chosen).expanduser()
    from platformdirs import user_cache_path

    return user_cache_path("anypolicy")


def entry_for(request: Request) -> Path:
    spaces = [
        space is not None and to_json(space) for space in (request.observation_space, request.action_space)
    ]
    arguments = [request.path, request.backend, request.choice, request.policy, request.taps, request.options]
    plugin = host().manager.get_plugin(request.backend)
    packages = {"anypolicy", getattr(plugin, "__name__", type(plugin).__module__).partition(".")[0]}
    code = sorted(stamp for package in packages for stamp in _code_stamps(package))
    key = [arguments, spaces, request.assume_defaults, request.env is None, code, gymnasium.__version__]
    return (
        folder()
        / f"agent-{sha256(json.dumps(key, default=str, sort_keys=True).encode()).hexdigest()[:32]}.npz"
    )


def _code_stamps(package: str) -> Iterator[tuple[str, int, int]]:
    module = sys.modules[package]
    roots = getattr(module, "__path__", [])
    paths = [os.path.join(at, name) for root in roots for at, names in _sources(root) for name in names]
    for path in paths or filter(None, [getattr(module, "__file__", None)]):
        status = os.stat(path)
        yield path, status.st_size, status.st_mtime_ns


def _sources(root: str) -> Iterator[tuple[str, list[str]]]:
    for at, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name != "__pycache__"]
        yield at, [name for name in names if name.endswith(".py")]


def fetch(entry: Path, request: Request) -> Program | None:
    try:
        with np.load(entry) as stored:  # the archive's checksums catch damage
            header = json.loads(stored["header"].tobytes())
            if any(request.look(*question) != answer for question, answer in header["manifest"]):
                return None
            graphs = {name: stored[name].tobytes() for name in header["needs"]}
            weights = {name: stored[name] for name in set().union(*header["needs"].values())}
            program = Program(Interface.from_json(header["interface"]), graphs, weights, header["needs"])
    except Exception:
        return None
    with suppress(OSError):
        os.utime(entry)
    return program


def store(entry: Path, request: Request, program: Program) -> None:
    seen = request.files.seen
    if not any(question[0] == "digest" for question in seen):
        return  # with no file noted, we could not tell a change
    if any(request.look(*question) != answer for question, answer in seen.items() if question[0] == "digest"):
        return  # a file changed while we read it
    header = {
        "manifest": list(seen.items()),
        "interface": program.interface.to_json(),
        "needs": program.needs,
    }
    blobs = {"header": json.dumps(header).encode(), **program.graphs}
    arrays = {**{name: np.frombuffer(blob, np.uint8) for name, blob in blobs.items()}, **program.weights}
    with suppress(OSError, AnyPolicyError):
        entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(entry) as scratch:
            np.savez(scratch, **arrays)  # type: ignore[arg-type]
        _evict(entry.parent)


def _evict(cache: Path) -> None:
    """Drop the least recently used entries, and what killed writers left, down to the limit."""
    ours = [*cache.glob("agent-" + "[0-9a-f]" * 32 + ".npz"), *cache.glob(".partial-*.npz")]
    total = 0
    for status, path in sorted(((p.stat(), p) for p in ours), key=lambda item: -item[0].st_mtime_ns):
        total += status.st_size
        if total > MAX_CACHE_BYTES:
            path.unlink(missing_ok=True)
