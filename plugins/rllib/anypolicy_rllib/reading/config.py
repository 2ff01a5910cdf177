"""Where a config and Ray's version are kept, beside the weights."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from anypolicy.plugin import CheckpointError, Files
from anypolicy.readers import read_json_lines
from anypolicy_rllib.reading.formats import as_dict, read_json, read_state
from anypolicy_rllib.reading.saved import Version

_ALGORITHMS = {"VTRACE": "IMPALA", "ASYNCPPO": "APPO", "SIMPLEQ": "SimpleQ"}


def merged(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    result = dict(base)
    for key, value in overrides.items():
        both_nested = isinstance(value, dict) and isinstance(base.get(key), dict)
        result[key] = merged(base[key], value) if both_nested else value
    return result


def trial_config(files: Files, checkpoint_folder: Path) -> tuple[dict[str, Any], Path | None]:
    """What Tune wrote beside or above a checkpoint, and the file that holds it."""
    for folder in (checkpoint_folder, checkpoint_folder.parent):
        config, source = _params(files, folder)
        # Only the log has the whole config, with an environment that was passed apart from it.
        results = None if config.get("env") else files.find(folder, "result.json")
        if results and (logged := as_dict(next(read_json_lines(files, results), {}).get("config"))):
            return merged(logged, {key: value for key, value in config.items() if key != "env"}), results
        if source:
            return config, source
    return {}, None


def _params(files: Files, folder: Path) -> tuple[dict[str, Any], Path | None]:
    if pickled := files.find(folder, "params.pkl"):
        try:
            return read_state(files, pickled), pickled
        except CheckpointError:
            if not files.find(folder, "params.json"):
                raise
    text = files.find(folder, "params.json")
    return (read_json(files, text) if text else {}), text


def release(stored: Any, earliest: Version) -> Version:
    """Nightly builds name a release that is far off, so for them the structure decides."""
    numbers = re.fullmatch(r"(\d+)\.(\d+)\.\d+(rc\d+|\.post\d+)?", str(stored))
    return (int(numbers[1]), int(numbers[2])) if numbers else earliest


def stored_release(files: Files, folder: Path, earliest: Version) -> Version:
    marker = files.find(folder, "rllib_checkpoint.json") or files.find(folder, "metadata.json")
    return release(read_json(files, marker).get("ray_version") if marker else None, earliest)


def algorithm_of(class_name: str) -> str | None:
    """From the class of a policy or a module."""
    name = re.match(r"(?:Default)?(\w+?)(?:Rainbow)?(TF|Torch)", class_name.rpartition(".")[2])
    return name and _ALGORITHMS.get(name[1].upper(), name[1].upper())
