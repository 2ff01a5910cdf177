"""Checkpoints as they really arrive give the clean copy's result, or a message that names the cause."""

import os
import shutil

import pytest

import anypolicy
from anypolicy import AnyPolicyError
from anypolicy.testing import ConformanceError, check_trace
from support import LAYOUTS, files_read

every_layout = pytest.mark.parametrize("case", LAYOUTS, ids=str)


def deepest_first(folder):
    return sorted(folder.rglob("*"), reverse=True)


def expect_same(case, path):
    check_trace(anypolicy.load(path, **case.options), case.trace())


@every_layout
def test_moved_renamed_read_only_and_without_hidden_files(case, tmp_path):
    run = shutil.copytree(case.folder / "run", tmp_path / "my rün [1] 模型")
    for path in deepest_first(run):
        if path.name.startswith("."):
            path.unlink()
        else:
            path.with_name(f"._{path.name}").write_bytes(b"\0\5\26\7 left by macOS")
    for path in [*deepest_first(run), run]:
        path.chmod(0o555)
    before = {path: path.stat().st_mtime_ns for path in deepest_first(tmp_path)}
    expect_same(case, run / case.checkpoint.relative_to(case.folder / "run"))
    expect_same(case, run)
    assert {path: path.stat().st_mtime_ns for path in deepest_first(tmp_path)} == before


@every_layout
def test_from_windows_in_another_letter_case(case, tmp_path):
    copy = case.copy(tmp_path)
    for path in deepest_first(copy.folder / "run"):
        if path.is_file() and (path.suffix in (".json", ".csv", ".gin", ".txt") or path.name == "checkpoint"):
            path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
        path.rename(path.with_name(path.name.upper()))
    expect_same(case, str(copy.checkpoint).replace("/", "\\"))


@every_layout
def test_through_links(case, tmp_path):
    (tmp_path / "latest").symlink_to(case.checkpoint)
    expect_same(case, tmp_path / "latest")

    def link_to_blob(source, target):
        os.symlink(shutil.copy(source, tmp_path / os.urandom(16).hex()), target)

    shutil.copytree(case.folder, tmp_path / "annexed", copy_function=link_to_blob)
    expect_same(case, tmp_path / "annexed" / case.facts["checkpoint"])


@every_layout
def test_a_lost_file_never_changes_the_actions(case, tmp_path, empty_cache):
    copy = case.copy(tmp_path)
    for file in files_read(copy):
        content = file.read_bytes()
        for fault in ("missing", "empty", "Git LFS"):
            file.unlink(missing_ok=True)
            if fault != "missing":
                file.write_text(
                    "version https://git-lfs.github.com/spec/v1\noid sha256:0\n" * (fault == "Git LFS")
                )
            try:
                expect_same(case, copy.checkpoint)
            except ConformanceError as error:
                pytest.fail(f"with {file.name} {fault}: {error}")
            except AnyPolicyError as error:
                assert fault != "Git LFS" or fault in str(error)
        file.write_bytes(content)


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_a_folder_that_is_still_packed(kind, tmp_path):
    archive = shutil.make_archive(tmp_path / "run", kind, LAYOUTS[0].folder / "run")
    for path in (archive, tmp_path):
        with pytest.raises(AnyPolicyError, match="unzip"):
            anypolicy.load(path)
