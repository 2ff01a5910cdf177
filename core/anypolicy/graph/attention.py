"""The parts of a gated transformer with relative positions (Parisotto et al., 2019)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from anypolicy.errors import unsupported
from anypolicy.graph.layers import dense
from anypolicy.graph.tensor import Tensor, concat
from anypolicy.limits import MAX_STATE_SIZE, check_limit
from anypolicy.spaces import Array


class AttentionWeights(NamedTuple):
    content_bias: Array
    """[heads, head size], added to the query where it meets the keys."""
    position_bias: Array
    """The same, where it meets the positions."""
    query_key_value: Array
    output: Array
    position: Array
    """Projects the sinusoids of each row's age."""


def relative_attention(rows: Tensor, weights: AttentionWeights) -> Tensor:
    """What the last of [steps, width] rows, oldest first, draws from them all.

    With one query, the key and value projections can be applied to it rather than to every row.
    """
    (steps, width), (heads, size) = rows.shape, weights.content_bias.shape
    if weights.query_key_value.shape != (width, 3 * heads * size):
        raise unsupported(f"attention with {heads} heads of {size} does not fit rows of {width} values")
    check_limit(heads * steps * width, MAX_STATE_SIZE, "values in an attention layer")
    query, key, value = weights.query_key_value.astype(float).reshape(width, 3, heads, size).swapaxes(0, 1)
    angles = np.outer(np.arange(steps)[::-1], 10000.0 ** -(np.arange(0, width, 2) / width))
    positions = (np.hstack([np.sin(angles), np.cos(angles)]) @ weights.position).reshape(steps, heads, size)
    newest = rows.take(steps - 1, axis=0)

    def ask(targets: Array, bias: Array) -> Tensor:
        kernel = np.einsum("whd,thd->wht", query, targets).reshape(width, -1) / size**0.5
        offset = np.einsum("hd,thd->ht", bias, targets).ravel() / size**0.5
        return dense(newest, kernel.astype(np.float32), offset.astype(np.float32)).reshape(heads, -1)

    scores = ask(key, weights.content_bias) @ rows.transpose(1, 0) + ask(positions, weights.position_bias)
    output = np.einsum("whd,hdo->hwo", value, weights.output.reshape(heads, size, -1))
    return dense((scores.softmax() @ rows).flatten(), output.reshape(heads * width, -1).astype(np.float32))


def gru_gate(skipped: Tensor, x: Tensor, weights: Sequence[Array]) -> Tensor:
    """Mixes a layer's output `x` into its input.

    `weights` are x's reset, update and candidate kernels, the same for `skipped`, and a bias against updates.
    """
    x_reset, x_update, x_candidate, own_reset, own_update, own_candidate, bias = weights
    kernel = np.block([[x_reset, x_update], [own_reset, own_update]])
    gates = dense(concat([x, skipped]), kernel, np.concatenate([np.zeros_like(bias), -bias])).op("Sigmoid")
    reset, update = gates.split([x.size] * 2)
    candidate = dense(concat([x, skipped * reset]), np.vstack([x_candidate, own_candidate])).op("Tanh")
    return skipped + update * (candidate - skipped)
