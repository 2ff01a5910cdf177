"""`verify` against Keras files that real Ray 1.1 saved, and against edited copies of them."""

import json
import shutil
from contextlib import suppress

import h5py
import numpy as np
import pytest

import anypolicy
from anypolicy.errors import AnyPolicyError, CheckpointError, UsageError
from support import case

PLAIN, FILTERED = case("rllib1.1-ppo-keras"), case("rllib1.1-ppo-keras-filter")
RIGHT = PLAIN.folder / "exported-right.h5"
LAYER = "model_weights/fc_2/default_policy/fc_2"
KERNEL = f"{LAYER}/kernel:0"


def findings(export, of=PLAIN):
    return anypolicy.verify(of.checkpoint, against=export).problems


@pytest.fixture
def copy(tmp_path):
    return shutil.copyfile(RIGHT, tmp_path / "copy.h5")


def edit_layer(path, name, change):
    with h5py.File(path, "r+") as file:
        model = json.loads(file.attrs["model_config"])
        change(next(layer for layer in model["config"]["layers"] if layer["name"] == name))
        file.attrs["model_config"] = json.dumps(model)


def test_a_model_saved_in_the_session_passes():
    assert findings(RIGHT) == []


def test_a_model_saved_outside_the_session_is_called_untrained():
    (finding,) = findings(PLAIN.folder / "exported-wrong.h5")
    for words in ("untrained network", "outside its session", "session.as_default()", "anypolicy export"):
        assert words in finding


def test_a_model_from_another_checkpoint():
    (finding,) = findings(FILTERED.folder / "exported-right.h5")
    assert "another checkpoint" in finding


@pytest.mark.parametrize("name", ["rllib1.13-ppo-lstm-tf2", "rllib2.61-ppo-cartpole-small"])
def test_another_network(name):
    (finding,) = findings(RIGHT, case(name))
    assert "another network" in finding


def test_a_missing_filter():
    (finding,) = findings(FILTERED.folder / "exported-right.h5", FILTERED)
    assert "MeanStdFilter" in finding


def test_one_changed_weight(copy):
    with h5py.File(copy, "r+") as file:
        file[KERNEL][3, 4] += 0.25
    (finding,) = findings(copy)
    assert "fc_2/kernel: in 1 of 64 values, by up to 0.25" in finding


@pytest.mark.parametrize(("layer", "right"), [("fc_1", "tanh"), ("fc_out", "linear")])
def test_another_activation(copy, layer, right):
    edit_layer(copy, layer, lambda found: found["config"].update(activation="relu"))
    (finding,) = findings(copy)
    assert f"{layer} has relu, not {right}" in finding


def test_a_lambda_layer_is_named_and_never_run(copy, tmp_path):
    code = {"name": "fc_2", "function": f"open({str(tmp_path / 'ran')!r}, 'w')", "activation": "tanh"}
    edit_layer(copy, "fc_2", lambda found: found.update(class_name="Lambda", config=code))
    (finding,) = findings(copy)
    assert "passes through fc_2" in finding
    assert not (tmp_path / "ran").exists()


def test_a_part_of_the_network(copy):
    with h5py.File(copy, "r+") as file:
        layers = file["model_weights"].attrs
        layers["layer_names"] = np.array([n for n in layers["layer_names"].astype("S") if n != b"fc_out"])
    (finding,) = findings(copy)
    assert "lacks" in finding and "fc_out/kernel" in finding


def test_weights_saved_alone_pass(tmp_path):
    with h5py.File(RIGHT) as whole, h5py.File(tmp_path / "weights.h5", "w") as file:
        for name, layer in whole["model_weights"].items():
            whole.copy(layer, file, name)
        file.attrs.update(whole["model_weights"].attrs)
    assert findings(tmp_path / "weights.h5") == []


def virtual_dataset(file):
    layout = h5py.VirtualLayout((8, 8), "f")
    layout[:] = h5py.VirtualSource(str(RIGHT), KERNEL, (8, 8))
    file.create_virtual_dataset(KERNEL, layout)


@pytest.mark.parametrize(
    ("removed", "replace", "message"),
    [
        (KERNEL, lambda file: file.update({KERNEL: h5py.ExternalLink(str(RIGHT), KERNEL)}), "is a link"),
        (LAYER, lambda file: file.update({LAYER: h5py.ExternalLink(str(RIGHT), LAYER)}), "is a link"),
        (KERNEL, lambda file: file.update({KERNEL: h5py.SoftLink("/" + KERNEL)}), "is a link"),
        (KERNEL, lambda file: file.create_dataset(KERNEL, (8, 8), "f", external=str(RIGHT)), "another file"),
        (KERNEL, virtual_dataset, "another file"),
        (KERNEL, lambda file: file.create_dataset(KERNEL, (10**6, 10**6), "f", chunks=(8, 8)), "limit"),
        (KERNEL, lambda file: file.create_dataset(KERNEL, data="text"), "not a plain array"),
        (KERNEL, lambda file: None, "damaged"),
        ("model_weights", lambda file: None, "no Keras model"),
    ],
)
def test_what_keras_never_writes_is_refused(copy, removed, replace, message):
    with h5py.File(copy, "r+") as file:
        del file[removed]
        replace(file)
    with pytest.raises(CheckpointError, match=message):
        findings(copy)


def test_a_damaged_file_gives_findings_or_one_of_our_errors(copy):
    data, random = RIGHT.read_bytes(), np.random.default_rng(0)
    copy.write_bytes(data[: len(data) // 2])
    with pytest.raises(CheckpointError, match="truncated"):
        findings(copy)
    for _ in range(25):
        damaged = np.frombuffer(data, np.uint8).copy()
        damaged[random.integers(8, len(data), 12)] = random.integers(256, size=12)
        copy.write_bytes(damaged.tobytes())
        with suppress(AnyPolicyError):
            findings(copy)


def test_another_format_is_not_claimed(copy):
    copy.write_text("no HDF5")
    with pytest.raises(UsageError, match="is no ONNX export"):
        findings(copy)
