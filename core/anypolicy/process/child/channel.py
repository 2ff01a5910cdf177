"""Messages over a child's standard streams. Standard library only, for any Python from 3.7."""

import os
import queue
import select
import signal
import struct
import threading
from typing import IO, Callable, Optional

_LENGTH = struct.Struct("<Q")


def send(stream: IO[bytes], message: bytes) -> None:
    stream.write(_LENGTH.pack(len(message)))
    stream.write(message)
    stream.flush()


def receive(stream: IO[bytes]) -> Optional[bytes]:
    """The next message, or None once the other side has gone."""
    header = stream.read(_LENGTH.size)
    if len(header) < _LENGTH.size:
        return None
    (length,) = _LENGTH.unpack(header)
    message = stream.read(length)
    return message if len(message) == length else None


READY = b"anypolicy channel\n"


def _start_watchdog(requests: IO[bytes], replies: IO[bytes]) -> None:
    """End this process and its children once the parent has gone, and those children once this has.

    A thread cannot do that while compiled code holds the interpreter's lock.
    """
    server = os.getpid()
    if os.getpgrp() != server:  # started through a wrapper script
        os.setpgid(0, 0)
    if os.fork():
        return
    try:
        replies.close()
        hangup = select.poll()
        hangup.register(requests, select.POLLHUP)
        while os.getppid() == server and not hangup.poll(200):
            pass
    finally:
        os.killpg(server, signal.SIGKILL)


def serve(answer: Callable[[bytes], bytes]) -> None:
    """Answer the parent until it goes. Call this before importing anything that prints."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    if hasattr(os, "fork"):
        _start_watchdog(requests, replies)
    replies.write(READY)  # whatever the interpreter printed as it started ends here
    replies.flush()
    waiting: queue.Queue[bytes] = queue.Queue()

    def listen() -> None:
        for message in iter(lambda: receive(requests), None):
            waiting.put(message)
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        send(replies, answer(waiting.get()))
