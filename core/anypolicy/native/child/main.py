"""The child's entry point: `python main.py`, with nothing but numpy and the framework installed.

The first message names a backend's script, whose `restore(settings)` returns a session with:

- `observation_space`, `action_space`: gym or Gymnasium spaces, or None if the parent supplies them;
- `state_shapes`: the shape of each recurrent array that `step` reports;
- `reads_reward`, `can_sample`: bools;
- `restart()`: forget everything, as if just restored;
- `step(observation, reward, first, played, seed)`, returning `(action, outputs, state)`, unbatched. The
  action is what `env.step` would get. `first` starts an episode. `played` is None, or the action that was
  played instead of the last one. `seed` is None for a greedy step, else it decides the sample.

The script can import the files beside it, by name or relatively.
"""

import importlib.util
import ipaddress
import os
import socket
import sys
import traceback
from collections import OrderedDict
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import Any, Dict, Iterator, List

HERE = os.path.dirname(os.path.abspath(__file__))


def _module(*path: str) -> Any:
    spec = importlib.util.spec_from_file_location("anypolicy_" + path[-1][:-3], os.path.join(HERE, *path))
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _import_script(path: str) -> Any:
    folder, name = os.path.split(path)
    sys.path.insert(0, folder)
    package = sys.modules["anypolicy_script"] = ModuleType("anypolicy_script")
    package.__path__ = [folder]
    return importlib.import_module("anypolicy_script." + os.path.splitext(name)[0])


def _cache_only_installed_bytecode() -> None:
    """A framework starts several times sooner with it, but the user's code may lie in a checkpoint."""
    write = SourceFileLoader.set_data

    def set_data(self: Any, path: str, *arguments: Any, **keywords: Any) -> None:
        if "site-packages" in path.split(os.sep):
            write(self, path, *arguments, **keywords)

    SourceFileLoader.set_data = set_data  # type: ignore[method-assign]


def _is_local(host: Any) -> bool:
    try:
        address = ipaddress.ip_address(host.decode() if isinstance(host, bytes) else host)
    except ValueError:
        return host in (None, "", "localhost", b"localhost")
    return address.is_loopback or address.is_unspecified


def _stay_on_this_machine() -> None:
    """Frameworks probe outside addresses as they start. Refuse that before any packet or look-up."""

    def check(host: Any) -> None:
        if not _is_local(host):
            raise socket.gaierror(f"anypolicy does not let the framework contact {host}")

    def guard_method(name: str) -> None:
        original = getattr(socket.socket, name)

        def guarded(self: Any, *arguments: Any) -> Any:
            if self.family in (socket.AF_INET, socket.AF_INET6) and isinstance(arguments[-1], tuple):
                check(arguments[-1][0])
            return original(self, *arguments)

        setattr(socket.socket, name, guarded)

    def guard_lookup(name: str) -> None:
        original = getattr(socket, name)

        def guarded(host: Any, *arguments: Any, **keywords: Any) -> Any:
            host = "localhost" if host == socket.gethostname() else host
            check(host)
            return original(host, *arguments, **keywords)

        setattr(socket, name, guarded)

    for name in ("connect", "connect_ex", "sendto", "sendmsg"):
        if hasattr(socket.socket, name):
            guard_method(name)
    for name in ("getaddrinfo", "gethostbyname", "gethostbyname_ex", "gethostbyaddr"):
        guard_lookup(name)


def _describe(space: Any) -> Any:
    """As `anypolicy.spaces.from_json` reads it."""
    if space is None:
        return None
    names = [cls.__name__ for cls in type(space).__mro__]
    if "Dict" in names:
        return {"type": "Dict", "spaces": [[key, _describe(part)] for key, part in space.spaces.items()]}
    if "Tuple" in names:
        return {"type": "Tuple", "spaces": [_describe(part) for part in space.spaces]}
    if "Box" in names:
        shape = [int(size) for size in space.shape]
        return {
            "type": "Box",
            "shape": shape,
            "dtype": str(space.dtype),
            "low": space.low,
            "high": space.high,
        }
    if "MultiDiscrete" in names:
        return {"type": "MultiDiscrete", "nvec": space.nvec.tolist()}
    if "MultiBinary" in names:
        return {"type": "MultiBinary", "n": [int(size) for size in space.shape]}
    if "Discrete" in names:
        return {"type": "Discrete", "n": int(space.n), "start": int(getattr(space, "start", 0))}
    return {"type": names[0]}


def _nest(space: Dict[str, Any], leaves: Iterator[Any]) -> Any:
    if space["type"] == "Dict":
        return OrderedDict((key, _nest(part, leaves)) for key, part in space["spaces"])
    if space["type"] == "Tuple":
        return tuple(_nest(part, leaves) for part in space["spaces"])
    return int(next(leaves)) if space["type"] == "Discrete" else next(leaves)


def _leaves(space: Dict[str, Any], value: Any) -> List[Any]:
    if space["type"] not in ("Dict", "Tuple"):
        return [value]
    parts = space["spaces"] if space["type"] == "Dict" else enumerate(space["spaces"])
    return [leaf for key, part in parts for leaf in _leaves(part, value[key])]


class _Server:
    def answer(self, message: bytes) -> bytes:
        if not hasattr(self, "wire"):
            self.wire = _module("wire.py")
        request = self.wire.decode(message)
        try:
            reply: bytes = self.wire.encode({"result": getattr(self, request.pop("call"))(**request)})
        except (Exception, SystemExit) as error:
            where = "".join(traceback.format_tb(error.__traceback__)[-3:])
            reply = self.wire.encode({"error": f"{type(error).__name__}: {error}", "where": where})
        return reply

    def restore(self, script: str, settings: Dict[str, Any]) -> Dict[str, Any]:
        _stay_on_this_machine()
        os.environ["HOME"] = settings["scratch"]  # frameworks leave logs there
        if settings["code"]:
            sys.path.append(os.path.dirname(settings["code"]))
        self.session = session = _import_script(script).restore(settings)
        return {
            "observation_space": _describe(session.observation_space),
            "action_space": _describe(session.action_space),
            "state_shapes": [[int(size) for size in shape] for shape in session.state_shapes],
            "reads_reward": bool(session.reads_reward),
            "can_sample": bool(session.can_sample),
        }

    def use_spaces(self, observation_space: Dict[str, Any], action_space: Dict[str, Any]) -> None:
        self.observation_space, self.action_space = observation_space, action_space

    def play(self, restart: bool, steps: List[Dict[str, Any]]) -> Dict[str, Any]:
        if restart:
            self.session.restart()
        for step in steps:
            observation = _nest(self.observation_space, iter(step["observation"]))
            played = None if step["played"] is None else _nest(self.action_space, iter(step["played"]))
            action, outputs, state = self.session.step(
                observation, step["reward"], step["first"], played, step["seed"]
            )
        return {"action": _leaves(self.action_space, action), "outputs": outputs, "state": list(state)}


if __name__ == "__main__":
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != HERE]
    _cache_only_installed_bytecode()
    _module("..", "..", "process", "child", "channel.py").serve(_Server().answer)
