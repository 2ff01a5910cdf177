"""What is asked for, what is read, and what is refused."""

import re

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete, MultiDiscrete

import anypolicy
from anypolicy.errors import MissingFactsError, UnsupportedError, UsageError
from anypolicy.testing import check_trace
from support import case


def asked(path, **options):
    with pytest.raises(MissingFactsError) as raised:
        anypolicy.load(path, **options)
    return set(re.findall(r"^  (\w+):", str(raised.value), re.MULTILINE))


@pytest.mark.parametrize(
    ("name", "facts", "without_default"),
    [
        ("r2d2-custom-cartpole", {"activation", "observation_scale"}, {"observation_scale"}),
        ("r2d2-custom-mspacman", {"activation", "observation_scale", "strides"}, set()),
        ("r2d2-colour-same-padding", {"activation", "observation_scale", "strides"}, {"strides"}),
        ("vtrace-cartpole-lstm", {"action_space"}, {"action_space"}),
        ("vtrace-football", {"observation_space"}, {"observation_space"}),
        (
            "vtrace-impala-narrow",
            {"activation", "observation_scale", "observation_space"},
            {"observation_space"},
        ),
    ],
)
def test_every_fact_that_the_files_lack_is_listed(name, facts, without_default):
    path = case(f"seedrl-{name}").checkpoint
    assert asked(path) == facts
    if without_default:
        assert asked(path, assume_defaults=True) == without_default


def test_an_environment_is_all_that_the_example_needs(cli):
    done = cli(
        "eval", case("seedrl-vtrace-cartpole-lstm").checkpoint, "--env", "CartPole-v1", "--episodes", 3
    )
    assert done.status == 0
    assert "500" in done.out


def test_inspect_shows_the_layers_while_facts_are_missing():
    report = anypolicy.inspect(case("seedrl-r2d2-custom-mspacman").checkpoint)
    assert {"body/0", "core", "value/1", "advantage/1"} <= set(report["layers"])


def test_a_box_with_too_many_outputs_may_be_discretized_but_is_not_taken_to_be():
    found = case("seedrl-vtrace-log-discretization")
    known = {"action_space": found.space("action_space")}
    assert asked(found.checkpoint, **known, assume_defaults=True) == {"discretization"}
    assert asked(found.checkpoint, **known, discretization="log") == {"action_ratio"}


def test_linear_levels_are_evenly_spaced_within_the_bounds():
    found, bounds = case("seedrl-vtrace-multidiscrete"), Box(-2, 6, (3,))
    actor = anypolicy.Actor(found.load(action_space=bounds, discretization="lin"))
    trace = found.trace()
    np.testing.assert_allclose(actor.act(trace["observation"][0]), 2 * trace["action"][0] - 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"action_space": Discrete(4)}, "needs 4 outputs, but this network has 15"),
        ({"action_space": MultiDiscrete([4, 5, 6])}, "MultiDiscrete of equal sizes"),
        ({"action_space": Box(-np.inf, np.inf, (3,))}, "a bounded Box"),
        ({"env": "CartPole-v1"}, "reads a vector of 5 values"),
    ],
)
def test_spaces_that_do_not_fit_the_weights_are_diagnosed(options, message):
    with pytest.raises(UsageError, match=message):
        case("seedrl-vtrace-multidiscrete").load(**options)


@pytest.mark.parametrize(
    ("name", "reason"), [("custom-gated", "no attribute _gate"), ("pooled", r"\[conv \? \? dense\]")]
)
def test_other_networks_are_refused_by_name(name, reason):
    with pytest.raises(UnsupportedError, match=f"{reason}.*trust_code"):
        case(f"seedrl-r2d2-{name}").load(assume_defaults=True)


def test_football_reads_the_planes_of_an_unwrapped_game_too():
    found = case("seedrl-vtrace-football")
    trace = found.trace()
    trace["observation"] = 255 * np.unpackbits(trace["observation"].view(np.uint8), axis=-1)
    check_trace(found.load(observation_space=Box(0, 255, (24, 36, 16), np.uint8)), trace)


class TestPpoWithoutItsGinFile:
    @pytest.fixture
    def unfinished(self, tmp_path):
        found = case("seedrl-ppo-continuous").copy(tmp_path)
        (found.checkpoint / "learner.gin").rename(tmp_path / "kept.gin")
        return found

    def test_its_settings_are_asked_for(self, unfinished):
        assert asked(unfinished.checkpoint, **unfinished.options) == {
            "activation",
            "input_clipping",
            "correct_observations",
            "residual_connections",
            "action_postprocessor",
        }

    def test_the_defaults_are_those_of_the_config_that_the_weights_fit(self, unfinished):
        check_trace(unfinished.load(assume_defaults=True), unfinished.trace())

    def test_the_file_that_training_was_given_stands_in(self, unfinished, tmp_path):
        (tmp_path / "ppo.gin").write_text(
            "clip = 10.  # a macro\r\nContinuousControlAgent.input_clipping = %clip\r\n"
            "continuous_control_agent.ContinuousControlAgent.activation = \\\r\n    @tf.nn.tanh"
        )
        check_trace(unfinished.load(gin_config=tmp_path / "ppo.gin"), unfinished.trace())

    def test_options_are_enough_to_act_but_not_to_sample(self, unfinished):
        agent = unfinished.load(
            activation="tanh",
            input_clipping=10,
            correct_observations=False,
            residual_connections=False,
            action_postprocessor="Tanh",
        )
        check_trace(agent, unfinished.trace())
        with pytest.raises(anypolicy.AnyPolicyError, match="gin_config"):
            anypolicy.Actor(agent, deterministic=False)

    def test_a_line_that_is_cut_off_is_not_believed(self, unfinished, tmp_path):
        text = (tmp_path / "kept.gin").read_text()
        (unfinished.checkpoint / "learner.gin").write_text(text[: text.index("input_clipping = 1") + 18])
        assert asked(unfinished.checkpoint, **unfinished.options) == {
            "input_clipping",
            "residual_connections",
        }


def test_a_gin_file_names_nothing_that_is_run(tmp_path):
    found = case("seedrl-ppo-continuous").copy(tmp_path)
    file, marker = found.checkpoint / "learner.gin", tmp_path / "ran"
    file.write_text(file.read_text().replace("= 10.0", f"= open({str(marker)!r}, 'w')"))
    with pytest.raises(UnsupportedError, match="no plain value"):
        found.load()
    assert not marker.exists()


def test_ppo_flags_name_the_environment(tmp_path):
    found = case("seedrl-ppo-fixed-discrete").copy(tmp_path)
    (found.checkpoint / "learner_flags.txt").write_text("--batch_size=2\n--env_name=Acrobot-v1\n")
    agent = anypolicy.load(found.checkpoint)
    assert (agent.environment.id, agent.action_space) == ("Acrobot-v1", Discrete(3))
