"""Which checkpoint of a log folder is loaded, and what is said when its files are not whole."""

import shutil
from pathlib import Path

import pytest

import anypolicy
from anypolicy.errors import CheckpointError, UsageError
from support import case

R2D2 = case("seedrl-r2d2-custom-cartpole")


@pytest.fixture
def run(tmp_path):
    return R2D2.copy(tmp_path).checkpoint


def chosen(path, **options):
    return Path(anypolicy.load(path, **R2D2.options, **options).description.checkpoint).name


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("", "ckpt-10"),
        ("checkpoint", "ckpt-10"),
        ("ckpt-9", "ckpt-9"),
        ("ckpt-9.index", "ckpt-9"),
        ("ckpt-9.data-00000-of-00001", "ckpt-9"),
    ],
)
def test_a_folder_a_prefix_or_any_file_names_a_checkpoint(name, expected):
    assert chosen(R2D2.checkpoint / name) == expected


def test_a_number_finds_a_checkpoint_that_the_pointer_does_not_list():
    assert chosen(R2D2.checkpoint, checkpoint=9) == "ckpt-9"


def test_without_the_pointer_checkpoints_are_ordered_by_number(run):
    (run / "checkpoint").unlink()
    assert chosen(run) == "ckpt-10"


def test_a_checkpoint_that_is_still_being_written_is_passed_over(run):
    (run / "checkpoint").write_bytes(b'model_checkpoint_path: "C:\\\\runs\\\\ckpt-10"\r\n')
    (run / "ckpt-11.data-00000-of-00001").write_bytes(b"half")
    assert chosen(run) == "ckpt-10"


def test_the_user_hears_of_a_newest_checkpoint_that_is_gone(run):
    for file in run.glob("ckpt-10.*"):
        file.unlink()
    notes = anypolicy.load(run, **R2D2.options).description.notes
    assert any("calls ckpt-10 the newest" in note for note in notes)


def test_a_renamed_bundle_is_known_by_its_keys(run, tmp_path):
    for file in run.glob("ckpt-10.*"):
        shutil.copy(file, tmp_path / file.name.replace("ckpt-10", "my agent"))
    assert chosen(tmp_path / "my agent") == "my agent"


def test_several_log_folders_are_listed(run):
    shutil.copytree(run, run.with_name("other"))
    with pytest.raises(UsageError, match="2 trials: other, run"):
        chosen(run.parent)


@pytest.mark.parametrize("suffix", ["index", "data-00000-of-00001"])
def test_a_missing_part_is_named_rather_than_an_older_checkpoint_used(run, suffix):
    (run / f"ckpt-10.{suffix}").unlink()
    with pytest.raises(CheckpointError, match=f"ckpt-10.{suffix} is missing"):
        chosen(run)
