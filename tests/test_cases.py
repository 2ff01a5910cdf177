"""What must hold for every recorded case. ANYPOLICY_CORPUS names a larger folder of cases to use instead."""

import os
from pathlib import Path

import numpy as np
import pytest

import anypolicy
from anypolicy import testing
from anypolicy.checks.inputs import Inputs, RandomEnv, results
from support import Case, cases

CORPUS = os.environ.get("ANYPOLICY_CORPUS")
ALL = [Case(file.parent) for file in sorted(Path(CORPUS).glob("*/*/case.json"))] if CORPUS else cases()


@pytest.mark.parametrize("case", [each for each in ALL if each.facts.get("needs_code")], ids=str)
def test_a_case_that_needs_code_is_refused_and_can_be_inspected(case):
    with pytest.raises(anypolicy.AnyPolicyError, match="trust_code"):
        case.load()
    assert "trust_code" in anypolicy.inspect(case.checkpoint, **case.options)["problem"]


@pytest.mark.parametrize("case", [each for each in ALL if not each.facts.get("needs_code")], ids=str)
def test_a_case_replays_conforms_exports_and_records(case, tmp_path):
    agent = case.load()
    testing.check_backend(case.checkpoint, case.trace(), **case.options)
    testing.check_trace(anypolicy.load(anypolicy.export(agent, tmp_path / "policy.onnx")), case.trace())

    # Returns can be independent of the batch's width only if every bit is.
    inputs = Inputs.draw(agent, seed=0, sampled=agent.noise_size is not None, rows=37)
    whole = results(agent, inputs.step(agent))
    for rows in [36], [5, 6], list(range(3, 20)):
        for name, values in results(agent, inputs.rows(rows).step(agent)).items():
            np.testing.assert_array_equal(values, whole[name][rows], err_msg=name)

    anypolicy.record(agent, RandomEnv(agent), tmp_path / "steps.npz", episodes=2, max_steps=8)
    testing.check_trace(agent, tmp_path / "steps.npz")

    report = anypolicy.inspect(case.checkpoint, **case.options)
    assert not report["problem"] and not report["missing"]
    for key, names in case.facts.get("tensors", {}).items():
        assert report["tensors"][key] == names
    layer, shape = next(iter(report["layers"].items()))
    tapped = case.load(taps=[layer])
    assert inputs.step(tapped).outputs[layer].shape == (37, *shape)
