"""Which checkpoint and which policy a path means."""

import json
import pickle
import shutil

import pytest

import anypolicy
from anypolicy import testing
from anypolicy.errors import CheckpointError, MissingFactsError, UsageError
from support import case

NEW_STACK = "rllib2.61-ppo-cartpole-small"
MODULE = "learner_group/learner/rl_module/default_policy"


def chosen(path, **options):
    return anypolicy.inspect(path, **options)["checkpoint"]


@pytest.fixture
def experiment(tmp_path):
    """Two trials that save every second iteration. The highest return has no checkpoint."""
    returns = {"first": [1, 20, 99, 30, 5, 40], "second": [1, float("nan"), 3, 50, 5, 10]}
    for trial, values in returns.items():
        for index in range(3):
            folder = shutil.copytree(case(NEW_STACK).checkpoint, tmp_path / trial / f"checkpoint_{index:06}")
            (folder / "algorithm_state.pkl").write_bytes(pickle.dumps({"training_iteration": 2 * index + 2}))
        rows = [
            {"training_iteration": n, "env_runners": {"episode_return_mean": value}, "loss": n * len(trial)}
            for n, value in enumerate(values, start=1)
        ]
        lines = "".join(json.dumps(row) + "\r\n" for row in rows)
        (tmp_path / trial / "result.json").write_text(lines + '{"training_iteration": 7, "env_r')
    return tmp_path


def test_best_is_ranked_by_the_row_of_the_checkpoints_own_iteration(experiment):
    assert chosen(experiment, checkpoint="best") == str(experiment / "second/checkpoint_000001")
    assert chosen(experiment / "first", checkpoint="best") == str(experiment / "first/checkpoint_000002")


def test_best_takes_a_metric_and_a_mode(experiment):
    found = chosen(experiment, checkpoint="best", metric="loss", mode="min")
    assert found == str(experiment / "first/checkpoint_000000")
    with pytest.raises(UsageError, match="env_runners/episode_return_mean"):
        anypolicy.load(experiment, checkpoint="best", metric="env_runners/episode_return")


def test_the_csv_log_serves_when_the_json_one_is_gone(experiment):
    (experiment / "first/result.json").unlink()
    (experiment / "first/progress.csv").write_text("episode_reward_mean,training_iteration\n70,2\n60,4\n9")
    assert chosen(experiment, checkpoint="best") == str(experiment / "first/checkpoint_000000")


def test_last_and_a_number_need_one_trial(experiment):
    with pytest.raises(UsageError, match="first, second"):
        anypolicy.load(experiment)
    (experiment / "first/checkpoint_tmp1a2b3c").mkdir()
    assert chosen(experiment / "first") == str(experiment / "first/checkpoint_000002")
    assert chosen(experiment / "first", checkpoint=1) == str(experiment / "first/checkpoint_000001")


def test_single_files_are_ranked_by_their_own_number(tmp_path):
    source = case("rllib1.13-ppo-free-log-std-tf")
    shutil.copy(source.folder / "run/params.pkl", tmp_path)
    for number in (2, 10, 30):
        (tmp_path / f"checkpoint_{number}").mkdir()
        shutil.copy(source.checkpoint, tmp_path / f"checkpoint_{number}/checkpoint-{number}")
    rows = [{"training_iteration": n, "episode_reward_mean": -abs(n - 11)} for n in range(1, 31)]
    (tmp_path / "result.json").write_text("".join(json.dumps(row) + "\n" for row in rows))
    assert chosen(tmp_path).endswith("checkpoint-30")
    assert chosen(tmp_path, checkpoint="best").endswith("checkpoint-10")


