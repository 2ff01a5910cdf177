"""Build the pinned environments that hold the real frameworks.

    python tools/frameworks.py rllib2.61 coach1.0

Prints each interpreter, ``<root>/<name>/bin/python``. The root is ``$ANYPOLICY_FRAMEWORKS``, by default
``~/.cache/anypolicy-frameworks``. An environment is rebuilt only when its pins change.
"""

import argparse
import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

REQUIREMENTS = Path(__file__).resolve().parent / "requirements"


@dataclass(frozen=True)
class Recipe:
    python: str
    before: tuple[str, ...] = ()  # arguments of each `pip install` that must precede the pins
    flags: str = ""  # further arguments for installing the pins
    after: str = ""  # a pin that another package's metadata forbids, so it is installed last
    roms: str = ""  # the release to take Atari ROMs from, where the pinned ale-py has none


RECIPES = {
    "rllib2.61": Recipe("3.11"),
    # Ray 2.9 imports from an old setuptools, while torch asks for a new one that it does not use here.
    "rllib2.9": Recipe("3.11", after="setuptools==69.5.1", roms="ale-py==0.12.1"),
    # gym 0.21 builds only with old tools.
    "rllib1.13": Recipe(
        "3.8",
        before=(
            "pip==23.0.1 setuptools==65.5.0 wheel==0.38.4",
            "--no-build-isolation --no-deps gym==0.21.0",
        ),
    ),
    "rllib1.1": Recipe("3.8", before=("pip==23.0.1 wheel==0.38.4",)),
    "coach1.0": Recipe("3.7", before=("pip==23.0.1 wheel==0.38.4",), flags="--no-deps"),
    "sb3": Recipe("3.11"),
    "seedrl": Recipe("3.11"),
}


def interpreter(name: str) -> Path | None:
    """Return the environment's Python, or None unless it is built from the current pins."""
    home, digest = _root() / name, _digest(name)
    python, stamp = home / "bin" / "python", home / "stamp"
    return python if python.exists() and stamp.exists() and stamp.read_text() == digest else None


def build(name: str) -> Path:
    """Return the environment's Python, building the environment first if need be."""
    if python := interpreter(name):
        return python
    recipe, home = RECIPES[name], _root() / name
    home.parent.mkdir(parents=True, exist_ok=True)
    with open(home.parent / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if python := interpreter(name):  # another process built it while this one waited
            return python
        shutil.rmtree(home, ignore_errors=True)
        if base := _find_python(recipe.python):
            _run(base, "-m", "venv", home)
        elif shutil.which("micromamba"):
            _run(
                "micromamba",
                "create",
                "-y",
                "-p",
                home,
                "-c",
                "conda-forge",
                f"python={recipe.python}",
                "pip",
            )
        else:
            raise RuntimeError(f"{name} needs Python {recipe.python}: install it (with venv), or micromamba")
        python = home / "bin" / "python"
        install = (python, "-m", "pip", "install", "--quiet", "--no-compile")
        for arguments in recipe.before:
            _run(*install, *arguments.split())
        _run(*install, *recipe.flags.split(), "-r", REQUIREMENTS / f"{name}.txt")
        if recipe.after:
            _run(*install, "--no-deps", recipe.after)
        if recipe.roms:
            with tempfile.TemporaryDirectory() as donor:
                _run(*install, "--no-deps", "--target", donor, recipe.roms)
                for rom in Path(donor, "ale_py", "roms").glob("*.bin"):
                    shutil.copy(rom, home / f"lib/python{recipe.python}/site-packages/ale_py/roms")
        (home / "stamp").write_text(_digest(name))
    return python


def _root() -> Path:
    return (
        Path(os.environ.get("ANYPOLICY_FRAMEWORKS") or "~/.cache/anypolicy-frameworks")
        .expanduser()
        .absolute()
    )


def _digest(name: str) -> str:
    return hashlib.sha256(
        repr(RECIPES[name]).encode() + (REQUIREMENTS / f"{name}.txt").read_bytes()
    ).hexdigest()


def _find_python(version: str) -> Path | None:
    pyenv = Path(os.environ.get("PYENV_ROOT") or "~/.pyenv").expanduser()
    candidates = [Path(folder, f"python{version}") for folder in os.get_exec_path()]
    candidates += sorted(pyenv.glob(f"versions/{version}.*/bin/python"))
    for path in candidates:
        # A pyenv shim exists for versions that are not selected, and Debian ships ensurepip apart.
        probe = [path, "-c", "import ensurepip, ssl, venv"]
        if os.access(path, os.X_OK) and subprocess.run(probe, capture_output=True).returncode == 0:
            return path
    return None


def _run(*command: str | Path) -> None:
    subprocess.run(command, check=True, stdout=2)  # standard output is kept for the interpreters' paths


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="+", choices=RECIPES, metavar="NAME", help=", ".join(RECIPES))
    try:
        for name in parser.parse_args().names:
            print(build(name), flush=True)
    except (RuntimeError, subprocess.CalledProcessError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
