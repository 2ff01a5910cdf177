"""One helper process for heavy or fragile libraries. It is shared by loads that follow closely."""

import os
import pickle
import sys
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from anypolicy.errors import AnyPolicyError, CheckpointError, ChildError
from anypolicy.process.child import channel
from anypolicy.process.parent import Child

T = TypeVar("T")

_TIMEOUT = 300
_IDLE_SECONDS = 10
_QUIET_CPU = {"TF_CPP_MIN_LOG_LEVEL": "2", "CUDA_VISIBLE_DEVICES": "-1", "TF_ENABLE_ONEDNN_OPTS": "0"}


class _Helper:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.child: Child | None = None
        self.idle: threading.Timer | None = None

    def ask(self, message: bytes) -> bytes:
        with self.lock:
            if self.idle is not None:
                self.idle.cancel()
            if self.child is None or not self.child.alive:
                path = os.pathsep.join(filter(None, sys.path))
                command = [sys.executable, "-P", "-m", __name__]
                self.child = Child("The reader process", command, {**_QUIET_CPU, "PYTHONPATH": path})
            try:
                return self.child.ask(message, _TIMEOUT)
            finally:
                self.idle = threading.Timer(_IDLE_SECONDS, self.release)
                self.idle.daemon = True
                self.idle.start()

    def release(self) -> None:
        with self.lock:
            if self.child is not None:
                self.child.close()


_helper = _Helper()


def in_helper(function: Callable[..., T], *arguments: Any) -> T:
    """`function(*arguments)`, computed in the helper. Both ways, values travel as ordinary pickles."""
    try:
        result, error = pickle.loads(_helper.ask(pickle.dumps((function, arguments))))
    except ChildError as crash:
        raise CheckpointError(f"The checkpoint may be damaged. {crash}") from crash
    if error is not None:
        raise error
    value: T = result
    return value


def _answer(message: bytes) -> bytes:
    try:
        function, arguments = pickle.loads(message)
        return pickle.dumps((function(*arguments), None))
    except AnyPolicyError as error:
        return pickle.dumps((None, error))
    except Exception as error:  # sent as text, since the parent must not import the error's library
        return pickle.dumps((None, RuntimeError(f"{type(error).__name__}: {error}")))


if __name__ == "__main__":
    channel.serve(_answer)
