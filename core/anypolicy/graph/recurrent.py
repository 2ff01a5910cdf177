"""Layers with state."""

from collections.abc import Sequence

import numpy as np

from anypolicy.errors import unsupported
from anypolicy.graph.layers import dense
from anypolicy.graph.tensor import Tensor, concat
from anypolicy.spaces import Array


def lstm(
    x: Tensor | Sequence[Tensor],
    name: str,
    kernel: Array,
    recurrent_kernel: Array,
    bias: Array,
    gates: str = "ifgo",
) -> Tensor:
    """One step of `lstm_cell`, with the state fields `name/h` and `name/c`. Returns h.

    `x` is a vector, or several to be joined.
    """
    parts = [x] if isinstance(x, Tensor) else x
    graph = parts[0].graph
    h, c = (graph.state(f"{name}/{part}", [len(recurrent_kernel)]) for part in "hc")
    h, c = lstm_cell(parts, h, c, kernel, recurrent_kernel, bias, gates)
    graph.update(f"{name}/h", h)
    graph.update(f"{name}/c", c)
    return graph.layer(name, h)


def lstm_cell(
    inputs: Sequence[Tensor],
    h: Tensor,
    c: Tensor,
    kernel: Array,
    recurrent_kernel: Array,
    bias: Array,
    gates: str = "ifgo",
) -> tuple[Tensor, Tensor]:
    """The next h and c, for a caller that lays out the state itself.

    The kernels are [in, 4 * cells] and [cells, 4 * cells]; `gates` is their order, g being the candidate.
    """
    cells = len(recurrent_kernel)
    if (kernel.shape[1:], recurrent_kernel.shape[1:], bias.shape) != ((4 * cells,),) * 3:
        raise unsupported(f"the kernels {kernel.shape} and {recurrent_kernel.shape} are not an LSTM's")
    joined = concat([*inputs, h])

    def project(chosen: str) -> Tensor:
        columns = np.concatenate([gates.index(gate) * cells + np.arange(cells) for gate in chosen])
        weights = np.concatenate([kernel.take(columns, 1), recurrent_kernel.take(columns, 1)])
        return dense(joined, weights, bias[columns])

    # One product per activation, which ONNX Runtime fuses with it.
    enter, forget, leave = project("ifo").op("Sigmoid").split([cells] * 3)
    c = forget * c + enter * project("g").op("Tanh")
    return leave * c.op("Tanh"), c
