"""Building blocks for lowering a checkpoint. This imports onnx, so import it only while loading."""

from anypolicy.graph.actions import (
    categorical,
    choose,
    clip_to_bounds,
    diagonal_gaussian,
    epsilon_greedy,
    gaussian,
    input_size,
    map_boxes,
    rescale_to_bounds,
    uniform,
)
from anypolicy.graph.attention import AttentionWeights, gru_gate, relative_attention
from anypolicy.graph.builder import Graph
from anypolicy.graph.encoding import flatten, normalize, one_hot, ordered_parts
from anypolicy.graph.layers import (
    activate,
    channels_first,
    channels_last,
    conv,
    dense,
    dueling,
    expected_value,
    layer_norm,
    max_pool,
    noisy_dense,
)
from anypolicy.graph.recurrent import lstm, lstm_cell
from anypolicy.graph.tensor import Tensor, concat

__all__ = [
    "AttentionWeights",
    "Graph",
    "Tensor",
    "activate",
    "categorical",
    "channels_first",
    "channels_last",
    "choose",
    "clip_to_bounds",
    "concat",
    "conv",
    "dense",
    "diagonal_gaussian",
    "dueling",
    "epsilon_greedy",
    "expected_value",
    "flatten",
    "gaussian",
    "gru_gate",
    "input_size",
    "layer_norm",
    "lstm",
    "lstm_cell",
    "map_boxes",
    "max_pool",
    "noisy_dense",
    "normalize",
    "one_hot",
    "ordered_parts",
    "relative_attention",
    "rescale_to_bounds",
    "uniform",
]
