"""A recurrent dueling Q-network for vector observations, for SEED RL's R2D2 learner.

It keeps the attribute names and core inputs of SEED's Atari network and swaps the convolutions for an MLP.
"""

import collections

import tensorflow as tf

Output = collections.namedtuple("Output", "action q_values")
Dense = tf.keras.layers.Dense


class VectorQNet(tf.Module):
    def __init__(self, num_actions, body=(24, 16), core=16, head=12, activation="relu"):
        super().__init__(name="vector_q_net")
        self._num_actions = num_actions
        self._body = tf.keras.Sequential([Dense(n, activation) for n in body])
        self._core = tf.keras.layers.LSTMCell(core)
        self._value = tf.keras.Sequential([Dense(head, activation), Dense(1)])
        self._advantage = tf.keras.Sequential([Dense(head, activation), Dense(num_actions, use_bias=False)])

    def initial_state(self, batch_size):
        return [tf.zeros([batch_size, self._core.units]) for _ in "hc"]

    def _step(self, last_action, env, state):
        keep = 1.0 - tf.cast(env.done, tf.float32)[:, None]
        features = self._body(tf.cast(env.observation, tf.float32))
        x = tf.concat([features, env.reward[:, None], tf.one_hot(last_action, self._num_actions)], 1)
        y, state = self._core(x, [s * keep for s in state])
        a = self._advantage(y)
        q = self._value(y) + (a - tf.reduce_mean(a, 1, keepdims=True))
        return Output(tf.argmax(q, 1, output_type=tf.int32), q), list(state)

    def __call__(self, inputs, state, unroll=False):
        if not unroll:
            return self._step(*inputs, state)
        outputs = []
        for t in range(inputs[0].shape[0]):
            output, state = self._step(*tf.nest.map_structure(lambda x: x[t], inputs), state)  # noqa: B023
            outputs.append(output)
        return tf.nest.map_structure(lambda *x: tf.stack(x), *outputs), state


def create_agent(env_output_specs, num_actions):
    return VectorQNet(num_actions, body=(20,), core=12, head=10, activation="tanh")
