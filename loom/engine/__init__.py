"""Matching and rewriting: one pass by a `Processor`, or rules to a fixed point by a `Runner`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

# Before pyarrow, whose wheel would load the system's C++ library: that can be too old for a later
# import of conda's graph-tool, while conda's NumPy loads conda's.
import numpy  # noqa: F401

from loom.engine.policy import IsoMatchPolicy, MatchPolicy
from loom.engine.processor import Processor
from loom.engine.rules import RewriteRule, Rule, RuleFn
from loom.graph.dialect import Dialect, Placement, Rewritten

if TYPE_CHECKING:
    from loom.engine.datalog.why import Derivation
    from loom.engine.runner import RulePhase, Runner
    from loom.engine.saturation.saturate import Saturation

__all__ = [
    "Derivation",
    "Dialect",
    "IsoMatchPolicy",
    "MatchPolicy",
    "Placement",
    "Processor",
    "RewriteRule",
    "Rewritten",
    "Rule",
    "RuleFn",
    "RulePhase",
    "Runner",
    "Saturation",
]

# Loaded on first use, so that a match does not wait for Datalog and databases.
_HOMES = {
    "Derivation": "datalog.why",
    "RulePhase": "runner",
    "Runner": "runner",
    "Saturation": "saturation.saturate",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
