"""Matching and rewriting: one pass by a `Processor`, or rules to a fixed point by a `Runner`."""

# Before pyarrow, whose wheel would load the system's C++ library: that can be too old for a later
# import of conda's graph-tool, while conda's NumPy loads conda's.
import numpy  # noqa: F401

from loom.engine.datalog.why import Derivation
from loom.engine.policy import IsoMatchPolicy, MatchPolicy
from loom.engine.processor import Processor
from loom.engine.rules import RewriteRule, Rule, RuleFn
from loom.engine.runner import RulePhase, Runner
from loom.graph.dialect import Dialect, Rewritten

__all__ = [
    "Derivation",
    "Dialect",
    "IsoMatchPolicy",
    "MatchPolicy",
    "Processor",
    "RewriteRule",
    "Rewritten",
    "Rule",
    "RuleFn",
    "RulePhase",
    "Runner",
]
