"""Finds subgraphs in machine-learning models and rewrites them."""

from . import _core, ops, pattern
from ._comparison import difference
from ._core import Error
from ._graph import Attributes, Graph, Node, Op, TensorType, Value
from ._model import Model, load
from ._pipelines import Rule, apply_rules, convert, legalize, optimize, partition, rule
from ._quantization import Quantization
from ._runtime import register_ort_library
from .ops.ethosu import UnsupportedLayout
from .pattern._matching import Match
from .pattern._rewriting import Declined

__version__ = _core.VERSION

__all__ = [
    "Attributes",
    "Declined",
    "Error",
    "Graph",
    "Match",
    "Model",
    "Node",
    "Op",
    "Quantization",
    "Rule",
    "TensorType",
    "UnsupportedLayout",
    "Value",
    "apply_rules",
    "convert",
    "difference",
    "legalize",
    "load",
    "ops",
    "optimize",
    "partition",
    "pattern",
    "register_ort_library",
    "rule",
]
