"""A Q-network for SEED RL's R2D2 learner that cannot be rebuilt from its variables.

It has Fourier features, a multiplicative gate, a GRU core, a squashed reward and a skip connection.
"""

import collections

import tensorflow as tf

Output = collections.namedtuple("Output", "action q_values")
Dense = tf.keras.layers.Dense


class GatedQNet(tf.Module):
    def __init__(self, num_actions):
        super().__init__(name="gated_q_net")
        self._num_actions = num_actions
        self._body = tf.keras.Sequential([Dense(24, "elu"), Dense(16)])
        self._gate = Dense(16, "sigmoid")
        self._core = tf.keras.layers.GRUCell(20)
        self._value = tf.keras.Sequential([Dense(12, "relu"), Dense(1)])
        self._advantage = tf.keras.Sequential([Dense(12, "relu"), Dense(num_actions, use_bias=False)])

    def initial_state(self, batch_size):
        return [tf.zeros([batch_size, self._core.units])]

    def _step(self, last_action, env, state):
        keep = 1.0 - tf.cast(env.done, tf.float32)[:, None]
        o = tf.cast(env.observation, tf.float32)
        features = self._body(tf.concat([tf.sin(2.0 * o), tf.cos(2.0 * o)], 1))
        features *= self._gate(tf.one_hot(last_action, self._num_actions))
        h, _ = self._core(tf.concat([features, tf.tanh(env.reward)[:, None]], 1), [state[0] * keep])
        y = tf.concat([h, features], 1)
        a = self._advantage(y)
        q = self._value(y) + a - tf.reduce_max(a, 1, keepdims=True)
        return Output(tf.argmax(q, 1, output_type=tf.int32), q), [h]

    def __call__(self, inputs, state, unroll=False):
        if not unroll:
            return self._step(*inputs, state)
        outputs = []
        for t in range(inputs[0].shape[0]):
            output, state = self._step(*tf.nest.map_structure(lambda x: x[t], inputs), state)  # noqa: B023
            outputs.append(output)
        return tf.nest.map_structure(lambda *x: tf.stack(x), *outputs), state


def create_agent(env_output_specs, num_actions):
    """The factory that the R2D2 learner is given."""
    return GatedQNet(num_actions)
