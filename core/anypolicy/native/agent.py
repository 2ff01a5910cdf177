"""The real framework behind the `Agent` protocol."""

import os
import shutil
import sys
import tempfile
import threading
import weakref
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from anypolicy import spaces
from anypolicy.agent import Decision, Nested
from anypolicy.description import Description
from anypolicy.envs.recipe import EnvRecipe
from anypolicy.errors import ChildError, UsageError
from anypolicy.loading.checkpoints import Checkpoint
from anypolicy.loading.request import Request
from anypolicy.native.child import main, wire
from anypolicy.native.history import ROOT, History
from anypolicy.process.parent import Child
from anypolicy.spaces import Array, Space
from anypolicy.state import OnReset, StateField, StateSpec

RESTORE_SECONDS = 600.0
STEP_SECONDS = 120.0

_ENVIRONMENT = {"CUDA_VISIBLE_DEVICES": "-1", "TF_CPP_MIN_LOG_LEVEL": "2"}


@dataclass(frozen=True)
class Launch:
    """All that it takes to start the framework, here or in a worker."""

    python: str
    script: Path
    settings: Mapping[str, Any]
    observation_space: Space | None
    action_space: Space | None
    environment: EnvRecipe
    carry_over: bool
    description: Description


def start_native(
    request: Request,
    checkpoint: Checkpoint,
    script: Path,
    settings: Mapping[str, Any],
    *,
    observation_space: Space | None = None,
    action_space: Space | None = None,
    environment: EnvRecipe | None = None,
    carry_over: bool = False,
) -> "NativeAgent":
    """Restore a checkpoint by running `script` in the user's interpreter.

    `anypolicy/native/child/main.py` says what the script defines. It gets `settings` (JSON and arrays),
    along with `checkpoint`, `policy`, `code` and `scratch`, the one folder that it may write to. Spaces
    given here replace those that it reports, and it gets them as JSON under `spaces`.
    """
    if request.missing:
        raise request.missing_facts()
    if request.taps:
        raise UsageError("Taps need the network as data. Leave out taps, or trust_code.")
    if request.code is not None and not request.code.is_file():
        raise UsageError(f"code= must name your Python file, but there is no file {request.code}.")
    python = shutil.which(Path(request.python).expanduser()) if request.python else sys.executable
    if python is None:
        raise UsageError(
            f"python= must name an interpreter that has the framework, but {request.python} is none."
        )
    common = {
        "checkpoint": str(checkpoint.path),
        "policy": request.policy,
        "code": request.code and str(request.code),
        "spaces": [
            None if each is None else spaces.to_json(each) for each in (observation_space, action_space)
        ],
    }
    described = Description(
        request.backend, str(checkpoint.path), tuple(request.facts.values()), tuple(request.notes)
    )
    launch = Launch(
        str(Path(python).absolute()),
        script,
        {**common, **settings},
        observation_space,
        action_space,
        environment or EnvRecipe(),
        carry_over,
        described,
    )
    return NativeAgent(launch)


def _remove(scratch: str, owner: int) -> None:
    if owner == os.getpid():  # not in a forked copy
        shutil.rmtree(scratch, ignore_errors=True)


