"""What a release stored opens in every later one. The files in stored/ are never written again."""

import json

import anypolicy
from anypolicy.reports.writing import results_json
from anypolicy.testing import check_agent
from support import ROOT, case

STORED = ROOT / "tests/stored/version1"
SOURCE = case("seedrl-r2d2-custom-cartpole")


def test_a_version_1_export_acts_as_its_framework_did():
    check_agent(anypolicy.load(STORED / "policy.onnx"), SOURCE.trace())


def test_a_version_1_recording_replays():
    found = anypolicy.verify(SOURCE.checkpoint, STORED / "steps.npz", **SOURCE.options)
    assert found.ok and found.steps == 20


def test_version_1_results_keep_their_keys_and_their_seeds():
    stored = json.loads((STORED / "results.json").read_text())
    today = results_json(anypolicy.evaluate(SOURCE.load(), "CartPole-v1", episodes=3), stored["name"])
    assert stored.items() <= json.loads(json.dumps(today)).items()
