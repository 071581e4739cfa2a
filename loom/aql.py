"""AQL, the language of graph patterns: from text to an immutable `Pattern`."""

from loom.errors import AQLError
from loom.language.pattern import Pattern
from loom.language.read_aql import parse

__all__ = ["AQLError", "Pattern", "parse"]
