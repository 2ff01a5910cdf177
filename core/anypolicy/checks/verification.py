"""`verify`."""

import json
import logging
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from anypolicy.agent import STANDARD_OUTPUTS, Agent
from anypolicy.checks.inputs import Inputs, RandomEnv
from anypolicy.checks.replay import Agreement, Expected, Replay, replay, steps_of
from anypolicy.engine.agent import GraphAgent
from anypolicy.envs import registry
from anypolicy.errors import UnsupportedError, UsageError, listing
from anypolicy.exports.backend import is_onnx
from anypolicy.loading.load import call_backend, choose, list_checkpoints, load_request, make_request, reading
from anypolicy.loading.locating import locate
from anypolicy.loading.request import Request
from anypolicy.recording.format import open_columns
from anypolicy.running.episodes import Episode, Moment, Tasks, check_counts
from anypolicy.running.evaluation import make_job
from anypolicy.running.local import LocalRunner
from anypolicy.seeds import checked_seed
from anypolicy.spaces import fits, summary

log = logging.getLogger("anypolicy")


def verify(
    path: str | os.PathLike[str],
    against: str | os.PathLike[str] | None = None,
    *,
    episodes: int = 3,
    seed: int | None = 0,
    max_steps: int = 500,
    **load_options: Any,
) -> Agreement:
    """Compare the checkpoint's agent with the real framework, or with the file `against`.

    That is one of our exports, a recording, or an export of the framework's own. Without it, pass
    `trust_code=True`, since the framework runs whatever the checkpoint holds. With it, `trust_code`
    compares the file with the framework instead of with our agent.
    """
    check_counts(episodes=episodes)
    tasks = Tasks(checked_seed(seed), range(episodes))
    request = make_request(path, **load_options)
    if against is None:
        if not request.trust_code:
            raise UsageError(
                "The real framework runs whatever a checkpoint holds. If you trust this one, pass "
                "trust_code=True (--trust-code), with python= naming an interpreter that has the framework. "
                "To check a file instead, pass against= (--against)."
            )
        as_data = load_options | {"trust_code": False, "code": None, "python": None}
        try:
            ours = load_request(make_request(path, **as_data))
        except UnsupportedError as error:
            raise UsageError(f"There is no agent of ours to set against the framework's. {error}") from error
        return _side_by_side(ours, load_request(request), request, tasks, max_steps)

    file = request.files.check(locate(against))
    with reading(replace(request, path=file, missing={})):
        if is_onnx(file):
            from anypolicy.exports.format import from_bytes

            exported = GraphAgent(from_bytes(file.read_bytes(), file, allow_edits=True))
            return _side_by_side(load_request(request), exported, request, tasks, max_steps)
        with file.open("rb") as opened:
            if opened.read(2) == b"PK":
                return _against_recording(request, file)
    checkpoint = choose(request, list_checkpoints(request))
    problems = call_backend(request, "check_export", checkpoint=checkpoint, export=file)
    if problems is None:
        raise UsageError(
            f"{file} is no ONNX export, recording, or export that the {request.backend} backend knows."
        )
    return Agreement(problems=list(problems))


def _against_recording(request: Request, file: Path) -> Agreement:
    with open_columns(file) as columns:
        metadata = json.loads(str(next(columns["metadata"]))) if "metadata" in columns else {}
        outputs = [key.removeprefix("output/") for key in columns if key.startswith("output/")]
        taps = [name for name in outputs if name not in STANDARD_OUTPUTS]
        agent = load_request(replace(request, taps=() if request.trust_code else tuple(taps)))
        if request.trust_code:  # the framework has neither our taps nor our names for the state
            dropped = ("state/", *(f"output/{name}" for name in taps))
            columns = {key: rows for key, rows in columns.items() if not key.startswith(dropped)}
        greedy = metadata.get("deterministic", True)
        return replay(agent, steps_of(agent, columns, sampled=not greedy), greedy)


def _side_by_side(ours: Agent, other: Agent, request: Request, tasks: Tasks, max_steps: int) -> Agreement:
    """The other agent plays, and ours is shown the same steps."""
    for name in ("observation_space", "action_space"):
        spaces = getattr(ours, name), getattr(other, name)
        if not any(fits(*pair, actions=name == "action_space") for pair in (spaces, spaces[::-1])):
            return Agreement(
                problems=[f"Our {name} is {summary(spaces[0])}, the other {summary(spaces[1])}."]
            )
    steps = [[str(step) for step in each.environment.wrappers] for each in (ours, other)]
    if steps[0] != steps[1]:
        own, theirs = (listing(each) or "none" for each in steps)
        return Agreement(problems=[f"Our preprocessing is {own}; the other's is {theirs}."])

    env, kwargs = request.env, request.env_kwargs
    if env is None and not (other.environment.id and registry.find(other.environment.id)):
        log.warning(
            "There is no environment to play, so the observations are random. Pass env= for real ones."
        )
        env, kwargs = RandomEnv(other), {}
    follower = _Follower(ours)
    job = make_job(other, env, kwargs, True, max_steps, 1)
    with suppress(_Parted):
        list(LocalRunner([follower]).run(job, tasks))
    return follower.replay.found


class _Parted(Exception):
    pass


class _Follower:
    def __init__(self, agent: Agent) -> None:
        self.replay = Replay(agent)
        self.native = any(field.name.startswith("native/") for field in agent.state_spec)
        self.outputs = set(Inputs.draw(agent, seed=0, rows=1, warm=0).step(agent).outputs)

    def on_step(self, moment: Moment) -> None:
        outputs = {name: values for name, values in moment.outputs.items() if name in self.outputs}
        state = {name: values for name, values in moment.state.items() if not name.startswith("native/")}
        expected = Expected(moment.start, moment.observation, moment.reward, moment.action, outputs, state)
        if not self.replay.take(expected._replace(state={}) if self.native else expected):
            raise _Parted

    def on_episode(self, episode: Episode) -> None:
        pass
