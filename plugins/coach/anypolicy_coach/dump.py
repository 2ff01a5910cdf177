"""The parameter dump: lines of text with JSON objects among them, and arrays as their `repr`."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from anypolicy.plugin import Array, CheckpointError, Request, unsupported
from anypolicy_coach.layout import DUMP_NAME

Settings: TypeAlias = dict[str, Any]
"""One of Coach's objects, with its class under `__class__`."""

_NUMBER = re.compile(r"[-+]?(?:inf|nan|\d+\.?\d*(?:e[-+]?\d+)?)")


@dataclass(frozen=True)
class Dump:
    path: Path
    agent: Settings
    env: Settings

    @property
    def exploration(self) -> Settings:
        return dict(self.agent["exploration"])


def read_dump(request: Request, prefix: Path) -> Dump | None:
    files = request.files
    if named := request.option("parameters"):
        return _parse(named, files.text(named))
    found = files.match(prefix.parent, DUMP_NAME) or files.match(prefix.parent.parent, DUMP_NAME)
    if not found:
        return None
    # All workers write the same settings. Each further run in one folder adds a dump with the next number.
    runs = [path for path in found if _stem(path) == _stem(found[0])]
    dumps = [_parse(path, files.text(path)) for path in sorted(runs, key=lambda path: (len(path.name), path))]
    saving = [dump for dump in dumps if (dump.agent.get("task_parameters") or {}).get("checkpoint_save_dir")]
    if len(saving) > 1:
        request.note(f"Several runs saved here. Using {saving[-1].path.name}; parameters= names another.")
    return saving[-1] if saving else dumps[0]


def _stem(path: Path) -> str:
    return path.name.lower().rpartition("_")[0]


def _parse(path: Path, text: str) -> Dump:
    def section(key: str) -> Settings | None:
        start = re.search(rf'^{key}:\s*"(\w+)" (?={{)', text, re.MULTILINE)
        return start and {**json.JSONDecoder().raw_decode(text, start.end())[0], "__class__": start[1]}

    try:
        agent, env = section("agent_params"), section("env_params")
    except (ValueError, RecursionError):
        agent = env = None
    if agent is None and re.search("^agents_params:", text, re.MULTILINE):
        raise unsupported("it is a hierarchy of several agents")
    if agent is None or (env is None and not re.search(r"^env_params:\s*None", text, re.MULTILINE)):
        raise CheckpointError(
            f"The parameter dump {path} is truncated or damaged. Copy it again, or remove it and give what "
            "it held as options."
        )
    return Dump(path, agent, env or {})


def numbers(value: Any) -> Array:
    """A dumped number, list or array, as float64. An array's `repr` comes out flat."""
    if isinstance(value, dict):  # a list, keyed by position
        value = list(value.values())
    if isinstance(value, list):
        return np.array([numbers(item) for item in value], np.float64)
    if not isinstance(value, str):
        return np.array(float(value))
    if "..." in value:
        raise unsupported("the parameter dump abbreviates an array that acting needs")
    values = np.array(_NUMBER.findall(value.partition("dtype")[0]), np.float64)
    return values if "[" in value else values.reshape(())


def integers(value: Any) -> list[int]:
    return [int(each) for each in numbers(value).ravel()]
