"""`verify` against the real frameworks."""

import json
import os
from pathlib import Path

import pytest

import anypolicy
from anypolicy.graph import Tensor
from anypolicy.plugin import Weights
from support import Case, case, cases, framework_python

FILTERED = {
    "rllib2.61": "rllib2.61-ppo-prev-actions-filter",
    "rllib1.13": "rllib1.13-ppo-attention-torch",
    "coach1.0": "coach1.0-clippedppo-cartpole-normalized",
}


def change_one_weight(monkeypatch):
    take, chosen = Weights.take, []

    def changed(self, name, *arguments):
        values = take(self, name, *arguments).copy()
        chosen.extend([name] * (values.ndim == 2 and not chosen))
        values.flat[:1] += name in chosen
        return values

    monkeypatch.setattr(Weights, "take", changed)


def change_the_filter(monkeypatch):
    divide = Tensor.__truediv__
    monkeypatch.setattr(Tensor, "__truediv__", lambda self, by: divide(self, by * 1.02))


@pytest.mark.parametrize("change", [None, change_one_weight, change_the_filter])
@pytest.mark.parametrize("framework", FILTERED)
def test_it_passes_unless_our_side_is_changed(framework, change, cli, monkeypatch, empty_cache):
    chosen = case(FILTERED[framework])
    native = ["--trust-code", "--python", framework_python(framework)]
    native += ["--code", chosen.folder / "preset.py"] * (framework == "coach1.0")
    if change:
        change(monkeypatch)
    done = cli("verify", chosen.checkpoint, *native, "--max-steps", 40, "--json")
    found = json.loads(done.out)
    if change:
        assert done.status == 1 and "They part at step" in found["problems"][0]
    else:
        assert done.status == 0 and found["steps"] > 20 and "output logits" in found["largest"]


@pytest.mark.parametrize("framework", ["rllib2.61", "rllib1.13"])
def test_returns_are_rllibs_own(framework):
    """With ANYPOLICY_CORPUS, on half-trained agents, whose returns vary from seed to seed."""
    if corpus := os.environ.get("ANYPOLICY_CORPUS"):
        chosen = Case(Path(corpus, "rllib", f"{framework}-ppo-tune-best"))
    else:
        (chosen,) = cases(f"{framework}-ppo-cartpole-s*")
    agents = chosen.load(), chosen.load(trust_code=True, python=framework_python(framework))
    episodes = chosen.facts["episodes"] if corpus else 2
    ours, theirs = (anypolicy.evaluate(agent, "CartPole-v1", episodes=episodes) for agent in agents)
    assert ours.episodes == theirs.episodes
