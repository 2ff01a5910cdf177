"""The contents of a saved model, as data."""

import base64
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from anypolicy.plugin import CheckpointError, Files, Space, Weights
from anypolicy.readers import open_zip, read_member, space_from_record, unpickle
from anypolicy_sb3.torch_files import read_state_dict


@dataclass(frozen=True)
class Saved:
    path: Path
    data: Mapping[str, Any]
    """The model's attributes, as JSON. Read them with `attribute`."""
    weights: Weights

    def attribute(self, name: str) -> Any:
        """None if absent. Classes and objects come back as inert records."""
        pickled = self.pickled(name)
        return self.data.get(name) if pickled is None else unpickle(pickled, f"{name} in {self.path}")

    def pickled(self, name: str) -> bytes | None:
        """The pickle of an attribute that JSON could not express."""
        value = self.data.get(name)
        return (
            base64.b64decode(value[":serialized:"])
            if isinstance(value, dict) and ":serialized:" in value
            else None
        )

    @cached_property
    def policy_kwargs(self) -> Mapping[str, Any]:
        return self.attribute("policy_kwargs") or {}

    @cached_property
    def observation_space(self) -> Space:
        return space_from_record(self.attribute("observation_space"))

    @cached_property
    def action_space(self) -> Space:
        return space_from_record(self.attribute("action_space"))

    @property
    def is_on_policy(self) -> bool:
        return "gae_lambda" in self.data


def read(files: Files, path: Path) -> Saved:
    text, policy = _members(files, path, "data", "policy.pth")
    try:
        data = json.loads(text)
    except ValueError as error:
        raise CheckpointError(f"data in {path} is damaged ({error}). Copy the model again.") from error
    if absent := [key for key in ("policy_class", "observation_space", "action_space") if key not in data]:
        raise CheckpointError(f"{path} was saved without its {absent[0]}. Save it again, excluding nothing.")
    return Saved(path, data, Weights(read_state_dict(policy, f"policy.pth in {path}")))


def _members(files: Files, path: Path, *names: str) -> list[bytes]:
    if path.is_dir():
        return [files.check(files.require(path, name)).read_bytes() for name in names]
    with files.open(path) as file:
        archive = open_zip(file, path)
        if "parameters" in archive.namelist():
            raise CheckpointError(
                f"{path} is from Stable Baselines 2, on TensorFlow. Only Stable-Baselines3 is read."
            )
        return [read_member(archive, name, path) for name in names]
