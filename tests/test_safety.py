"""Under default settings, nothing in a checkpoint runs, is imported or reaches the network."""

import json
import os
import pickle
import subprocess
import sys
import zipfile

import pytest

import anypolicy
from support import LAYOUTS, ROOT, case, files_read

WATCHED = """
import json, os, sys
events = []
def watch(event, arguments):
    writes = event == "open" and isinstance(arguments[2], int) and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    inside = writes and str(arguments[0]).startswith(sys.argv[1])
    if inside or event.startswith(("socket.", "os.system", "pickle.find_class")):
        events.append([event, str(arguments[:2])])
import anypolicy, support
sys.addaudithook(watch)
for case in support.LAYOUTS:
    actor = anypolicy.Actor(agent := case.load())
    actor.act(agent.observation_space.sample())
modules = [name.split(".")[0] for name in sys.modules]
print(json.dumps([events, modules, os.environ["ORT_DISABLE_TELEMETRY"]]))
"""


def test_loading_opens_no_connection_writes_nothing_and_imports_no_framework(empty_cache):
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(str(ROOT / name) for name in ("tests", "tools"))}
    env.pop("ORT_DISABLE_TELEMETRY")
    for unwanted in set(), {"onnx", "scipy", "matplotlib", "typer", "msgpack"}:  # first, then from the cache
        command = [sys.executable, "-B", "-c", WATCHED, str(ROOT)]
        events, modules, telemetry_off = json.loads(subprocess.check_output(command, env=env))
        # Only the reader process's own answers are ordinary pickles.
        assert [
            each for each in events if not each[1].startswith(("('numpy", "('anypolicy", "('builtins"))
        ] == []
        assert not {"ray", "torch", "tensorflow", "gym", "rl_coach", "stable_baselines3", *unwanted} & set(
            modules
        )
        assert telemetry_off == "1"


def test_a_callable_in_any_pickle_is_not_run(tmp_path, empty_cache):
    class Touch:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    copy = case("rllib2.61-ppo-cartpole-small").copy(tmp_path)
    for file in files_read(copy):
        file.write_bytes(pickle.dumps(Touch()))
    with pytest.raises(anypolicy.AnyPolicyError):
        copy.load()
    assert not (tmp_path / "ran").exists()


def test_a_file_past_the_limit_is_refused_unread(tmp_path, empty_cache):
    copy = LAYOUTS[0].copy(tmp_path)
    os.truncate(max(files_read(copy), key=os.path.getsize), 5 * 2**30)  # sparse, so it takes no space
    with pytest.raises(anypolicy.AnyPolicyError, match="past the limit"):
        copy.load()


UNDER_A_MEMORY_CAP = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
from anypolicy.cli import main
main(["inspect", sys.argv[1]])
"""


def many_objects(copy):
    max(files_read(copy), key=os.path.getsize).write_bytes(b"\x80\x04" + b"]" * 30_000_000 + b".")


def many_msgpack_objects(copy):
    lists = b"\xdc\x75\x30" + b"\x90" * 30_000
    next(f for f in files_read(copy) if f.name == "module_state.msgpack").write_bytes(
        b"\xdc\x03\xe8" + lists * 1000
    )


def zip_bomb(copy):
    archive = zipfile.ZipFile(copy.checkpoint, "a", zipfile.ZIP_DEFLATED, compresslevel=1)
    with archive, archive.open("zeros", "w") as member:
        member.writelines([bytes(2**24)] * 70)


@pytest.mark.parametrize(
    ("name", "inflate"),
    [
        ("rllib2.61-ppo-cartpole-small", many_objects),
        ("rllib2.61-ppo-msgpack", many_msgpack_objects),
        ("sb3-2.9-ppo-cartpole", zip_bomb),
    ],
)
def test_a_small_file_that_unfolds_is_refused_under_a_memory_cap(name, inflate, tmp_path, empty_cache):
    inflate(copy := case(name).copy(tmp_path))
    env = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}  # each of its threads reserves memory
    done = subprocess.run(
        [sys.executable, "-c", UNDER_A_MEMORY_CAP, copy.checkpoint], env=env, capture_output=True
    )
    assert done.returncode == 2 and b"past the limit" in done.stderr
