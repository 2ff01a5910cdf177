"""The plugin host, the options and the cache, with backends made here."""

import json
import os
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from gymnasium.spaces import Discrete

import anypolicy
from anypolicy import AnyPolicyError
from anypolicy.host import host
from anypolicy.loading import cache
from anypolicy.loading.checkpoints import select
from anypolicy.plugin import Blueprint, Checkpoint, Option, Weights, hookimpl
from toys import VECTOR, Countdown, Scripted


class Linear:
    """A folder with `linear.json`, a kernel, and perhaps `gain.txt`."""

    builds = 0

    @hookimpl
    def anypolicy_claim(self, path, files):
        return files.find(path, "linear.json") is not None

    @hookimpl
    def anypolicy_options(self):
        return [Option("gain", float, "A factor on the logits.")]

    @hookimpl
    def anypolicy_load(self, request, checkpoint):
        from anypolicy.graph import categorical, dense

        self.builds += 1
        stored = json.loads(request.files.text(request.files.require(checkpoint.path, "linear.json")))
        weights = Weights({name: np.array(values) for name, values in stored.items()})
        file = request.files.find(checkpoint.path, "gain.txt")
        gain = float(request.files.text(file)) if file else request.ask("gain", "the logits' factor", 1.0)
        actions = request.space("action_space", env=request.environment(), stand_in=Discrete(2))

        def lower(graph):
            logits = graph.layer("scores", dense(graph.observation, weights.take("kernel") * gain))
            return categorical(graph.output("logits", logits))

        return Blueprint(VECTOR, actions, lower, weights=weights)


@pytest.fixture
def register():
    host.cache_clear()
    yield host().manager.register
    host.cache_clear()


@pytest.fixture
def backend(register, empty_cache):
    register(plugin := Linear(), "linear")
    return plugin


@pytest.fixture
def run(tmp_path):
    (tmp_path / "linear.json").write_text(json.dumps({"kernel": [[1, 0]] * 4}))
    return tmp_path


def logit(run, **options):
    agent = anypolicy.load(run, **{"assume_defaults": True, "env": "CartPole-v1", **options})
    return anypolicy.Actor(agent).step([1, 0, 0, 0]).outputs["logits"][0]


def test_missing_facts_are_listed_together_and_inspect_works_regardless(backend, run):
    with pytest.raises(AnyPolicyError, match=r"(?s)gain: .*default: 1.0.*action_space.*assume_defaults"):
        anypolicy.load(run)
    with pytest.raises(AnyPolicyError, match="action_space"):
        anypolicy.load(run, assume_defaults=True)
    report = anypolicy.inspect(run, gain=2)
    assert report["layers"] == {"scores": [2]} and report["action_space"] is None
    assert {"name": "gain", "value": "2.0", "source": "option"} in report["facts"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gian": 1}, "Did you mean 'gain'"),
        ({"polcy": "a"}, "Did you mean 'policy'"),
        ({"gain": "much"}, "float"),
        ({"taps": "score"}, "Did you mean 'scores'"),
        ({"backend": "liner"}, "Did you mean 'linear'"),
        ({"checkpoint": "newest"}, "best"),
        ({"python": "python3"}, "trust_code"),
        ({"trust_code": True}, "no native route"),
    ],
)
def test_a_wrong_option_is_explained(backend, run, options, message):
    with pytest.raises(AnyPolicyError, match=message):
        logit(run, **options)


@pytest.mark.parametrize(
    ("stored", "message"), [({"gate": [1]}, "gate.*trust_code"), ({"kernel": [[np.nan] * 2] * 4}, "NaN")]
)
def test_leftover_and_nan_weights_are_refused(backend, run, stored, message):
    (run / "linear.json").write_text(json.dumps({"kernel": [[1, 0]] * 4, **stored}))
    with pytest.raises(AnyPolicyError, match=message):
        logit(run)


