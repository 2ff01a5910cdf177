"""Finding the statistics, and never acting without those that training used."""

import shutil

import pytest

import anypolicy
from anypolicy.errors import CheckpointError, MissingFactsError, UsageError
from anypolicy.testing import check_trace
from support import case

ON_POLICY = case("sb3-2.9-recurrentppo-vecnormalize")
STATISTICS = ON_POLICY.checkpoint.with_name("vecnormalize.pkl")
OTHERS = case("sb3-2.9-dqn-vecnormalize").checkpoint.with_name("rl_model_vecnormalize_300_steps.pkl")


def lay_out(folder, files):
    for name, source in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copy(source, folder / name)


def notes(agent):
    return " ".join(agent.description.notes)


@pytest.mark.parametrize(
    ("model", "own", "other"),
    [
        ("model.zip", "model/vecnormalize.pkl", "vecnormalize.pkl"),
        ("model.zip", "model_vec_normalize.pkl", "vec_normalize.pkl"),
        ("model.zip", "env stats.pkl", "run_vecnormalize_5_steps.pkl"),
        ("run_50_steps.zip", "run_vecnormalize_50_steps.pkl", "run_vecnormalize_5_steps.pkl"),
    ],
)
def test_the_models_own_file_is_used_and_named(tmp_path, model, own, other):
    lay_out(tmp_path, {model: ON_POLICY.checkpoint, own: STATISTICS, other: OTHERS})
    agent = anypolicy.load(tmp_path / model)
    check_trace(agent, ON_POLICY.trace())
    assert str(tmp_path / own) in notes(agent)


@pytest.mark.parametrize(
    "beside",
    [
        {},
        {"run_vecnormalize_5_steps.pkl": STATISTICS, "vecnormalize.pkl": STATISTICS},
        {"one.pkl": STATISTICS, "two.pkl": STATISTICS},
        {"sac_vecnormalize.pkl": STATISTICS, "sac.zip": ON_POLICY.checkpoint},
    ],
    ids=["none", "another step's", "ambiguous", "another model's"],
)
def test_without_its_own_file_the_model_does_not_act(tmp_path, beside):
    model = tmp_path / "run_50_steps.zip"
    lay_out(tmp_path, {model.name: ON_POLICY.checkpoint, **beside})
    with pytest.raises(MissingFactsError, match="vecnormalize"):
        anypolicy.load(model, assume_defaults=True)
    check_trace(anypolicy.load(model, vecnormalize=STATISTICS), ON_POLICY.trace())
    assert "vecnormalize" not in anypolicy.load(model, skip_vecnormalize=True).description.layers


def test_an_off_policy_model_can_give_its_normalisation_away(tmp_path):
    lay_out(tmp_path, {"model.zip": case("sb3-2.9-dqn-vecnormalize").checkpoint})
    with pytest.raises(MissingFactsError, match="the model shows"):
        anypolicy.load(tmp_path)


def test_an_off_policy_model_that_cannot_tell_says_so():
    assert "does not record" in notes(case("sb3-2.9-sac-sde").load())


def test_a_model_trained_without_statistics_ignores_those_beside_it(tmp_path):
    plain = case("sb3-2.9-ppo-cartpole")
    lay_out(tmp_path, {"model.zip": plain.checkpoint, "vecnormalize.pkl": STATISTICS})
    check_trace(anypolicy.load(tmp_path), plain.trace())


def test_statistics_of_other_observations_are_diagnosed():
    with pytest.raises(UsageError, match="for other observations"):
        ON_POLICY.load(vecnormalize=OTHERS)


def test_damaged_statistics_are_an_error(tmp_path):
    lay_out(tmp_path, {"model.zip": case("sb3-2.9-td3-vecnormalize").checkpoint})
    (tmp_path / "vecnormalize.pkl").write_bytes(STATISTICS.read_bytes()[:20])
    with pytest.raises(CheckpointError, match="truncated"):
        anypolicy.load(tmp_path)
