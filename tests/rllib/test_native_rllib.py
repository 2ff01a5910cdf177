"""Real RLlib behind the `Agent` protocol, against the traces that it recorded."""

import pickle
import shutil

import numpy as np
import pytest

import anypolicy
from anypolicy.errors import CheckpointError, ChildError
from anypolicy.testing import check_agent, check_trace
from support import case, framework_python


def native(found, **options):
    code = found.folder / "model.py"
    python = framework_python(found.folder.name.partition("-")[0])
    return found.load(
        **{"trust_code": True, "python": python, "code": code if code.exists() else None, **options}
    )


@pytest.mark.parametrize(
    "name",
    [
        "rllib1.1-ppo-keras-filter",
        "rllib1.13-ppo-custom-model-torch",
        "rllib1.13-dqn-parameter-noise-tf",
        "rllib2.9-ppo-attention-tf",
        "rllib2.61-ppo-custom-connector",
    ],
)
def test_the_trace_replays(name):
    check_trace(native(case(name)), case(name).trace())


def test_a_custom_module_keeps_the_contract():
    found = case("rllib2.61-ppo-custom-module")
    check_agent(native(found), found.trace())


@pytest.mark.parametrize(
    "name",
    ["rllib1.13-ppo-lstm-tf2", "rllib2.9-appo-dict-action-lstm-tf", "rllib2.61-ppo-prev-actions-filter"],
)
def test_another_played_action_reaches_the_network(name):
    agent, ours = native(case(name)), case(name).load()
    check_trace(agent, case(name).trace())
    agent.observation_space.seed(0)
    agent.action_space.seed(0)
    steps = [(agent.observation_space.sample(), agent.action_space.sample()) for _ in range(6)]

    def logits(actor, follow):
        return [
            actor.step(seen, 0.5, previous_action=played if follow and index else None).outputs["logits"]
            for index, (seen, played) in enumerate(steps)
        ]

    followed = logits(anypolicy.Actor(agent), True)
    assert not np.allclose(followed, logits(anypolicy.Actor(agent), False), atol=1e-3)
    np.testing.assert_allclose(followed, logits(anypolicy.Actor(ours), True), atol=1e-4)


def test_a_seed_decides_the_old_stacks_samples():
    found = case("rllib1.13-ppo-custom-model-torch")
    agent, seen = native(found), found.trace()["observation"][0]

    def samples(seed):
        actor = anypolicy.Actor(agent, deterministic=False, seed=seed)
        return [actor.act(seen, 0.0) for _ in range(60)]

    assert samples(1) == samples(1) != samples(2)


def test_missing_code_is_named():
    with pytest.raises(ChildError, match=r"needs GatedModule.*code="):
        native(case("rllib2.61-ppo-custom-module"), code=None)


def test_weights_that_the_checkpoint_lacks_are_an_error(tmp_path):
    found = case("rllib1.13-ppo-custom-model-torch").copy(tmp_path)
    code = found.folder / "model.py"
    code.write_text(code.read_text().replace("self.gate = ", "self.extra = [nn.Linear(1, 1)]; self.gate = "))
    with pytest.raises(ChildError, match=r"left weights unset: GatedNet\.extra"):
        native(found)


def test_a_lost_connector_state_is_an_error(tmp_path):
    found = case("rllib2.61-ppo-prev-actions-filter").copy(tmp_path)
    shutil.rmtree(found.checkpoint / "env_runner/env_to_module_connector/MeanStdFilter")
    with pytest.raises(CheckpointError, match="MeanStdFilter"):
        native(found)


def test_the_json_config_will_do(tmp_path):
    found = case("rllib1.1-ppo-keras-filter").copy(tmp_path)
    (found.folder / "run/params.pkl").unlink()
    check_trace(native(found), found.trace())


def test_a_lost_config_is_named(tmp_path):
    found = case("rllib1.1-ppo-keras").copy(tmp_path)
    for file in found.folder.glob("run/params.*"):
        file.unlink()
    with pytest.raises(CheckpointError, match=r"params\.pkl"):
        found.load(trust_code=True)


def test_what_only_training_needed_is_done_without(tmp_path):
    """The config asks for a cluster's worth of resources, and names classes that nobody has."""
    found = case("rllib1.1-ppo-keras").copy(tmp_path)
    params = found.folder / "run/params.pkl"
    wishes = {"num_workers": 32, "num_gpus": 4, "evaluation_interval": 1, "evaluation_num_workers": 2}
    wishes |= {
        "num_envs_per_worker": 8,
        "output": "logdir",
        "horizon": 3,
        "env": np.poly1d,
        "callbacks": np.poly1d,
    }
    config = {**pickle.loads(params.read_bytes()), **wishes}
    params.write_bytes(pickle.dumps(config, 0).replace(b"cnumpy\n", b"cabsent_project\n"))
    before = sorted(found.folder.rglob("*"))
    check_trace(native(found), found.trace())
    assert sorted(found.folder.rglob("*")) == before