def test_the_cache_serves_only_what_is_still_true(backend, run):
    assert (logit(run), logit(run), backend.builds) == (1, 1, 1)
    assert logit(run, gain=3) == 3
    before = (run / "linear.json").stat()
    (run / "linear.json").write_text(json.dumps({"kernel": [[2, 0]] * 4}))
    os.utime(run / "linear.json", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert logit(run) == 2
    (run / "gain.txt").write_text("5")
    assert logit(run) == 10
    assert anypolicy.load(run, assume_defaults=True, env="CartPole-v1").action_space == Discrete(2)
    assert anypolicy.load(run, assume_defaults=True, env="Acrobot-v1").action_space == Discrete(3)


def test_a_change_to_the_plugins_code_rebuilds(register, run, empty_cache, tmp_path_factory, monkeypatch):
    (source := tmp_path_factory.mktemp("code") / "changing_plugin.py").write_text("")
    monkeypatch.syspath_prepend(source.parent)
    monkeypatch.setitem(sys.modules, "changing_plugin", __import__("changing_plugin"))
    register(plugin := type("Changing", (Linear,), {"__module__": "changing_plugin"})(), "linear")
    logit(run), logit(run), source.write_text("# changed"), logit(run)
    assert plugin.builds == 2


def test_the_cache_survives_damage_and_a_killed_writer(backend, run, empty_cache):
    logit(run)
    (entry,) = empty_cache.iterdir()
    whole = entry.read_bytes()
    (empty_cache / ".partial-0.npz").write_bytes(whole[:99])
    for at in range(0, len(whole), 211):
        for content in whole[:at], whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :]:
            entry.write_bytes(content)
            assert logit(run) == 1


def test_an_unwritable_cache_only_costs_a_rebuild(backend, run, monkeypatch):
    monkeypatch.setenv("ANYPOLICY_CACHE", str(run / "linear.json" / "cache"))
    assert (logit(run), logit(run), backend.builds) == (1, 1, 2)


def test_concurrent_loads_agree(backend, run):
    found = []
    threads = [threading.Thread(target=lambda: found.append(logit(run))) for _ in range(8)]
    for action in (threading.Thread.start, threading.Thread.join):
        list(map(action, threads))
    assert found == [1] * 8


def test_the_cache_is_bounded_and_removes_only_its_own(backend, run, empty_cache, monkeypatch):
    (empty_cache / "notes.npz").write_bytes(bytes(50_000))
    monkeypatch.setattr(cache, "MAX_CACHE_BYTES", 20_000)
    for gain in range(12):
        logit(run, gain=gain)
    assert 0 < sum(entry.stat().st_size for entry in empty_cache.glob("agent-*")) <= 20_000
    assert (empty_cache / "notes.npz").exists()


def test_two_claims_ask_for_a_backend(backend, register, run):
    class Greedy:
        anypolicy_claim = hookimpl(lambda self, path: True)
        anypolicy_load = hookimpl(lambda self: Scripted())

    register(Greedy(), "greedy")
    with pytest.raises(AnyPolicyError, match=r"greedy, linear.*backend="):
        anypolicy.load(run)
    assert isinstance(anypolicy.load(run, backend="greedy"), Scripted)


def test_broken_plugins_are_named_and_stop_no_other(run, tmp_path_factory, monkeypatch, caplog, cli, request):
    site = tmp_path_factory.mktemp("site")
    (info := site / "broken-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: broken\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[anypolicy]\nunimportable = no_such_module\n")
    monkeypatch.syspath_prepend(site)
    request.getfixturevalue("backend")

    class Raises:
        anypolicy_claim = hookimpl(lambda self: 1 / 0)
        anypolicy_load = hookimpl(lambda self: None)

    host().manager.register(Raises(), "raises")
    assert logit(run) == 1 and "unimportable" in caplog.text and "'raises'" in caplog.text
    with pytest.raises(AnyPolicyError, match=r"no_such_module.*ZeroDivisionError"):
        anypolicy.load(site)
    listed = {each["name"]: each for each in json.loads(cli("backends", "--json").out)}
    assert (listed["unimportable"]["distribution"], listed["unimportable"]["version"]) == ("broken", "1.0")
    assert "no_such_module" in listed["unimportable"]["error"]


def test_choosing_among_checkpoints():
    here = Path("run")
    found = [
        Checkpoint(here / str(n), n, "a", score) for n, score in [(9, 5.0), (10, float("nan")), (2, -1.0)]
    ]
    assert [
        select(found, *how, here).number
        for how in [("last", False), ("best", False), ("best", True), (2, False)]
    ] == [10, 9, 2, 2]
    with pytest.raises(AnyPolicyError, match="2, 9, 10"):
        select(found, 3, False, here)
    with pytest.raises(AnyPolicyError, match="2 trials: a, b"):
        select([*found, Checkpoint(here, 1, "b")], "last", False, here)


def test_an_id_given_to_load_becomes_the_agents_environment(backend, run):
    for env, kwargs in ("CartPole-v1", {"max_episode_steps": 3}), ("CartPole-v0", {}):
        agent = anypolicy.load(run, assume_defaults=True, env=env, env_kwargs=kwargs)
        assert anypolicy.make_env(agent).spec.max_episode_steps == kwargs.get("max_episode_steps", 200)


def test_a_load_makes_the_callers_environment_once(backend, run):
    made = []
    for loads in (1, 2):  # first, then from the cache
        assert logit(run, env=lambda: made.append(None) or Countdown()) == 1
        assert len(made) == loads
