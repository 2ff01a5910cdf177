"""Finding models, and reading them without torch."""

import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import anypolicy
from anypolicy.errors import CheckpointError, UnsupportedError, UsageError
from anypolicy.testing import check_trace
from anypolicy_sb3.torch_files import read_state_dict, strided_view
from support import case, framework_python

SMALL = case("sb3-2.9-ppo-multidiscrete")

SAVE_VIEWS = """
import sys, numpy, torch
base = torch.arange(24.0).reshape(4, 6)
state = dict(whole=base, turned=base.t(), part=base[1:, ::2], half=base.half())
state.update(one=torch.tensor(3), none=base[:0])
torch.save(state, sys.argv[1] + "/zip.pth")
torch.save(state, sys.argv[1] + "/legacy.pth", _use_new_zipfile_serialization=False)
numpy.savez(sys.argv[1] + "/expected.npz", **{name: tensor.numpy() for name, tensor in state.items()})
"""


def folder_of(tmp_path, *names):
    for name in names:
        shutil.copy(SMALL.checkpoint, tmp_path / name)
    return tmp_path


def chosen(path, **options):
    return Path(anypolicy.load(path, **options).description.checkpoint).name


def rewritten(tmp_path, change):
    with zipfile.ZipFile(SMALL.checkpoint) as old, zipfile.ZipFile(tmp_path / "model.zip", "w") as new:
        data = json.loads(old.read("data"))
        change(data)
        new.writestr("policy.pth", old.read("policy.pth"))
        new.writestr("data", json.dumps(data))
    return tmp_path / "model.zip"


def test_last_best_and_numbered_models(tmp_path):
    folder = folder_of(tmp_path, "rl_model_900_steps.zip", "rl_model_1000_steps.zip", "best_model.zip")
    assert chosen(folder) == "rl_model_1000_steps.zip"
    assert chosen(folder, checkpoint=900) == "rl_model_900_steps.zip"
    assert chosen(folder, checkpoint="best") == "best_model.zip"
    assert chosen(folder_of(folder, "final.zip")) == "final.zip"


@pytest.mark.parametrize("names", [("a2c.zip", "ppo.zip"), ("a2c_100_steps.zip", "ppo_200_steps.zip")])
def test_unrelated_models_are_listed_rather_than_ranked(tmp_path, names):
    with pytest.raises(UsageError, match=r"a2c.*ppo"):
        anypolicy.load(folder_of(tmp_path, *names))


def test_a_model_may_lack_its_suffix_have_another_or_be_unzipped(tmp_path):
    zipfile.ZipFile(SMALL.checkpoint).extractall(tmp_path / "unzipped")
    folder_of(tmp_path, "model.zip", "agent.pt")
    for name in ("model", "agent.pt", "unzipped"):
        check_trace(anypolicy.load(tmp_path / name), SMALL.trace())


def test_a_truncated_zip_is_diagnosed(tmp_path):
    (tmp_path / "model.zip").write_bytes(SMALL.checkpoint.read_bytes()[:5000])
    with pytest.raises(CheckpointError, match="truncated"):
        anypolicy.load(tmp_path / "model.zip")


def test_a_model_of_stable_baselines_2_is_recognised(tmp_path):
    with zipfile.ZipFile(tmp_path / "model.zip", "w") as archive:
        for member in ("data", "parameters", "parameter_list"):
            archive.writestr(member, "{}")
    with pytest.raises(CheckpointError, match="Stable Baselines 2"):
        anypolicy.load(tmp_path / "model.zip")


def test_an_unknown_policy_argument_is_refused_by_name(tmp_path):
    path = rewritten(tmp_path, lambda data: data["policy_kwargs"].update(temperature=2))
    with pytest.raises(UnsupportedError, match="temperature"):
        anypolicy.load(path)


def test_both_of_torchs_formats_give_its_tensors(tmp_path):
    subprocess.run([framework_python("sb3"), "-c", SAVE_VIEWS, tmp_path], check=True)
    expected = dict(np.load(tmp_path / "expected.npz"))
    for name in ("zip.pth", "legacy.pth"):
        content = (tmp_path / name).read_bytes()
        np.testing.assert_equal(read_state_dict(content, name), expected)
        with pytest.raises(CheckpointError, match="truncated"):
            read_state_dict(content[:-4], name)


@given(st.integers(-2, 30), st.lists(st.tuples(st.integers(-1, 5), st.integers(-2, 12)), max_size=3))
def test_a_view_reads_only_its_own_storage(offset, axes):
    shape, strides = tuple(size for size, _ in axes), tuple(stride for _, stride in axes)
    fenced = np.arange(-100, 200)
    try:
        view = strided_view(fenced[100:124], offset, shape, strides, "a tensor")
    except CheckpointError:
        return
    for index in np.ndindex(shape):
        assert 0 <= view[index] == offset + np.dot(index, strides) < 24


def test_loading_imports_neither_torch_nor_the_framework(empty_cache):
    script = (
        "import sys, anypolicy; anypolicy.load(sys.argv[1]); "
        "assert not {'torch', 'stable_baselines3'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, SMALL.checkpoint], check=True)
