"""The `loom` command.

Each command has a module of its own, which imports the engine only once the command runs, so that
`loom --help` starts quickly.
"""

import sys

__all__ = ["main"]


def main() -> None:
    """Run the command line in `sys.argv`, and exit."""
    try:
        from loom.cli._app import run_app  # here, since Ctrl-C may come while Typer loads

        run_app()
    except KeyboardInterrupt:
        sys.exit(130)
