"""Every error that anypolicy raises. A message names the cause and the next step."""

from collections.abc import Iterable
from importlib.util import find_spec


class AnyPolicyError(Exception):
    """The base of all our errors."""


class UsageError(AnyPolicyError):
    """An argument, option, observation or environment does not fit."""


class CheckpointError(AnyPolicyError):
    """A checkpoint is missing, incomplete, damaged or past a limit."""


class MissingFactsError(AnyPolicyError):
    """The files lack a fact that changes actions, and the caller did not give it."""


class UnsupportedError(AnyPolicyError):
    """The checkpoint is sound, but holds something that cannot be rebuilt from data."""


class MissingExtraError(AnyPolicyError):
    """An optional dependency is not installed."""


class EpisodeError(AnyPolicyError):
    """The environment or a worker failed during an episode."""


class ChildError(AnyPolicyError):
    """A child process, such as the real framework's, failed or hung."""


def unsupported(what: str) -> UnsupportedError:
    """Refuse `what`, and point to the route that can run it."""
    return UnsupportedError(
        f"Cannot rebuild this agent from its files: {what}. If you trust the checkpoint, pass "
        "trust_code=True (with code= for your own classes) to run it in the real framework."
    )


def unknown_name(kind: str, name: object, known: Iterable[object]) -> UsageError:
    """A failed look-up, with the nearest known name or else a list of them."""
    from difflib import get_close_matches

    names = [str(item) for item in known]
    folded = {item.lower(): item for item in names}
    if close := get_close_matches(str(name).lower(), folded, n=1):
        return UsageError(f"No {kind} {name!r}. Did you mean {folded[close[0]]!r}?")
    choices = f"Choose from: {listing(names)}." if names else "There are none to choose from."
    return UsageError(f"No {kind} {name!r}. {choices}")


def listing(names: Iterable[object], most: int = 12) -> str:
    """Names for a message, cut short if there are many."""
    items = [str(name) for name in names]
    rest = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def require(module: str, extra: str, purpose: str) -> None:
    """Say what to install if `module` is absent. Nothing is imported."""
    if find_spec(module) is None:
        raise MissingExtraError(
            f"{purpose} needs {module}, which is not installed. Install the extra anypolicy[{extra}]: "
            f'in a clone, pip install ".[{extra}]".'
        )
