"""TensorFlow's checkpoint files, through its own reader in a helper process."""

import os
import re
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from math import prod
from pathlib import Path
from typing import Any, TypeVar

from anypolicy.errors import CheckpointError, require
from anypolicy.limits import MAX_FILE_BYTES, check_limit
from anypolicy.loading.files import Files
from anypolicy.process.helper import in_helper

T = TypeVar("T")


def in_tensorflow(extra: str, function: Callable[..., T], *arguments: Any) -> T:
    """Call a module-level function that imports modules of TensorFlow, in the helper process.

    The caller is spared TensorFlow's memory, its logging and its crashes on damaged files. The `tf.`
    namespace stays empty there: filling it takes three times as long as importing a reader.
    """
    require("tensorflow", extra, "The first load of this checkpoint")
    with ThreadPoolExecutor(1) as pool:
        pool.submit(import_module, "anypolicy.graph")  # the caller needs this next
        answer: T = in_helper(_with_bare_package, function, *arguments)
    return answer


def _with_bare_package(function: Callable[..., T], *arguments: Any) -> T:
    if "tensorflow" not in sys.modules and (spec := find_spec("tensorflow")):
        sys.modules["tensorflow"] = module_from_spec(spec)
        import_module("tensorflow.python.pywrap_tensorflow")
    return function(*arguments)


def read_bundle(files: Files, prefix: Path, extra: str, skip: str = "(?!)") -> dict[str, Any]:
    """The tensors of the bundle `prefix`, but for those whose key the regular expression `skip` finds."""
    return in_tensorflow(extra, _read, bundle_files(files, prefix), skip, str(prefix))


def bundle_files(files: Files, prefix: Path) -> dict[str, Path]:
    """A bundle's index and all its shards, by their suffixes."""
    index = files.check(files.require(prefix.parent, f"{prefix.name}.index"))
    shards = files.match(prefix.parent, re.escape(prefix.name) + r"\.data-\d{5}-of-\d{5}")
    total = int(shards[0].name[-5:]) if shards else 1
    parts = {"index": index}
    for suffix in (f"data-{shard:05}-of-{total:05}" for shard in range(total)):
        parts[suffix] = files.check(
            files.require(prefix.parent, f"{prefix.name}.{suffix}"), may_be_empty=total > 1
        )
    return parts


def _read(parts: dict[str, Path], skip: str, name: str) -> dict[str, Any]:
    from tensorflow.python.framework.errors_impl import OpError
    from tensorflow.python.training.py_checkpoint_reader import NewCheckpointReader

    # TensorFlow reads a prefix as a glob and in one letter case, so it gets plain names.
    with tempfile.TemporaryDirectory() as scratch:
        for suffix, path in parts.items():
            _link(path, Path(scratch, f"bundle.{suffix}"))
        try:
            reader = NewCheckpointReader(os.path.join(scratch, "bundle"))
            shapes = reader.get_variable_to_shape_map()
            values = sum(map(prod, shapes.values()))
            check_limit(4 * values, MAX_FILE_BYTES, f"bytes in {name}")
            return {key: reader.get_tensor(key) for key in sorted(shapes) if not re.search(skip, key)}
        except (OpError, RuntimeError, ValueError, IndexError) as error:
            why = str(error).replace(os.path.join(scratch, "bundle"), name)[:200]
            raise CheckpointError(
                f"{name} is truncated or damaged ({why}). Copy it again or, if training is still writing it, "
                "use an earlier checkpoint."
            ) from None


def _link(source: Path, link: Path) -> None:
    if os.name == "nt":  # links need a privilege there
        link.write_bytes(source.read_bytes())
    else:
        link.symlink_to(source)


def read_pointer(files: Files, folder: Path) -> str | None:
    """The base name of the bundle that TensorFlow's `checkpoint` file calls the newest."""
    pointer = files.find(folder, "checkpoint")
    if pointer is None or pointer.is_dir():
        return None
    match = re.search(r'^model_checkpoint_path:\s*"(.*)"', files.text(pointer), re.MULTILINE)
    return re.split(r"[/\\]", match[1])[-1] if match else None
