import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import anypolicy
from support import case

ON_A_CLUSTER = """
import json, os, shutil, signal, subprocess, sys, gymnasium, ray, anypolicy, toys
run, marker = sys.argv[1:]
context = ray.init(address="local", include_dashboard=False, num_cpus=2, num_gpus=0, resources={"TPU": 0},
                   object_store_memory=100_000_000, log_to_driver=False)
command = [sys.executable, "-m", "anypolicy", "eval", run, "--episodes", "12", "--sample", "--json"]
joined = subprocess.check_output([*command, "--ray", context.address_info["gcs_address"]])

agent = anypolicy.load(run)
shutil.rmtree(run)
class DiesOnce(gymnasium.Wrapper):
    def step(self, action):
        if not os.path.exists(marker):
            open(marker, "w").close()
            os.kill(os.getpid(), signal.SIGKILL)
        return self.env.step(action)
result = anypolicy.evaluate(agent, lambda: DiesOnce(gymnasium.make("CartPole-v1")), episodes=12,
                            deterministic=False, runner=anypolicy.RayRunner())
print(json.dumps([json.loads(joined)["returns"], result.returns.tolist()]))
ray.shutdown()
"""


def test_a_cluster_gives_the_local_returns_without_the_files_and_despite_a_kill(tmp_path):
    example = case("rllib2.61-ppo-cartpole-small")
    # These keep Ray on loopback, and away from the clouds' metadata services.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    off = [
        "ENABLE_WINDOWS_OR_OSX_CLUSTER",
        "USAGE_STATS_ENABLED",
        "ENABLE_AUTO_CONNECT",
        "ENABLE_UV_RUN_RUNTIME_ENV",
    ]
    env = {**os.environ, **{f"RAY_{name}": "0" for name in off}, "HOME": str(tmp_path)}
    env["PYTHONPATH"] = str(Path(__file__).parents[1])
    env.pop("RAY_ADDRESS", None)
    command = [sys.executable, "-c", ON_A_CLUSTER, example.copy(tmp_path).checkpoint, tmp_path / "died"]
    printed = subprocess.run(
        command, env=env, stdout=subprocess.PIPE, text=True, check=True, timeout=400
    ).stdout
    local = anypolicy.evaluate(example.load(), episodes=12, deterministic=False).returns.tolist()
    assert json.loads(printed.splitlines()[-1]) == [local, local]
    assert (tmp_path / "died").exists() and len(set(local)) > 1


@pytest.mark.parametrize("address", [None, "local"])
def test_we_never_start_a_cluster(address, monkeypatch):
    import ray

    monkeypatch.setattr(ray, "init", lambda **_: pytest.fail("ray.init was called"))
    with pytest.raises(anypolicy.AnyPolicyError, match="We start none"):
        anypolicy.evaluate(case("rllib2.61-ppo-cartpole-small").load(), runner=anypolicy.RayRunner(address))
