"""Set up a virtual environment in .venv, then run the demo, tests or benchmarks. Needs only Python 3.11+.

python run.py demo
python run.py test [pytest arguments]
python run.py bench [act] [evaluate] [start] [scale]
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")

EVERYTHING = ["-e", ".[dev]", "-e", "plugins/sb3"]
INSTALLS = {"demo": ["-e", ".[coach,seedrl]"], "test": EVERYTHING, "bench": EVERYTHING}
DEMO = [
    "examples/rllib2.61-ppo-cartpole-small/run",
    "examples/coach1.0-dqn-cartpole/run",
    "examples/seedrl-vtrace-cartpole-lstm/run",
]
COMMANDS = {
    "demo": ["-m", "anypolicy", "compare", *DEMO, "--env", "CartPole-v1"],
    "test": ["-m", "pytest", "-n", "auto"],
    "bench": ["benchmarks/run.py"],
}


def set_up(task: str) -> None:
    """Install what the task needs, unless that was done for this pyproject.toml in this folder."""
    stamp = VENV / f"installed-for-{task}"
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)).hexdigest()
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing into {VENV}. The first time takes a few minutes.", file=sys.stderr)
    venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    if subprocess.call([PYTHON, "-m", "pip", "install", "--quiet", *INSTALLS[task]], cwd=ROOT):
        sys.exit("pip could not install the project; its message is above.")
    stamp.write_text(wanted)


def main() -> int:
    task, *arguments = sys.argv[1:] or [""]
    if task not in COMMANDS or sys.version_info < (3, 11):
        sys.exit(__doc__)
    set_up(task)
    return subprocess.call([PYTHON, *COMMANDS[task], *arguments], cwd=ROOT)


if __name__ == "__main__":
    sys.exit(main())
