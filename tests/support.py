"""The recorded cases in tests/cases, and the real frameworks' interpreters."""

import json
import os
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pytest

import anypolicy
import frameworks
from anypolicy.loading.load import load_request, make_request
from anypolicy.spaces import from_json

ROOT = Path(__file__).parents[1]
CASES = ROOT / "tests" / "cases"


@dataclass(frozen=True)
class Case:
    """A checkpoint in `run/`, with a trace of what the real framework did with it."""

    folder: Path

    def __str__(self):
        return self.folder.name

    @cached_property
    def facts(self):
        return json.loads((self.folder / "case.json").read_text())

    @property
    def checkpoint(self):
        return self.folder / self.facts["checkpoint"]

    @property
    def options(self):
        needs = {name: self.space(name) for name in self.facts.get("needs", [])}
        return {**needs, **self.facts.get("options", {})}

    def space(self, name):
        return from_json(_with_key_pairs(self.facts[name]))

    def trace(self, name="trace.npz"):
        with np.load(self.folder / name) as stored:
            return dict(stored)

    def load(self, **options):
        return anypolicy.load(self.checkpoint, **{**self.options, **options})

    def copy(self, folder):
        """A writable copy, to move about or damage."""
        return Case(Path(shutil.copytree(self.folder, folder / self.folder.name)))


def _with_key_pairs(space):
    if space["type"] == "Dict":
        return {**space, "spaces": [[key, _with_key_pairs(part)] for key, part in space["spaces"].items()]}
    if space["type"] == "Tuple":
        return {**space, "spaces": [_with_key_pairs(part) for part in space["spaces"]]}
    return space


def cases(pattern="*"):
    """The cases whose name matches, the three in examples/ among them."""
    files = [*CASES.glob(f"*/{pattern}/case.json"), *ROOT.glob(f"examples/{pattern}/case.json")]
    return [Case(file.parent) for file in sorted(files)]


def files_read(case):
    """The files that loading the case reads."""
    request = make_request(case.checkpoint, **case.options)
    load_request(request)
    return sorted(Path(question[1]) for question in request.files.seen if question[0] == "digest")


def case(name):
    (found,) = cases(name)
    return found


def framework_python(name):
    """The interpreter with a real framework. CI builds them all; elsewhere an absent one skips the test."""
    if python := frameworks.interpreter(name):
        return python
    message = f"needs the real framework: python tools/frameworks.py {name}"
    return pytest.fail(message) if os.environ.get("ANYPOLICY_REQUIRE_FRAMEWORKS") else pytest.skip(message)


# One case for each way in which files are laid out.
LAYOUTS = [
    case(name)
    for name in (
        "rllib2.61-ppo-prev-actions-filter",
        "rllib2.9-ppo-attention-tf",
        "rllib1.13-ppo-lstm-tf2",
        "coach1.0-dqn-cartpole",
        "seedrl-vtrace-cartpole-lstm",
        "sb3-2.9-a2c-dict-norm-keys",
    )
]
