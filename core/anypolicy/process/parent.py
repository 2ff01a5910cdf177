"""The parent's side of a child that runs `channel.serve`."""

import os
import queue
import signal
import subprocess
import tempfile
import threading
import weakref
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import IO

from anypolicy.errors import ChildError
from anypolicy.process.child import channel

_LAST_WORDS = 2000


class Child:
    """A process that ends with this object, and with this process. What it prints is kept for errors."""

    def __init__(
        self, label: str, command: Sequence[str], env: Mapping[str, str], cwd: str | None = None
    ) -> None:
        self.label, self._lock = label, threading.Lock()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                env={**os.environ, **env},
                cwd=cwd,
                start_new_session=True,
            )
        except OSError as error:
            self._log.close()
            raise ChildError(f"Could not start {command[0]} for {label}: {error.strerror}.") from error
        self._owner = os.getpid()
        self._replies: queue.Queue[bytes | None] = queue.Queue()
        threading.Thread(target=_listen, args=(self.process.stdout, self._replies), daemon=True).start()
        self.close = weakref.finalize(self, _end, self.process, self._log, self._owner)

    @property
    def alive(self) -> bool:
        """False in a forked copy, which must not share the pipes."""
        return self.close.alive and self._owner == os.getpid() and self.process.poll() is None

    def ask(self, message: bytes, timeout: float) -> bytes:
        with self._lock:
            if not self.close.alive or self._owner != os.getpid():
                raise ChildError(f"{self.label} has ended. Load the agent again.")
            try:
                with suppress(BrokenPipeError):
                    assert self.process.stdin is not None
                    channel.send(self.process.stdin, message)
                reply = self._replies.get(timeout=timeout)
            except queue.Empty:
                raise self._failure(f"gave no answer in {timeout:g} s and was stopped") from None
            except BaseException:
                self.close()  # its answer would go to the next question
                raise
            if reply is None:
                with suppress(subprocess.TimeoutExpired):
                    self.process.wait(timeout=2)
                raise self._failure(f"crashed with exit status {self.process.returncode}")
            return reply

    def _failure(self, what: str) -> ChildError:
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - _LAST_WORDS))
        printed = self._log.read().decode(errors="replace").strip()
        self.close()
        return ChildError(f"{self.label} {what}." + (f" It last printed:\n{printed}" if printed else ""))


def _listen(stream: IO[bytes], replies: "queue.Queue[bytes | None]") -> None:
    with stream:
        if any(line.endswith(channel.READY) for line in stream):
            for reply in iter(lambda: channel.receive(stream), None):
                replies.put(reply)
                del reply
    replies.put(None)


def _end(process: "subprocess.Popen[bytes]", log: IO[bytes], owner: int) -> None:
    if owner != os.getpid():
        return
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL) if hasattr(os, "killpg") else process.kill()
    process.wait()
    for stream in filter(None, [process.stdin, log]):
        with suppress(OSError):
            stream.close()
