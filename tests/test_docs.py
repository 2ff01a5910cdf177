"""The manual's examples run, page by page, from a folder that holds the example checkpoints.

A block after `<!-- not run -->` is skipped, and one after `<!-- file: PATH -->` is saved there.
"""

import os
import re
import shlex
import subprocess
import sys

import pytest

import anypolicy
from anypolicy import graph, native, plugin, readers, testing
from support import CASES, ROOT

PAGES = [ROOT / "README.md", ROOT / "plugins/sb3/README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"(?:<!-- ([^\n]*) -->\n+)?```(\w*)\n(.*?)\n```", re.DOTALL)
RUN_HERE = ("anypolicy ", "pytest ", "pip install ./")


def steps(page):
    for marker, language, code in BLOCK.findall(page.read_text()):
        if marker.startswith("file: "):
            yield marker.removeprefix("file: "), code
        elif language == "python" and not marker:
            yield "python", code
        elif language == "sh" and not marker:
            yield from (
                ("sh", line) for line in code.replace("\\\n", " ").splitlines() if line.startswith(RUN_HERE)
            )


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(steps(page))], ids=lambda page: str(page.relative_to(ROOT))
)
def test_a_pages_examples_run(page, tmp_path, monkeypatch):
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests/cases").symlink_to(CASES)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    namespace = {}
    for kind, code in steps(page):
        if kind == "python":
            exec(compile(code, str(page), "exec"), namespace)
        elif kind == "sh":
            words = shlex.split(code, comments=True)
            apart = ["--no-deps", "--no-build-isolation", "--no-index", "--target", "site"] * (
                words[0] == "pip"
            )
            done = subprocess.run([sys.executable, "-m", *words, *apart], capture_output=True, text=True)
            assert done.returncode == 0, f"{code}\n{done.stdout}\n{done.stderr}"
        else:
            (tmp_path / kind).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / kind).write_text(code + "\n")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", BLOCK.sub("", page.read_text()))
    assert [target for target in targets if not os.path.exists(page.parent / target)] == []


def test_every_public_name_is_documented():
    manual = "".join(page.read_text() for page in PAGES)
    names = [
        name for module in (anypolicy, plugin, graph, readers, native, testing) for name in module.__all__
    ]
    assert [name for name in names if not re.search(rf"\b{name}\b", manual)] == []
