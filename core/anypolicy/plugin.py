"""What a plugin may import, together with `anypolicy.graph`, `.readers`, `.native` and `.testing`."""

from anypolicy.agent import Agent, Decision, Nested
from anypolicy.envs.recipe import EnvInfo, EnvRecipe, Wrapper
from anypolicy.errors import (
    AnyPolicyError,
    CheckpointError,
    MissingExtraError,
    MissingFactsError,
    UnsupportedError,
    UsageError,
    listing,
    require,
    unknown_name,
    unsupported,
)
from anypolicy.hookspecs import hookimpl
from anypolicy.limits import MAX_GRAPH_NODES, MAX_ITEMS, MAX_UNPACKED_BYTES, check_limit
from anypolicy.loading.blueprint import Blueprint
from anypolicy.loading.checkpoints import RANKING_OPTIONS, Checkpoint
from anypolicy.loading.files import Files
from anypolicy.loading.options import Option
from anypolicy.loading.request import Request
from anypolicy.loading.tensors import GraphTensors, TensorInfo
from anypolicy.loading.weights import Weights
from anypolicy.spaces import Array, Space, box, join, leaves, shape_of, split, summary
from anypolicy.state import StateField, StateSpec

__all__ = [
    "MAX_GRAPH_NODES",
    "MAX_ITEMS",
    "MAX_UNPACKED_BYTES",
    "RANKING_OPTIONS",
    "Agent",
    "AnyPolicyError",
    "Array",
    "Blueprint",
    "Checkpoint",
    "CheckpointError",
    "Decision",
    "EnvInfo",
    "EnvRecipe",
    "Files",
    "GraphTensors",
    "MissingExtraError",
    "MissingFactsError",
    "Nested",
    "Option",
    "Request",
    "Space",
    "StateField",
    "StateSpec",
    "TensorInfo",
    "UnsupportedError",
    "UsageError",
    "Weights",
    "Wrapper",
    "box",
    "check_limit",
    "hookimpl",
    "join",
    "leaves",
    "listing",
    "require",
    "shape_of",
    "split",
    "summary",
    "unknown_name",
    "unsupported",
]
