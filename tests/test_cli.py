import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from gymnasium import spaces

import anypolicy
from anypolicy.cli.space_text import parse_space
from anypolicy.spaces import summary
from support import ROOT, case, cases, files_read

RLLIB, COACH, SEED = map(
    case, ["rllib2.61-ppo-cartpole-small", "coach1.0-dqn-cartpole", "seedrl-vtrace-cartpole-lstm"]
)


def test_eval_prints_json_and_says_which_checkpoint_it_chose(cli):
    done = cli("eval", RLLIB.folder / "run", "--episodes", 5, "--sample", "--seed", 3, "--json")
    wanted = anypolicy.evaluate(RLLIB.load(), episodes=5, seed=3, deterministic=False)
    printed = json.loads(done.out)
    assert (done.status, printed["mean"], printed["returns"]) == (0, wanted.mean, wanted.returns.tolist())
    assert "checkpoint_000000" in done.err


@pytest.mark.parametrize(("least", "status"), [(500, 0), (500.5, 1)])
def test_min_return_sets_the_exit_status(cli, least, status):
    assert cli("eval", RLLIB.checkpoint, "--episodes", 2, "--min-return", least).status == status


def test_compare_puts_four_frameworks_in_one_table(cli):
    paths = [each.checkpoint for each in (RLLIB, COACH, SEED, case("sb3-2.9-ppo-cartpole"))]
    done = cli("compare", *paths, "--env", "CartPole-v1", "--episodes", 10, "--carry-over")
    rows = [line.split() for line in done.out.splitlines() if "-cartpole" in line and "against" not in line]
    assert done.status == 0 and len(rows) == 4 and all(float(row[2]) >= 490 for row in rows)


def test_all_checkpoints_are_compared_and_a_damaged_one_is_named(cli, tmp_path):
    for number in range(3):
        shutil.copytree(RLLIB.checkpoint, tmp_path / f"checkpoint_00000{number}")
    for file in (tmp_path / "checkpoint_000002").rglob("module_state.pkl"):
        os.truncate(file, 10)
    done = cli("eval", tmp_path, "--all-checkpoints", "--episodes", 2, "--json")
    assert [each["name"] for each in json.loads(done.out)["agents"]] == [
        "checkpoint_000000",
        "checkpoint_000001",
    ]
    assert "Leaving out checkpoint_000002" in done.err


def test_bad_input_is_one_message_and_status_2(cli, tmp_path, empty_cache):
    cut = RLLIB.copy(tmp_path)
    os.truncate(max(files_read(cut), key=os.path.getsize), 1000)
    (tmp_path / "empty").mkdir()
    for arguments, cause in [
        (["eval", tmp_path / "emtpy"], "Did you mean 'empty'"),
        (["inspect", tmp_path / "empty"], "no checkpoint"),
        (["eval", cut.checkpoint], "truncated"),
        (["eval", RLLIB.checkpoint, "--env", "Acrobot-v1"], "observation space"),
        (["eval", RLLIB.checkpoint, "--env-kwarg", "colour=3"], "colour"),
        (["eval", RLLIB.checkpoint, "--output", "results.xlsx"], ".json, .csv or .html"),
        (["eval", RLLIB.checkpoint, "--action-space", "Discrete(open('x'))"], "Cannot read the space"),
        (["eval", SEED.checkpoint], "action_space"),
        (["verify", RLLIB.checkpoint], "--trust-code"),
        (["record", RLLIB.checkpoint], "output"),
        (["export", RLLIB.checkpoint, "--output", tmp_path / "no" / "p.onnx"], "no folder"),
        (["compare", RLLIB.checkpoint], "two or more"),
    ]:
        done = cli(*arguments)
        assert (done.status, done.out, done.err.count("\nError: ") + done.err.startswith("Error: ")) == (
            2,
            "",
            1,
        ) and cause in done.err, done.err


def test_names_stay_text_in_the_terminal(cli, tmp_path):
    odd = shutil.copytree(RLLIB.checkpoint, tmp_path / "[red]\x1b[2J")
    done = cli("eval", odd, "--episodes", 1)
    assert "\x1b" not in done.out + done.err and "[red]\\x1b[2J" in done.out


@pytest.mark.parametrize("case", cases("*-cartpole*"), ids=str)
def test_inspect_shows_spaces_layers_and_facts(cli, case):
    done = cli("inspect", case.checkpoint)
    assert done.status == 0 and "Facts" in done.out and "Backend" in done.out


def test_a_missing_extra_says_what_to_install(cli, monkeypatch, empty_cache):
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    assert "anypolicy[coach]" in cli("eval", COACH.checkpoint).err
    assert "anypolicy[seedrl]" in cli("backends").out


def test_a_stored_game_without_the_atari_extra_names_it():
    script = "import sys; sys.modules['ale_py'] = None; from anypolicy.cli import main; main()"
    command = [sys.executable, "-c", script, "eval", case("rllib1.1-ppo-mspacman-lstm-tf").checkpoint]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2 and "anypolicy[atari]" in done.stderr


def test_spaces_can_be_typed():
    assert parse_space("box(-1, [1, inf])") == spaces.Box(-1, np.float32([1, "inf"]))
    wanted = spaces.Dict(a=spaces.Discrete(2), b=spaces.Box(0, 255, (2, 1), "uint8"))
    assert parse_space("Dict(a=Discrete(2), b=Box(0, 255, (2, 1), uint8))") == wanted


def test_a_space_that_inspect_prints_can_be_typed_back():
    parts = spaces.Tuple([spaces.MultiDiscrete([5, 2]), spaces.MultiBinary(3), spaces.Discrete(4)])
    space = spaces.Dict(a=parts, b=spaces.Box(-np.inf, 2, (2, 3)))
    assert parse_space(summary(space)) == space


def test_the_built_wheel_works_from_an_empty_folder(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, ROOT], check=True
    )
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), tmp_path / "site", "zip")
    (tmp_path / "empty").mkdir()
    script = (
        "import anypolicy_rllib, anypolicy.cli as c; print(anypolicy_rllib.__file__, c.__file__); c.main()"
    )
    command = [
        sys.executable,
        "-c",
        script,
        "eval",
        RLLIB.checkpoint,
        "--min-return",
        "490",
        "-o",
        "report.html",
    ]
    env = {**os.environ, "PYTHONPATH": str(tmp_path / "site")}
    printed = subprocess.check_output(command, cwd=tmp_path / "empty", env=env, text=True)
    assert printed.count(str(tmp_path / "site")) == 2 and (tmp_path / "empty" / "report.html").exists()
