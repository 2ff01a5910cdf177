import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, special, stats

from anypolicy import Actor, AnyPolicyError
from anypolicy import graph as blocks
from anypolicy.graph.layers import ACTIVATIONS
from toys import lowered, weights


def computed(function, value):
    def step(graph):
        return graph.output("logits", function(graph.observation)).flatten().argmax()

    space = Box(-np.inf, np.inf, value.shape, value.dtype)
    return Actor(lowered(step, space, Discrete(10**6))).step(value).outputs["logits"]


def samples(step, action_space, count=20_000):
    agent = lowered(step, Box(-9, 9, (4,)), action_space)
    noise = np.random.default_rng(0).standard_normal((count, agent.noise_size))
    return agent.step(np.tile(np.float32([1, -1, 0.5, -200]), (count, 1)), np.zeros(count), {}, noise).actions


@given(*[st.integers(1, 9)] * 2, *[st.integers(1, 4)] * 3)
def test_same_padding_puts_the_odd_pixel_last(height, width, kernel_height, kernel_width, stride):
    picture, kernel = weights(0, 1, height, width), weights(1, 1, 1, kernel_height, kernel_width)
    rows, columns = -(-height // stride), -(-width // stride)
    totals = (rows - 1) * stride + kernel_height - height, (columns - 1) * stride + kernel_width - width
    padded = np.pad(picture[0], [(max(n, 0) // 2, max(n, 0) - max(n, 0) // 2) for n in totals])
    wanted = signal.correlate2d(padded, kernel[0, 0], "valid")[::stride, ::stride]
    got = computed(lambda x: blocks.conv(x, kernel, None, (stride, stride), "same"), picture)
    np.testing.assert_allclose(got[0], wanted, atol=1e-5)


@given(st.floats(-1e5, 1e5), st.floats(1e-3, 1e3))
def test_normalising_is_true_to_float64_however_far_the_mean(mean, scale):
    value = np.float32(mean + scale * np.array([-1.3, 0.2, 7]))
    got = computed(lambda x: blocks.normalize(x, np.full(3, mean), np.full(3, scale), (-5, 5)), value)
    np.testing.assert_allclose(got, np.clip((value.astype(float) - mean) / scale, -5, 5), atol=1e-5)


@pytest.mark.parametrize("size", [3, 500])
def test_one_hot_of_minus_one_is_all_zeros(size):
    got = computed(lambda x: blocks.one_hot(x, size), np.array([-1, 2]))
    assert np.argwhere(got).tolist() == [[1, 2]]


def test_categorical_samples_follow_the_softmax():
    counts = np.bincount(
        samples(lambda graph: blocks.categorical(graph.observation), Discrete(4)), minlength=4
    )
    assert counts[3] == 0
    assert stats.chisquare(counts[:3], special.softmax([1, -1, 0.5]) * counts.sum()).pvalue > 0.01


def test_epsilon_greedy_spreads_epsilon_over_all_actions():
    drawn = samples(lambda graph: blocks.epsilon_greedy(graph.observation.argmax(), 4, 0.4), Discrete(4))
    assert stats.chisquare(np.bincount(drawn), np.array([0.7, 0.1, 0.1, 0.1]) * len(drawn)).pvalue > 0.01


def test_gaussian_samples_have_the_mean_and_deviation():
    space = Box(-np.inf, np.inf, (2,))
    drawn = samples(lambda graph: blocks.choose(space, graph.observation), space)
    assert stats.kstest(drawn[:, 0], stats.norm(1, np.exp(0.5)).cdf).pvalue > 0.01


def test_layers_that_do_not_chain_and_nan_weights_are_refused():
    with pytest.raises(AnyPolicyError, match="trust_code"):
        lowered(lambda graph: blocks.dense(graph.observation, weights(0, 5, 2)).argmax())
    with pytest.raises(AnyPolicyError, match="NaN"):
        lowered(lambda graph: blocks.dense(graph.observation, weights(0, 4, 2) * np.nan).argmax())


@pytest.mark.parametrize("name", ACTIVATIONS)
@pytest.mark.parametrize("width", [3, 16, 21])
def test_a_rows_bits_do_not_depend_on_its_place_in_the_batch(name, width):
    def step(graph):
        hidden = blocks.activate(blocks.dense(graph.observation, weights(0, 4, width)), name)
        return graph.output("logits", blocks.dueling(hidden.take([0]), hidden)).argmax()

    agent, rows = lowered(step), 3 * weights(1, 301, 4)
    whole, *parts = (agent.step(each, each[:, 0], {}).outputs["logits"] for each in [rows, *rows[:, None]])
    np.testing.assert_array_equal(np.concatenate(parts), whole)
