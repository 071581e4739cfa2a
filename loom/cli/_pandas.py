"""Spares a command the import of pandas, which takes longer than matching in a model."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager


class _NoPandas:
    """A finder of modules, for `sys.meta_path`."""

    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("this command does not use pandas", name=name)


@contextmanager
def without_pandas() -> Iterator[None]:
    """Inside, pandas seems not to be installed, unless it is loaded already.

    pyarrow and DuckDB work without it, but import it if they can, just to test a value's class.
    pyarrow remembers the answer, and then cannot give times with nanoseconds.
    """
    finder = _NoPandas()
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
