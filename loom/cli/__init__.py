"""The `loom` command.

Each command has a module of its own, which imports the engine only once the command runs, so that
`loom --help` starts quickly.
"""

from loom.cli._app import main

__all__ = ["main"]
