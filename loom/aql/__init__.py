"""AQL, the language of graph patterns: from text to an immutable `Pattern`."""

from loom.aql.parser import parse
from loom.aql.pattern import Pattern
from loom.errors import AQLError

__all__ = ["AQLError", "Pattern", "parse"]
