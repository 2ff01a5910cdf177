"""Run a trained reinforcement-learning agent exactly as its framework does, without the framework."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

# ONNX Runtime reads this once, as it starts.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

if TYPE_CHECKING:
    from anypolicy.actor import Actor as Actor
    from anypolicy.actor import Step as Step
    from anypolicy.agent import Agent as Agent
    from anypolicy.agent import Decision as Decision
    from anypolicy.checks.verification import verify as verify
    from anypolicy.comparison import Comparison as Comparison
    from anypolicy.comparison import compare as compare
    from anypolicy.comparison import compare_checkpoints as compare_checkpoints
    from anypolicy.envs.making import make_env as make_env
    from anypolicy.envs.recipe import EnvRecipe as EnvRecipe
    from anypolicy.errors import AnyPolicyError as AnyPolicyError
    from anypolicy.exports.writing import export as export
    from anypolicy.inspection import inspect as inspect
    from anypolicy.loading.load import load as load
    from anypolicy.recording.record import record as record
    from anypolicy.reports.writing import save_results as save_results
    from anypolicy.running.cluster import RayRunner as RayRunner
    from anypolicy.running.episodes import Episode as Episode
    from anypolicy.running.episodes import Job as Job
    from anypolicy.running.episodes import Runner as Runner
    from anypolicy.running.episodes import Task as Task
    from anypolicy.running.evaluation import evaluate as evaluate
    from anypolicy.running.evaluation import run_episode as run_episode
    from anypolicy.running.local import LocalRunner as LocalRunner
    from anypolicy.running.processes import ProcessRunner as ProcessRunner
    from anypolicy.running.result import Result as Result
    from anypolicy.state import StateField as StateField
    from anypolicy.state import StateSpec as StateSpec

# Names are imported on first use, so that acting never pays for plotting or graph building.
_HOMES = {
    "Actor": "actor",
    "Agent": "agent",
    "AnyPolicyError": "errors",
    "Comparison": "comparison",
    "Decision": "agent",
    "EnvRecipe": "envs.recipe",
    "Episode": "running.episodes",
    "Job": "running.episodes",
    "LocalRunner": "running.local",
    "ProcessRunner": "running.processes",
    "RayRunner": "running.cluster",
    "Result": "running.result",
    "Runner": "running.episodes",
    "StateField": "state",
    "StateSpec": "state",
    "Step": "actor",
    "Task": "running.episodes",
    "compare": "comparison",
    "compare_checkpoints": "comparison",
    "evaluate": "running.evaluation",
    "export": "exports.writing",
    "inspect": "inspection",
    "load": "loading.load",
    "make_env": "envs.making",
    "record": "recording.record",
    "run_episode": "running.evaluation",
    "save_results": "reports.writing",
    "verify": "checks.verification",
}
__all__ = list(_HOMES)
__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'anypolicy' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"anypolicy.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
