"""The native route's plumbing, with small scripts in place of a framework."""

import gc
import os
import signal
import socket
import subprocess
import sys
import textwrap
import time
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, Tuple

import anypolicy
from anypolicy.errors import ChildError, UsageError
from anypolicy.native import agent as native
from anypolicy.native import history, start_native
from anypolicy.native.child import main
from anypolicy.plugin import Checkpoint, Request
from anypolicy.process.parent import Child
from anypolicy.testing import check_agent

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="looks at processes through /proc")

OBSERVATIONS = Dict({"x": Box(-1, 1, (2,)), "k": Discrete(3)})
ACTIONS = Tuple([Discrete(4), Box(-1, 1, (2,))])
ONE = {"x": np.float32([0.5, -0.25]), "k": 1}

FRAMEWORK = """
import ctypes, os, subprocess, sys, time
import numpy as np

def spawn():
    helper = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(300)"])
    with open(PIDS + ".part", "w") as file:
        file.write("%d %d" % (os.getpid(), helper.pid))
    os.rename(PIDS + ".part", PIDS)

def hang():  # in compiled code that keeps the interpreter's lock
    ctypes.PyDLL(None).sleep(300)

class Session:
    observation_space = action_space = None
    state_shapes, reads_reward, can_sample = [(2,)], True, True

    def restart(self):
        self.memory, self.last = np.zeros(2, "f"), 0

    def step(self, observation, reward, first, played, seed):
        ON_STEP
        self.last = self.last if played is None else played[0]
        self.memory = np.tanh(self.memory + observation["x"] + reward + self.last / 4).astype("f")
        shift = 0 if seed is None else np.random.RandomState(seed).randint(4)
        self.last = (observation["k"] + shift + int(self.memory[0] > 0)) % 4
        return (self.last, self.memory), {"logits": self.memory * 2}, [self.memory]

def restore(settings):
    ON_RESTORE
    return Session()
"""


def write_framework(folder, on_restore="pass", on_step="pass"):
    source = FRAMEWORK.replace("ON_RESTORE", on_restore).replace("ON_STEP", on_step)
    (folder / "framework.py").write_text(f"PIDS = {str(folder / 'pids')!r}\n{source}")


def start(folder, python=None, code=None, **script):
    write_framework(folder, **script)
    request = Request(folder, "fake", trust_code=True, python=python and str(python), code=code)
    spaces = {"observation_space": OBSERVATIONS, "action_space": ACTIONS}
    return start_native(request, Checkpoint(folder), folder / "framework.py", {}, **spaces)


def wrapper(folder, line):
    script = folder / "python"
    script.write_text(f"#!/bin/sh\n{line}\n")
    script.chmod(0o755)
    return script


def soon(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def all_gone(folder):
    return soon(lambda: not any(map(running, (folder / "pids").read_text().split())))


def test_a_native_agent_passes_the_conformance_kit(tmp_path):
    check_agent(start(tmp_path))


def test_a_saved_state_replays(tmp_path):
    actor = anypolicy.Actor(start(tmp_path))
    actor.step(ONE)
    actor.step(ONE, -0.5)
    saved = actor.state
    first = [actor.step(ONE, reward).outputs["logits"] for reward in (0.1, -2)]
    actor.reset()
    actor.step(ONE)
    actor.state = saved
    np.testing.assert_array_equal([actor.step(ONE, reward).outputs["logits"] for reward in (0.1, -2)], first)


def test_the_framework_hears_of_another_played_action(tmp_path):
    actor = anypolicy.Actor(start(tmp_path))
    memory = actor.step(ONE).state["0"]
    step = actor.step(ONE, 0.0, previous_action=(3, memory))
    np.testing.assert_allclose(step.state["0"], np.tanh(memory + ONE["x"] + 3 / 4), rtol=1e-6)


def test_a_long_episode_goes_on_but_cannot_go_all_the_way_back(tmp_path, monkeypatch):
    monkeypatch.setattr(history, "_KEPT_BYTES", 5000)
    actor = anypolicy.Actor(start(tmp_path))
    actor.step(ONE)
    saved = actor.state
    for _ in range(20):
        actor.step(ONE, 0.0)
    actor.state = saved
    with pytest.raises(UsageError, match="too old"):
        actor.step(ONE, 0.0)


def test_printing_does_no_harm(tmp_path):
    python = wrapper(tmp_path, f'printf "a banner\\nwith no end"; exec {sys.executable} "$@"')
    noise = "print('x' * 200000); os.write(1, bytes(range(256))); sys.stdin.read()"
    agent = start(tmp_path, python, on_restore=noise, on_step=noise)
    assert anypolicy.Actor(agent).act(ONE)[0] == 2


@pytest.mark.parametrize("when", ["on_restore", "on_step"])
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("print('last words'); os._exit(3)", "(?s)exit status 3.*last words"),
        ("print('last words'); os.kill(os.getpid(), 9)", "(?s)crashed .Killed.*last words"),
        ("os.fork() and os._exit(4); time.sleep(300)", "exit status 4"),
    ],
)
def test_a_crash_is_reported_and_leaves_nothing_running(tmp_path, when, fault, message):
    with pytest.raises(ChildError, match=message):
        anypolicy.Actor(start(tmp_path, **{when: f"spawn(); {fault}"})).act(ONE)
    assert all_gone(tmp_path)


def test_a_hang_is_stopped(tmp_path, monkeypatch):
    actor = anypolicy.Actor(start(tmp_path, on_restore="spawn()", on_step="print('waiting'); hang()"))
    monkeypatch.setattr(native, "STEP_SECONDS", 1)
    with pytest.raises(ChildError, match=r"(?s)no answer in 1 s.*waiting"):
        actor.act(ONE)
    assert all_gone(tmp_path)
    with pytest.raises(ChildError, match="Load the agent again"):
        actor.act(ONE, 0.0)


