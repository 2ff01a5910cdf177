import pickle
import shutil

import numpy as np
import pytest
from gymnasium.spaces import Box
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import anypolicy
from anypolicy.errors import CheckpointError, MissingFactsError, UnsupportedError, UsageError
from anypolicy.loading.load import choose, list_checkpoints, make_request
from anypolicy.testing import check_trace
from anypolicy_coach.dump import numbers
from support import case

NORMALISED = case("coach1.0-c51-noisy-lstm")
DUMP = "run/worker_0.simple_rl_graph_0.json"
LOG = "worker_0.simple_rl_graph.main_level.main_level.agent_0.csv"


@pytest.fixture
def run(tmp_path):
    """Checkpoints 2, 9 and 10. Only 9 has the statistics that the trace was made with."""
    folder = NORMALISED.copy(tmp_path).checkpoint
    for file in list(folder.glob("0_Step-30.*")):
        for name in "2_Step-200", "9_Step-900", "10_Step-1000":
            copy = shutil.copy(file, folder / file.name.replace("0_Step-30", name))
            if file.suffix == ".srs" and name != "9_Step-900":
                copy.write_bytes(pickle.dumps({"_mean": np.ones(5), "_std": np.ones(5)}))
        file.unlink()
    return folder.parent


def chosen(path, **options):
    request = make_request(path, **options)
    return choose(request, list_checkpoints(request)).number


def without_dump(name, folder):
    copy = case(name).copy(folder)
    (copy.folder / DUMP).unlink()
    return copy


def test_stale_pointers_give_way_to_the_highest_number(run):
    assert chosen(run) == chosen(run / "checkpoint") == chosen(run.parent) == 10


def test_a_pointer_is_followed_from_another_machine(run):
    (run / "checkpoint/.coach_checkpoint").write_text("2_Step-200.ckpt")
    assert chosen(run) == 2
    (run / "checkpoint/checkpoint").write_bytes(b'model_checkpoint_path: "C:\\\\runs\\\\9_Step-900.ckpt"\r\n')
    assert chosen(run) == 9


@pytest.mark.parametrize("suffix", ["", ".meta", ".index", ".data-00000-of-00001"])
def test_any_file_of_a_bundle_names_it(run, suffix):
    assert chosen(run / f"checkpoint/9_Step-900.ckpt{suffix}") == 9


def test_an_older_checkpoint_gets_its_own_statistics(run):
    check_trace(anypolicy.load(run, checkpoint=9), NORMALISED.trace())


def test_another_checkpoints_statistics_never_stand_in(run):
    next(run.glob("checkpoint/9_*.srs")).unlink()
    (run.parent / DUMP).unlink()
    with pytest.raises(CheckpointError, match=r"statistics .*9_Step-900.* are missing"):
        anypolicy.load(run, checkpoint=9, assume_defaults=True)


def test_the_dump_tells_that_statistics_are_missing(run):
    for file in run.glob("checkpoint/*.srs"):
        file.unlink()
    with pytest.raises(CheckpointError, match=r"normalize\.srs are missing"):
        anypolicy.load(run)


def test_a_bundle_of_several_workers_takes_the_newest_statistics(run):
    for file in list(run.glob("checkpoint/*_Step-*")):
        if file.name.startswith("10_"):
            file.unlink()
        elif file.suffix != ".srs":
            file.rename(file.with_name(f"model.ckpt-{file.name[0]}{file.suffix}"))
    check_trace(anypolicy.load(run, checkpoint=2), NORMALISED.trace())


def test_best_is_the_checkpoint_nearest_the_best_evaluation(run):
    with pytest.raises(UsageError, match="No log"):
        chosen(run, checkpoint="best")
    (run / LOG).write_text(
        "Episode #,In Heatup,Episode Length,Total steps,Training Reward,Evaluation Reward\n"
        "1,1,100,100,,\n2,0,190,290,8,\n3,0,10,310,1,5\n4,,,,,70\n5,0,20,1020,2,\n6,0,50,1150,3,nan\n7,0,9,1159,3,9"
    )
    assert chosen(run, checkpoint="best") == 9
    assert chosen(run, checkpoint="best", mode="min") == 2
    assert chosen(run, checkpoint="best", metric="Training Reward") == 2
    with pytest.raises(UsageError, match="Did you mean 'Training Reward'"):
        chosen(run, checkpoint="best", metric="training_reward")


def test_several_experiments_are_listed(run, tmp_path):
    shutil.copytree(run, run.with_name("again"))
    with pytest.raises(UsageError, match="2 trials"):
        chosen(run.parent)


def test_a_lost_clip_range_is_asked_for(tmp_path):
    copy = without_dump(str(NORMALISED), tmp_path)
    with pytest.raises(MissingFactsError, match=r"normalization_clip.*-5"):
        copy.load()
    with pytest.raises(UsageError, match="low, high"):
        copy.load(normalization_clip=[2, 1])
    check_trace(copy.load(normalization_clip=[-1, 1.5]), copy.trace())
    check_trace(copy.load(parameters=NORMALISED.folder / DUMP), copy.trace())


def test_lost_bounds_are_asked_for(tmp_path):
    copy = without_dump("coach1.0-naf-pendulum", tmp_path)
    with pytest.raises(MissingFactsError, match=r"action_space.*-2, 2"):
        copy.load()
    for given_as in {"action_space": Box(-2, 2, (1,))}, {"env": "Pendulum-v1"}, {"assume_defaults": True}:
        check_trace(copy.load(**given_as), copy.trace())


def test_a_lost_action_filter_is_not_guessed(tmp_path):
    copy = without_dump("coach1.0-dqn-box-discretization", tmp_path)
    with pytest.raises(UsageError, match="action_space"):
        copy.load(action_space=copy.space("action_space"))


def test_a_dump_of_another_run_is_noticed():
    with pytest.raises(CheckpointError, match="another run"):
        NORMALISED.load(parameters=case("coach1.0-acer").folder / DUMP)


def test_a_truncated_dump_is_not_taken_for_a_missing_one(tmp_path):
    copy = case("coach1.0-dqn-clip-stack-vector").copy(tmp_path)
    (copy.folder / DUMP).write_bytes((copy.folder / DUMP).read_bytes()[:6000])
    with pytest.raises(CheckpointError, match="truncated"):
        copy.load()


@pytest.mark.parametrize(
    ("name", "stock", "own"),
    [
        ("coach1.0-dqn-clip-stack-vector", "ObservationClippingFilter", "MyFilter"),
        ("coach1.0-a3c-box-to-box", "LinearBoxToBoxMap", "MyMap"),
        ("coach1.0-acer", "CategoricalParameters", "MyExploration"),
        ("coach1.0-acer", "ACERAgentParameters", "Planner"),
    ],
)
def test_classes_of_the_users_own_are_refused_by_name(tmp_path, name, stock, own):
    copy = case(name).copy(tmp_path)
    (copy.folder / DUMP).write_text((copy.folder / DUMP).read_text().replace(stock, own))
    with pytest.raises(UnsupportedError, match=f"{own}.*trust_code"):
        copy.load()


@given(arrays(np.float32, st.integers(1, 30), elements=st.floats(width=32, allow_nan=False)))
def test_dumped_arrays_are_read_back(values):
    np.testing.assert_allclose(numbers(repr(values)), values, rtol=1e-6, atol=1e-8)
