"""The `loom` command.

Each command has a module of its own, which imports the engine only once the command runs, so that
`loom --help` starts quickly.
"""

import atexit
import gc
import sys

__all__ = ["main"]

_OBJECTS_PER_COLLECTION = 1_000_000
"""A command makes many objects and frees few, so the cycle collector's usual pace is a waste.

Importing the libraries alone makes several hundred thousand, none of them garbage.
"""


def main() -> None:
    """Run the command line in `sys.argv`, and exit."""
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)  # or Python would search every module for cycles as it exits
    try:
        from loom.cli._app import run_app  # here, since Ctrl-C may come while Typer loads

        run_app()
    except KeyboardInterrupt:
        sys.exit(130)
