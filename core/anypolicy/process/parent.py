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

Messages = queue.SimpleQueue[bytes | None]
"""None ends them."""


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
                env={**os.environ, "PYTHONUNBUFFERED": "1", **env},
                cwd=cwd,
                start_new_session=True,
            )
        except OSError as error:
            self._log.close()
            raise ChildError(f"Could not start {command[0]} for {label}: {error.strerror}.") from error
        self._owner = os.getpid()
        self._requests: Messages = queue.SimpleQueue()
        self._replies: Messages = queue.SimpleQueue()
        # Threads do the reading and the writing, since either can block on a child that hangs.
        threading.Thread(target=_speak, args=(self.process.stdin, self._requests), daemon=True).start()
        listening = (self.process.stdout, self._replies, self._log)
        threading.Thread(target=_listen, args=listening, daemon=True).start()
        self.close = weakref.finalize(self, _end, self.process, self._requests, self._log, self._owner)

    @property
    def alive(self) -> bool:
        """False in a forked copy, which must not share the pipes."""
        return self.close.alive and self._owner == os.getpid() and self.process.poll() is None

    def ask(self, message: bytes, timeout: float | None) -> bytes:
        with self._lock:
            if not self.close.alive or self._owner != os.getpid():
                raise ChildError(f"{self.label} has ended. Load the agent again.")
            try:
                self._requests.put(message)
                reply = self._replies.get(timeout=timeout)
            except queue.Empty:
                raise self._failure(f"gave no answer in {timeout:g} s and was stopped") from None
            except BaseException:
                self.close()  # its answer would go to the next question
                raise
            if reply is None:
                with suppress(subprocess.TimeoutExpired):
                    self.process.wait(timeout=2)
                raise self._failure(_ending(self.process.returncode))
            return reply

    def _failure(self, what: str) -> ChildError:
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - _LAST_WORDS))
        printed = self._log.read().decode(errors="replace").strip()
        self.close()
        return ChildError(f"{self.label} {what}." + (f" It last printed:\n{printed}" if printed else ""))


def _ending(status: int | None) -> str:
    if status is None:
        return "stopped answering"
    return f"crashed ({signal.strsignal(-status)})" if status < 0 else f"crashed with exit status {status}"


def _speak(stream: IO[bytes], requests: Messages) -> None:
    with suppress(OSError), stream:
        for message in iter(requests.get, None):
            channel.send(stream, message)
            del message


def _listen(stream: IO[bytes], replies: Messages, log: IO[bytes]) -> None:
    with stream, suppress(ValueError):  # the log is closed with the child
        for line in stream:
            if line.endswith(channel.READY):
                break
            log.write(line)
            log.flush()
        for reply in iter(lambda: channel.receive(stream), None):
            replies.put(reply)
            del reply
    replies.put(None)


def _end(process: "subprocess.Popen[bytes]", requests: Messages, log: IO[bytes], owner: int) -> None:
    if owner != os.getpid():
        return
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL) if hasattr(os, "killpg") else process.kill()
    process.wait()
    requests.put(None)
    log.close()
