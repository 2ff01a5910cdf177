"""Steps by name, which let a framework that only plays forwards pass for a pure function."""

from collections import OrderedDict
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

from anypolicy.errors import UsageError
from anypolicy.native.child import wire
from anypolicy.spaces import Array

ROOT = 0
_KEPT_BYTES = 2**27


@dataclass
class Entry:
    parent: int
    step: dict[str, Any]
    size: int
    action: list[Array] | None = None


class History:
    """A step's token depends only on what led to it, so the same inputs give the same state."""

    def __init__(self) -> None:
        self._entries: OrderedDict[int, Entry] = OrderedDict()
        self._size = 0

    def add(self, parent: int, step: dict[str, Any]) -> int:
        message = wire.encode([parent, step])
        token = int.from_bytes(blake2b(message, digest_size=7).digest()) + 1
        if token not in self._entries:
            self._entries[token] = Entry(parent, step, len(message) + 1000)
            self._size += self._entries[token].size
        self._entries.move_to_end(token)
        while self._size > _KEPT_BYTES and len(self._entries) > 2:
            self._size -= self._entries.popitem(last=False)[1].size
        return token

    def __getitem__(self, token: int) -> Entry:
        if token not in self._entries:
            raise UsageError(
                "The real framework cannot go back to that state: it is too old, or not its own."
            )
        return self._entries[token]

    def path(self, token: int, head: int) -> tuple[bool, list[dict[str, Any]]]:
        """Whether a framework that stands at `head` must restart to reach `token`, and the steps to play."""
        steps: list[dict[str, Any]] = []
        while not steps or token not in (ROOT, head):
            steps.append(self[token].step)
            token = self[token].parent
        return token != head, steps[::-1]
