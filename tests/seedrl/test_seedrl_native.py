"""The user's own network, in TensorFlow."""

import pytest

import anypolicy
from anypolicy.errors import ChildError, UsageError
from anypolicy.testing import check_trace
from support import case, framework_python

GATED = case("seedrl-r2d2-custom-gated")

VTRACE = """
import collections
import tensorflow as tf

Output = collections.namedtuple("Output", "action policy_logits baseline")
Dense = tf.keras.layers.Dense


class Net(tf.Module):
    def __init__(self, distribution):
        self._distribution = distribution
        self._mlp = tf.keras.Sequential([Dense(10, "relu")])
        self._policy_logits, self._baseline = Dense(distribution.param_size), Dense(1)

    def initial_state(self, batch_size):
        return ()

    def __call__(self, previous_action, env_output, state, unroll=False, is_training=False):
        reward, done, observation = env_output  # as before April 2020
        x = self._mlp(observation)
        logits = self._policy_logits(x)
        return Output(self._distribution.sample(logits), logits, self._baseline(x)[:, 0]), state


def create_agent(action_space, observation_space, distribution):
    return Net(distribution)
"""


def native(found, code, **options):
    return found.load(trust_code=True, code=code, python=framework_python("seedrl"), **options)


@pytest.mark.parametrize(("carry_over", "trace"), [(False, "trace.npz"), (True, "trace-carry.npz")])
def test_a_network_that_needs_its_code_acts_as_in_the_learner(carry_over, trace):
    check_trace(native(GATED, GATED.folder / "model.py", carry_over=carry_over), GATED.trace(trace))


def test_a_vtrace_factory_gets_a_distribution_and_its_actions_are_rescaled(tmp_path):
    found = case("seedrl-vtrace-log-discretization")
    (tmp_path / "model.py").write_text(VTRACE)
    agent = native(found, tmp_path / "model.py")
    check_trace(agent, found.trace())
    observation, seeds = found.trace()["observation"][0], [*range(10), 0]
    samples = [tuple(anypolicy.Actor(agent, deterministic=False, seed=s).act(observation)) for s in seeds]
    assert samples[0] == samples[-1]
    assert len(set(samples)) > 1


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("_gate", "_renamed", "such as agent/_gate/bias, have no place"),
        (
            "self._num_actions = num_actions",
            "self._num_actions, self._new = num_actions, tf.Variable(1.0)",
            "unset",
        ),
        ("def create_agent", "def make", "defines no create_agent"),
    ],
)
def test_a_network_that_does_not_match_is_an_error(tmp_path, old, new, message):
    (tmp_path / "model.py").write_text((GATED.folder / "model.py").read_text().replace(old, new))
    with pytest.raises(ChildError, match=message):
        native(GATED, tmp_path / "model.py", observation_space=GATED.space("observation_space"))


def test_the_factory_is_asked_for():
    with pytest.raises(UsageError, match=r"code=.*create_agent"):
        GATED.load(trust_code=True)
