"""Why a pattern does not match: its nearest misses, found by matching relaxed patterns."""

from loom.engine.why_not.diagnose import why_not
from loom.engine.why_not.result import Miss, WhyNot

__all__ = ["Miss", "WhyNot", "why_not"]
