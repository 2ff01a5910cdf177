import numpy as np
import pytest

import anypolicy
from anypolicy.errors import UnsupportedError, UsageError
from anypolicy.host import host
from anypolicy.loading.load import choose, list_checkpoints, make_request
from anypolicy.testing import check_trace
from support import case, cases

ONLINE = "main_level/agent/main/online/network_0/"
C51, DQN = case("coach1.0-c51-noisy-lstm"), case("coach1.0-dqn-cartpole")


def tensors_of(example):
    request = make_request(example.checkpoint, **example.options)
    checkpoint = choose(request, list_checkpoints(request))
    return host().call("coach", "tensors", request=request, checkpoint=checkpoint)


def with_graph_edit(example, folder, old, new):
    """Names of equal length leave the protocol buffer valid."""
    copy = example.copy(folder)
    (meta,) = copy.checkpoint.glob("*.meta")
    assert len(old) == len(new) and old in meta.read_bytes()
    meta.write_bytes(meta.read_bytes().replace(old, new))
    return copy


def first_step(example, **options):
    return anypolicy.Actor(example.load(**options)).step(example.trace()["observation"][0])


@pytest.mark.parametrize("example", cases("coach*"), ids=str)
def test_named_tensors_are_those_that_coach_uses(example):
    found, wanted = tensors_of(example), example.facts["tensors"]
    assert {key: getattr(found, key) for key in wanted} == wanted
    roles = {each.name: each.role for each in found.everything}
    assert {roles[name] for name in [*found.inputs.values(), *found.outputs.values()]} == {"acting"}


def test_acer_acts_on_its_policy_and_not_on_its_q_values():
    assert tensors_of(case("coach1.0-acer")).action == ["probabilities"]


def test_one_softmax_among_many_acts():
    hits = [each for each in tensors_of(C51).find("softmax") if each.op == "Softmax"]
    acting = [(each.name, each.shape) for each in hits if each.role == "acting"]
    assert acting == [(C51.facts["tensors"]["outputs"]["atoms"], (None, 3, 7))]
    assert {each.role for each in hits} == {"acting", "target", "training only"}


def test_tapped_softmax_weighted_by_the_atoms_gives_coachs_q_values():
    full = C51.facts["tensors"]["outputs"]["atoms"]
    taps = [full, full.removesuffix(":0"), "network_0/categorical_dqn_head_0/Softmax", "atoms"]
    outputs = first_step(C51, taps=taps).outputs
    for tap in taps:
        q_values = outputs[tap] @ np.linspace(-2, 10, 7)
        np.testing.assert_allclose(q_values, C51.trace()["output/q_values"][0], atol=1e-4)


def test_state_tensors_can_be_tapped():
    before, after = (C51.facts["tensors"][key] for key in ("state_in", "state_out"))
    outputs = first_step(C51, taps=[*before, *after]).outputs
    for index in range(2):
        assert not outputs[before[index]].any()
        np.testing.assert_allclose(outputs[after[index]], C51.trace()[f"state/{index}"][0], atol=1e-4)


def test_tensors_inside_a_fused_layer_can_be_tapped():
    product, bias = (f"{ONLINE}q_values_head_0/output/{end}" for end in ("MatMul", "bias"))
    outputs = first_step(DQN, taps=[product, bias]).outputs
    np.testing.assert_allclose(outputs[product] + outputs[bias], DQN.trace()["output/q_values"][0], rtol=1e-4)


@pytest.mark.parametrize(
    ("tap", "message"),
    [
        (
            f"{ONLINE}q_values_head_0/ouput/BiasAdd:0",
            f"Did you mean '{ONLINE}q_values_head_0/output/BiasAdd:0'",
        ),
        (ONLINE.replace("online", "target") + "q_values_head_0/output/BiasAdd", "role is 'target'.*/online/"),
        (f"{ONLINE}q_values_head_0/q_values_head_0_target:0", "role is 'training only'"),
        ("main_level/agent/main/online/Placeholder:0", "role is 'training only'"),
    ],
)
def test_wrong_taps_are_explained(tap, message):
    with pytest.raises(UsageError, match=message):
        DQN.load(taps=[tap])


def test_an_unknown_head_runs_once_its_output_is_named(tmp_path):
    copy = with_graph_edit(DQN, tmp_path, b"output/BiasAdd", b"output/Ranking")
    with pytest.raises(UnsupportedError, match=r"q_values_head_0.*output_tensor="):
        copy.load()
    (hit,) = (each for each in tensors_of(copy).find("Ranking") if each.role == "acting")
    trace = {key: values for key, values in DQN.trace().items() if not key.startswith("output/")}
    check_trace(
        copy.load(output_tensor=hit.name, input_tensors=[f"{ONLINE}observation/observation:0"]), trace
    )


def test_a_hidden_layer_can_be_the_input():
    hidden = f"{ONLINE}observation/BatchnormActivationDropout_1_activation"
    features = first_step(DQN, taps=[hidden]).outputs[hidden]
    step = anypolicy.Actor(DQN.load(input_tensors=[hidden])).step(features)
    np.testing.assert_allclose(step.outputs["q_values"], DQN.trace()["output/q_values"][0], rtol=1e-4)


@pytest.mark.parametrize(("old", "new"), [(b"\x06MatMul", b"\x06PyFunc"), (b"\x04Relu", b"\x04Save")])
def test_operations_with_side_effects_are_refused(tmp_path, old, new):
    with pytest.raises(UnsupportedError, match=f"{new[1:].decode()}.*pure operations"):
        with_graph_edit(DQN, tmp_path, b"\x12" + old, b"\x12" + new).load()


def test_training_leaves_no_node_behind():
    import onnx

    model = onnx.load_from_string(next(iter(DQN.load().program.graphs.values())))
    assert [node.op_type for node in model.graph.node] == ["Gemm", "Relu", "Gemm", "Relu", "Gemm", "ArgMax"]
