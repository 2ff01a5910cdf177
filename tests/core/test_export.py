import json

import onnx
import pytest

import anypolicy
from anypolicy import AnyPolicyError
from anypolicy.exports import writing
from support import case
from toys import Scripted, recurrent

EXAMPLE = case("rllib2.61-ppo-cartpole-small")


@pytest.fixture
def exported(tmp_path):
    return anypolicy.export(EXAMPLE.load(), tmp_path / "policy.onnx")


def edit(path, change):
    change(model := onnx.load(path))
    path.write_bytes(model.SerializeToString())


def largest(model):
    return max(model.graph.initializer, key=lambda each: len(each.raw_data))


@pytest.mark.parametrize("deterministic", [True, False])
def test_an_export_plays_the_agents_episodes_under_any_name(tmp_path, deterministic):
    agent = recurrent("keep", id="CartPole-v1", taps=["lstm"])
    path = anypolicy.export(agent, tmp_path / "policy.onnx").rename(tmp_path / "no suffix")
    onnx.checker.check_model(onnx.load(path, format="protobuf"), full_check=True)
    copy = anypolicy.load(path, taps=["lstm"])
    assert (copy.state_spec, copy.environment) == (agent.state_spec, agent.environment)
    ours, theirs = (
        anypolicy.evaluate(each, episodes=9, deterministic=deterministic) for each in (agent, copy)
    )
    assert ours.episodes == theirs.episodes


def test_an_export_names_its_source_but_not_the_folders_above(exported):
    assert (
        b"checkpoint_000000" in exported.read_bytes() and bytes(EXAMPLE.folder) not in exported.read_bytes()
    )


def test_an_earlier_file_survives_a_refusal_and_an_interruption(exported, monkeypatch):
    before = exported.read_bytes()
    with pytest.raises(AnyPolicyError, match="overwrite"):
        anypolicy.export(recurrent(), exported)

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(writing, "from_bytes", interrupt)
    with pytest.raises(KeyboardInterrupt):
        anypolicy.export(recurrent(), exported, overwrite=True)
    assert exported.read_bytes() == before and list(exported.parent.iterdir()) == [exported]


def test_a_file_that_acts_otherwise_is_not_kept(tmp_path, monkeypatch):
    to_model = writing.to_model
    monkeypatch.setattr(writing, "to_model", lambda _: to_model(recurrent().program))
    agent = recurrent()
    weights = max(agent.program.weights.values(), key=len)
    weights += 1
    with pytest.raises(AnyPolicyError, match="not kept"):
        anypolicy.export(agent, tmp_path / "policy.onnx")
    assert not list(tmp_path.iterdir())


def test_an_agent_without_a_graph_is_refused(tmp_path):
    with pytest.raises(AnyPolicyError, match="rebuilt from data"):
        anypolicy.export(Scripted(), tmp_path / "policy.onnx")


def test_a_changed_weight_stops_load_and_fails_verify(exported, cli):
    assert cli("verify", EXAMPLE.checkpoint, "--against", exported).status == 0

    def nudge(model):
        largest(model).raw_data = (onnx.numpy_helper.to_array(largest(model)) * 1.01).tobytes()

    edit(exported, nudge)
    with pytest.raises(AnyPolicyError, match="edited"):
        anypolicy.load(exported)
    failed = cli("verify", EXAMPLE.checkpoint, "--against", exported)
    assert failed.status == 1 and "in output logits" in failed.out


def test_external_data_is_never_read(exported, monkeypatch):
    def point_outside(model):
        (exported.parent / "secret").write_bytes(largest(model).raw_data)
        onnx.external_data_helper.set_external_data(largest(model), "secret")
        largest(model).ClearField("raw_data")

    monkeypatch.chdir(exported.parent)
    edit(exported, point_outside)
    for call in (lambda: anypolicy.load(exported), lambda: anypolicy.verify(EXAMPLE.checkpoint, exported)):
        with pytest.raises(AnyPolicyError, match="external data"):
            call()


def test_a_later_format_and_a_foreign_file_are_named(exported):
    def later(model):
        model.metadata_props[0].value = json.dumps({"format_version": 2})

    edit(exported, later)
    with pytest.raises(AnyPolicyError, match="format version 2"):
        anypolicy.load(exported)
    edit(exported, lambda model: model.ClearField("metadata_props"))
    with pytest.raises(AnyPolicyError, match="anypolicy export"):
        anypolicy.load(exported)
