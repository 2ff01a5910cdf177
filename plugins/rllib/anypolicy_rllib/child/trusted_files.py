"""The user's code, and real unpickling that does without the classes that only training needed."""

import importlib
import importlib.util
import io
import sys
from pathlib import Path
from types import ModuleType
from typing import Any, Dict, Optional

if sys.version_info >= (3, 8):
    import pickle
else:
    import pickle5 as pickle  # Ray brings it, and writes protocol 5 with it


def _run_code(path: Path) -> ModuleType:
    """Import the user's file under its module name, which is dotted if the file is part of a package."""
    names, folder = ([] if path.stem == "__init__" else [path.stem]), path.parent
    while (folder / "__init__.py").is_file():
        names, folder = [folder.name, *names], folder.parent
    if folder != path.parent:
        sys.path.insert(0, str(folder))
        return importlib.import_module(".".join(names))
    spec = importlib.util.spec_from_file_location(path.stem, str(path))
    if spec is None or spec.loader is None:
        raise ValueError(f"code= must name a .py file, not {path}")
    module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


class TrustedFiles:
    """A config names the environment, callbacks and more. Each fails only if acting turns out to use it."""

    def __init__(self, code: Optional[str]) -> None:
        self.code = None if code is None else _run_code(Path(code))
        self._reading = False

    def read(self, path: str) -> Any:
        if Path(path).suffix.lower() not in (".msgpack", ".msgpck"):
            return self.unpickle(Path(path).read_bytes())
        from ray.rllib.utils.checkpoints import try_import_msgpack

        return try_import_msgpack(error=True).loads(Path(path).read_bytes(), strict_map_key=False)

    def unpickle(self, data: bytes) -> Any:
        files = self

        class Unpickler(pickle.Unpickler):
            def find_class(self, module: str, name: str) -> Any:
                if name == "subimport" and "cloudpickle" in module:  # a module that a pickled function uses
                    return files._module
                try:
                    return super().find_class(module, name)
                except (ImportError, AttributeError) as error:
                    return files._from_code(module, name) or files._absent(name, error)

        self._reading = True
        try:
            return Unpickler(io.BytesIO(data)).load()
        finally:
            self._reading = False

    def _module(self, name: str) -> Any:
        try:
            return importlib.import_module(name)
        except ImportError as error:
            return self._absent(name, error)()

    def _from_code(self, module: str, name: str) -> Any:
        """The user's file may have been the main script, or have lain in a package."""
        if self.code and module.rpartition(".")[2] in ("__main__", self.code.__name__.rpartition(".")[2]):
            return getattr(self.code, name, None)
        return None

    def _absent(self, name: str, error: Exception) -> Any:
        def fail(*_: Any, **__: Any) -> None:
            if not self._reading:
                raise ModuleNotFoundError(f"the checkpoint needs {name}, but: {error}")

        def attribute(_: Any, attribute_name: str) -> None:
            if not attribute_name.startswith("_"):
                fail()
            raise AttributeError(attribute_name)

        members: Dict[str, Any] = dict.fromkeys(_USES, fail)
        return type(name, (), {**members, "__getattr__": attribute, "__deepcopy__": lambda it, _: it})


_USES = ("__init__", "__call__", "__setstate__", "__setitem__", "__getitem__", "append", "extend")