class NativeAgent:
    """The framework keeps its own state; ours names the steps so far, and shows its recurrent arrays."""

    batch_limit = 1
    """The framework plays one episode at a time: switching rows means playing an episode again."""

    why_no_sampling = "The framework's own sampling cannot be seeded here."

    def __init__(self, launch: Launch) -> None:
        self._launch, self._lock, self._history, self._head = launch, threading.Lock(), History(), -1
        self.environment, self.description = launch.environment, launch.description
        scratch = tempfile.mkdtemp(prefix="anypolicy-")
        self._remove_scratch = weakref.finalize(self, _remove, scratch, os.getpid())
        label = f"The {launch.description.backend} framework in {launch.python}"
        self._child = Child(label, [launch.python, main.__file__], {**_ENVIRONMENT, "TMPDIR": scratch})
        try:
            self._restore(launch, {**launch.settings, "scratch": scratch})
        except BaseException:
            self.close()
            raise

    def _restore(self, launch: Launch, settings: Mapping[str, Any]) -> None:
        found = self._call(RESTORE_SECONDS, "restore", script=str(launch.script), settings=settings)

        given = {"observation_space": launch.observation_space, "action_space": launch.action_space}
        known = {
            name: spaces.from_json(found[name]) if space is None else space for name, space in given.items()
        }
        self.observation_space, self.action_space = known.values()
        self._call(
            STEP_SECONDS, "use_spaces", **{name: spaces.to_json(space) for name, space in known.items()}
        )
        self.noise_size = 1 if found["can_sample"] else None
        self.state_spec = self._state_spec(found, "keep" if launch.carry_over else "clear")

    def __reduce__(self) -> tuple[Any, ...]:
        return NativeAgent, (self._launch,)

    def close(self) -> None:
        """End the child now, rather than with this object."""
        self._child.close()
        self._remove_scratch()

    def _state_spec(self, found: Mapping[str, Any], rule: OnReset) -> StateSpec:
        fields = [StateField(str(i), tuple(shape)) for i, shape in enumerate(found["state_shapes"])]
        fields += [
            StateField("native/history", (), "int64", ROOT, rule),
            StateField("native/running", (), "bool"),
        ]
        for index, (name, leaf) in enumerate(spaces.leaves(self.action_space, "native/action").items()):
            fields.append(StateField(name, spaces.shape_of(leaf), spaces.dtype_of(leaf).name, 0, rule, index))
        return StateSpec(tuple(fields), rule if found["reads_reward"] else None)

    def step(
        self, observations: Nested, rewards: Array, state: Mapping[str, Array], noise: Array | None = None
    ) -> Decision:
        columns = spaces.split(self.observation_space, observations)
        actions = spaces.buffers(self.action_space, len(rewards), "native/action")
        after, outputs = self.state_spec.initial(len(rewards)), []
        for row, reward in enumerate(rewards):
            step = {
                "observation": [np.array(column[row]) for column in columns],
                "reward": float(reward),
                "first": not state["native/running"][row],
                "seed": None if noise is None else int(np.float32(noise[row, 0]).view(np.uint32) >> 1),
            }
            played = [np.array(state[name][row]) for name in actions]
            after["native/history"][row], reply = self._play(int(state["native/history"][row]), step, played)
            for name, value in zip(actions, reply["action"], strict=True):
                actions[name][row] = after[name][row] = value
            for index, value in enumerate(reply["state"]):
                after[str(index)][row] = np.reshape(value, after[str(index)].shape[1:])
            outputs.append(reply["outputs"])
        after["native/running"][:] = True
        stacked = {name: np.stack([each[name] for each in outputs]) for name in outputs[0]}
        return Decision(spaces.join(self.action_space, actions.values()), stacked, after)

    def _play(self, parent: int, step: dict[str, Any], played: list[Array]) -> tuple[int, Any]:
        with self._lock:
            chosen = played if parent == ROOT else self._history[parent].action or played
            step["played"] = None if all(map(np.array_equal, played, chosen)) else played
            token = self._history.add(parent, step)
            restart, steps = self._history.path(token, self._head)
            reply = self._call(STEP_SECONDS + len(steps) - 1, "play", restart=restart, steps=steps)
            self._head = token
            pairs = zip(reply["action"], played, strict=True)
            reply["action"] = [np.asarray(value, like.dtype).reshape(like.shape) for value, like in pairs]
            self._history[token].action = reply["action"]
            return token, reply

    def _call(self, seconds: float, call: str, **arguments: Any) -> Any:
        reply = wire.decode(self._child.ask(wire.encode({"call": call, **arguments}), seconds))
        if "error" not in reply:
            return reply["result"]
        self._head = -1
        absent = reply["error"].startswith("ModuleNotFoundError")
        hint = "Pass python= to name an interpreter that has it, or code= for a module of yours."
        more = f" {hint}" if absent else "\n" + reply["where"]
        raise ChildError(f"{self._child.label} failed: {reply['error']}.{more}".rstrip())
