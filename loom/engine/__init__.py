"""Matching and rewriting: one pass with a `Processor`."""

from loom.engine.policy import IsoMatchPolicy, MatchPolicy
from loom.engine.processor import Processor

__all__ = ["IsoMatchPolicy", "MatchPolicy", "Processor"]