@pytest.mark.parametrize(
    ("name", "part"),
    [
        ("rllib2.61-ppo-msgpack", "algorithm_state.msgpack"),
        ("rllib2.61-ppo-msgpack", "rllib_checkpoint.json"),
        ("rllib2.61-ppo-msgpack", MODULE),
        ("rllib2.61-ppo-msgpack", f"{MODULE}/module_state.msgpack"),
        ("rllib2.2-ppo-tf-lstm-filter", "algorithm_state.pkl"),
        ("rllib2.2-ppo-tf-lstm-filter", "policies/default_policy"),
        ("rllib2.2-ppo-tf-lstm-filter", "policies/default_policy/policy_state.pkl"),
        ("rllib2.0-ppo-tf-pendulum", "checkpoint-1"),
        ("rllib2.0-ppo-tf-pendulum", ".."),
    ],
)
def test_any_part_of_a_checkpoint_means_the_whole(name, part):
    testing.check_trace(anypolicy.load(case(name).checkpoint / part), case(name).trace())


@pytest.mark.parametrize(
    ("name", "file"),
    [("rllib2.0-ppo-tf-pendulum", "checkpoint-1"), ("rllib2.9-ppo-policy-only", "policy_state.pkl")],
)
def test_a_state_file_is_known_under_any_name(name, file, tmp_path):
    renamed = shutil.copy(case(name).checkpoint / file, tmp_path / "my agent.bin")
    testing.check_trace(anypolicy.load(renamed), case(name).trace())


@pytest.mark.parametrize(
    ("name", "ids"),
    [("rllib1.13-ppo-multiagent-hunter", "hunter, prey"), ("rllib2.61-ppo-multi-agent", "picker, steerer")],
)
def test_several_policies_are_listed(name, ids):
    with pytest.raises(UsageError, match=ids):
        anypolicy.load(case(name).checkpoint)
    first = ids.partition(",")[0]
    with pytest.raises(UsageError, match=f"Did you mean '{first}'"):
        anypolicy.load(case(name).checkpoint, policy=first[:-1])


def test_a_module_of_another_name_finds_its_agent_by_the_action_space(tmp_path):
    copy = case("rllib2.61-ppo-multi-agent").copy(tmp_path)
    modules = (copy.checkpoint / MODULE).parent
    (modules / "steerer").rename(modules / "main")
    testing.check_trace(copy.load(policy="main"), copy.trace())
    with pytest.raises(UsageError, match="No agent"):
        copy.load(policy="main", agent="nobody")


def test_a_policy_folder_never_acts_without_its_filter(tmp_path):
    policy = case("rllib2.2-ppo-tf-lstm-filter").checkpoint / "policies/default_policy"
    with pytest.raises(CheckpointError, match=r"MeanStdFilter.*algorithm_state\.pkl"):
        anypolicy.load(shutil.copytree(policy, tmp_path / "policy"))


@pytest.mark.parametrize("lost", ["env_runner", "env_runner/env_to_module_connector/MeanStdFilter"])
def test_lost_connectors_are_named(lost, tmp_path):
    copy = case("rllib2.61-ppo-prev-actions-filter").copy(tmp_path)
    shutil.rmtree(copy.checkpoint / lost)
    with pytest.raises(CheckpointError, match=r"(env_to_module_connector|MeanStdFilter) is missing"):
        copy.load()


def test_connectors_are_found_at_the_top_too(tmp_path):
    copy = case("rllib2.61-ppo-prev-actions-filter").copy(tmp_path)
    for pipeline in (copy.checkpoint / "env_runner").glob("*_connector"):
        pipeline.rename(copy.checkpoint / pipeline.name)
    shutil.rmtree(copy.checkpoint / "env_runner")
    testing.check_trace(copy.load(), copy.trace())


def test_a_module_alone_asks_about_its_connectors(tmp_path):
    alone = shutil.copytree(case(NEW_STACK).checkpoint / MODULE, tmp_path / "plain")
    with pytest.raises(MissingFactsError, match="observation_filter"):
        anypolicy.load(alone)
    testing.check_trace(anypolicy.load(alone, assume_defaults=True), case(NEW_STACK).trace())

    filtered = shutil.copytree(
        case("rllib2.61-ppo-prev-actions-filter").checkpoint / MODULE, tmp_path / "filtered"
    )
    with pytest.raises(MissingFactsError, match="observation_filter"):
        anypolicy.load(filtered, assume_defaults=True)
