"""What a config adds to the weights: settings, the environment and refusals. And what happens without one."""

import json
import pickle

import msgpack
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete

import anypolicy
from anypolicy import testing
from anypolicy.errors import MissingFactsError, UnsupportedError
from anypolicy.readers import Record, unpickle
from support import case

LAKE = "rllib1.1-ppo-frozenlake-tf"


def without_config(name, tmp_path):
    copy = case(name).copy(tmp_path)
    for file in [*copy.folder.glob("run/params.*"), *copy.folder.glob("run/*/*.tune_metadata")]:
        file.unlink()
    return copy


def with_params(name, tmp_path, **changes):
    copy = case(name).copy(tmp_path)
    (copy.folder / "run/params.pkl").unlink()
    file = copy.folder / "run/params.json"
    file.write_text(json.dumps({**json.loads(file.read_text()), **changes}))
    return copy


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("rllib1.13-dqn-rainbow-torch", ["fcnet_activation", "v_min", "v_max"]),
        ("rllib1.13-td3-torch", ["actor_hidden_activation", "normalize_actions"]),
        ("rllib1.13-ppo-vision-no-final-linear-torch", ["conv_activation", "conv_filters"]),
        ("rllib1.1-ppo-pendulum-tf2", ["fcnet_activation", "normalize_actions", "clip_actions"]),
        (
            "rllib1.13-ppo-swish-post-fcnet-attention-torch",
            [f"attention_{end}" for end in ("memory_inference", "use_n_prev_actions", "use_n_prev_rewards")],
        ),
    ],
)
def test_a_lost_config_is_asked_for_and_options_stand_in(name, facts, tmp_path):
    params = json.loads((case(name).folder / "run/params.json").read_text())
    copy = without_config(name, tmp_path)
    with pytest.raises(anypolicy.AnyPolicyError, match="assume_defaults") as refusal:
        copy.load()
    assert [fact for fact in facts if f"{fact}:" not in str(refusal.value)] == []
    known = {**params, **params.get("model", {})}
    agent = copy.load(assume_defaults=True, **{fact: known[fact] for fact in facts if fact in known})
    testing.check_trace(agent, copy.trace())


def test_an_action_space_is_never_assumed(tmp_path):
    copy = without_config(LAKE, tmp_path)
    with pytest.raises(MissingFactsError, match="action_space"):
        anypolicy.load(copy.checkpoint, assume_defaults=True)
    testing.check_trace(
        anypolicy.load(copy.checkpoint, env="FrozenLake-v1", assume_defaults=True), copy.trace()
    )


def test_the_log_stands_in_for_lost_params(tmp_path):
    params = json.loads((case(LAKE).folder / "run/params.json").read_text())
    copy = without_config(LAKE, tmp_path)
    (copy.folder / "run/result.json").write_text(json.dumps({"config": params}) + "\n")
    testing.check_trace(anypolicy.load(copy.checkpoint), copy.trace())


def test_evaluation_settings_lie_over_the_environments(tmp_path):
    copy = with_params(
        LAKE,
        tmp_path,
        env_config={"is_slippery": True, "map_name": "4x4"},
        evaluation_config={"env_config": {"is_slippery": False}},
    )
    env = anypolicy.make_env(copy.load())
    assert env.spec.id == "FrozenLake-v1"
    assert env.spec.kwargs.items() >= {"is_slippery": False, "map_name": "4x4"}.items()
    assert len(env.unwrapped.P[0][1]) == 1


def test_ray_0_8_gave_the_environment_no_settings(tmp_path):
    copy = with_params(LAKE, tmp_path, env_config={"is_slippery": False})
    next(copy.folder.glob("run/*/*.tune_metadata")).write_bytes(pickle.dumps({"ray_version": "0.8.7"}))
    assert copy.load().environment.kwargs == {}


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"model": {"custom_model": "mine"}}, "custom_model to mine"),
        ({"model": {"custom_preprocessor": "mine"}}, "custom_preprocessor"),
        ({"model": {"custom_action_dist": "mine"}}, "custom_action_dist"),
        ({"model": {"num_framestacks": 4}}, "num_framestacks"),
        ({"model": {"fcnet_activation": "wobble"}}, "wobble"),
        ({"multiagent": {"observation_fn": "<function central>"}}, "observation_fn"),
    ],
)
def test_the_users_own_code_is_refused_by_name(changes, named, tmp_path):
    with pytest.raises(UnsupportedError, match=f"{named}.*trust_code"):
        with_params(LAKE, tmp_path, **changes).load()


def test_weights_that_do_not_fit_the_spaces_are_refused():
    with pytest.raises(UnsupportedError, match="4 values"):
        case(LAKE).load(action_space=Discrete(5))


def rewritten_policy(name, tmp_path, change):
    """As RLlib's own conversion writes it: msgpack, with classes as text."""

    def encode(value):
        if isinstance(value, np.ndarray):
            return {b"nd": True, b"type": value.dtype.str, b"shape": value.shape, b"data": value.tobytes()}
        return value.name if isinstance(value, Record) else value.item()

    file = next(case(name).checkpoint.rglob("policy_state.pkl"))
    state = unpickle(file.read_bytes(), file)
    change(state)
    (tmp_path / "policy_state.msgpck").write_bytes(msgpack.packb(state, default=encode))
    return tmp_path


def test_an_old_stack_policy_may_be_msgpack(tmp_path):
    name = "rllib2.9-ppo-policy-only"
    testing.check_trace(anypolicy.load(rewritten_policy(name, tmp_path, lambda _: None)), case(name).trace())


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda state: state["weights"].update({"gate.weight": np.ones(3)}), "gate.weight"),
        (lambda state: state["connector_configs"]["agent"][1].append(("Mirror", None)), "Mirror"),
        (
            lambda state: state["policy_spec"].update(policy_class="mine.PPOTorchPolicy"),
            "mine.PPOTorchPolicy",
        ),
        (
            lambda state: state["policy_spec"].update(observation_space={"space": {"space": "repeated"}}),
            "repeated",
        ),
    ],
)
def test_what_is_not_accounted_for_is_refused_by_name(change, named, tmp_path):
    with pytest.raises(UnsupportedError, match=f"{named}.*trust_code"):
        anypolicy.load(rewritten_policy("rllib2.9-ppo-policy-only", tmp_path, change))


def test_an_unknown_exploration_stops_only_sampling(tmp_path):
    def change(state):
        state["policy_spec"]["config"]["exploration_config"] = {"type": "mine.Curious"}

    agent = anypolicy.load(rewritten_policy("rllib2.9-ppo-policy-only", tmp_path, change))
    with pytest.raises(anypolicy.AnyPolicyError, match="Curious"):
        anypolicy.Actor(agent, deterministic=False)


def test_a_dict_that_fits_in_either_order_is_asked_about():
    """Ray 1.1 stores no spaces, so this agent's 16 inputs can be two Boxes of 8."""
    halves = Dict([("b", Box(0, 1, (8,))), ("a", Box(0, 1, (8,)))])
    lake, trace = case(LAKE), case(LAKE).trace()
    with pytest.raises(MissingFactsError, match="dict_order"):
        lake.load(observation_space=halves)
    first, second = np.split(np.eye(16)[trace["observation"]], 2, axis=1)
    for order, (a, b) in {"sorted": (first, second), "space": (second, first)}.items():
        agent = lake.load(observation_space=halves, dict_order=order)
        testing.check_trace(agent, {**trace, "observation/a": a, "observation/b": b})