def test_a_child_that_never_reads_is_stopped():
    child = Child("It", ["sleep", "300"], {})
    with pytest.raises(ChildError, match="no answer"):
        child.ask(bytes(10**6), 0.2)
    assert not running(child.process.pid)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("raise KeyError('fc_1')", "KeyError: 'fc_1'"),
        ("sys.exit('usage: train.py')", "usage: train.py"),
        ("import absent_framework", "absent_framework.*python="),
    ],
)
def test_a_failed_restore_gives_the_frameworks_message(tmp_path, fault, message):
    with pytest.raises(ChildError, match=message) as caught:  # its traceback keeps the agent alive
        start(tmp_path, on_restore=f"spawn(); {fault}")
    assert all_gone(tmp_path), caught


def test_the_agent_outlives_an_error_in_a_step(tmp_path):
    actor = anypolicy.Actor(start(tmp_path, on_step="assert reward < 5, 'too much'"))
    actor.step(ONE)
    saved, wanted = actor.state, actor.step(ONE, 1.0).outputs["logits"]
    with pytest.raises(ChildError, match="too much"):
        actor.step(ONE, 9.0)
    actor.state = saved
    np.testing.assert_array_equal(actor.step(ONE, 1.0).outputs["logits"], wanted)


def test_an_interpreter_that_fails_to_start_is_quoted(tmp_path):
    with pytest.raises(ChildError, match=r"(?s)exit status 7.*no such version"):
        start(tmp_path, wrapper(tmp_path, "echo no such version; exit 7"))


def test_no_bytecode_is_left_beside_the_users_code(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    (tmp_path / "mine.py").touch()
    start(tmp_path, code=tmp_path / "mine.py", on_restore="import mine")
    assert not (tmp_path / "__pycache__").exists()


def test_wrong_paths_are_named(tmp_path):
    with pytest.raises(UsageError, match="python= must name"):
        start(tmp_path, tmp_path / "absent")
    with pytest.raises(UsageError, match="code= must name"):
        start(tmp_path, code=tmp_path / "absent.py")


@pytest.mark.parametrize("wrapped", [False, True])
def test_the_child_and_its_scratch_folder_end_with_the_agent(tmp_path, wrapped):
    python = wrapper(tmp_path, f'{sys.executable} "$@"; true') if wrapped else None
    agent = start(tmp_path, python, on_restore="spawn(); os.symlink(settings['scratch'], PIDS + '.scratch')")
    assert (tmp_path / "pids.scratch").exists()
    del agent
    gc.collect()
    assert all_gone(tmp_path)
    assert not (tmp_path / "pids.scratch").exists()


def test_a_busy_child_ends_when_the_parent_is_killed(tmp_path):
    write_framework(tmp_path, on_restore="spawn(); hang()")
    program = f"""
        from pathlib import Path
        from anypolicy.native import start_native
        from anypolicy.plugin import Checkpoint, Request
        folder = Path({str(tmp_path)!r})
        start_native(Request(folder, "fake"), Checkpoint(folder), folder / "framework.py", {{}})
    """
    command = [sys.executable, "-c", textwrap.dedent(program)]
    with subprocess.Popen(command, env={**os.environ, "TMPDIR": str(tmp_path)}) as parent:
        started = soon((tmp_path / "pids").exists)
        parent.send_signal(signal.SIGKILL)
    assert started
    assert all_gone(tmp_path)


@pytest.fixture
def guarded(monkeypatch):
    """The guard, over a mock of the socket module: no call can reach a real socket."""
    calls = Mock()
    methods = {name: getattr(calls, name) for name in ("connect", "connect_ex", "sendto", "sendmsg")}
    module = Mock(AF_INET=socket.AF_INET, AF_INET6=socket.AF_INET6, gaierror=socket.gaierror)
    module.socket = type("socket", (), {"family": socket.AF_INET, **methods})
    module.gethostname.return_value = "this-machine"
    for name in ("getaddrinfo", "gethostbyname", "gethostbyname_ex", "gethostbyaddr"):
        setattr(module, name, getattr(calls, name))
    monkeypatch.setattr(main, "socket", module)
    main._stay_on_this_machine()
    return module, calls


def attempts(module, host):
    return [
        lambda: module.socket().connect((host, 80)),
        lambda: module.socket().connect_ex((host, 80)),
        lambda: module.socket().sendto(b"", (host, 80)),
        lambda: module.socket().sendmsg([b""], [], 0, (host, 80)),
        lambda: module.getaddrinfo(host, 80),
        lambda: module.gethostbyname(host),
        lambda: module.gethostbyname_ex(host),
        lambda: module.gethostbyaddr(host),
    ]


@pytest.mark.parametrize("host", ["192.0.2.1", "2001:db8::1", "host.invalid", "127.host.invalid", b"four"])
def test_the_guard_refuses_other_hosts(guarded, host):
    module, calls = guarded
    for attempt in attempts(module, host):
        with pytest.raises(OSError, match="does not let the framework contact"):
            attempt()
    assert not calls.mock_calls


@pytest.mark.parametrize("host", ["127.0.0.1", "::1", "localhost"])
def test_the_guard_lets_loopback_through(guarded, host):
    module, calls = guarded
    for attempt in attempts(module, host):
        attempt()
    assert len(calls.mock_calls) == len(attempts(module, host))


def test_the_guard_is_up_before_the_script_runs(tmp_path):
    start(tmp_path, on_restore="import socket; assert socket.socket.connect.__name__ == 'guarded'")
