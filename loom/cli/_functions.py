"""`--functions FILE`: the Python functions that the rules of this command may call."""

from __future__ import annotations

import runpy
import traceback
from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

from loom.cli._paths import require_readable
from loom.errors import FileError

_MODULE_NAME = "loom_functions"


class Registered(NamedTuple):
    file: Path | None = None
    functions: dict[str, Callable[..., Any]] = {}  # noqa: RUF012 - it is never written


_registered = ContextVar("registered", default=Registered())  # noqa: B039 - nor is this


def registered() -> Registered:
    return _registered.get()


def _register(context: typer.Context, file: Path | None) -> Path | None:
    if file is not None:
        token = _registered.set(Registered(file, _public_functions(file)))
        context.call_on_close(lambda: _registered.reset(token))
    return file


def _public_functions(file: Path) -> dict[str, Callable[..., Any]]:
    """Those in `__all__`, or else those that it defines: an import could hide a built-in."""
    require_readable(file)
    try:
        names = runpy.run_path(str(file), run_name=_MODULE_NAME)
    except Exception as error:
        frames = [
            own for own in traceback.extract_tb(error.__traceback__) if own.filename == str(file)
        ]
        place = f"{file}, line {frames[-1].lineno}" if frames else file
        raise FileError(f"{place}: {type(error).__name__}: {error}") from error
    own = (
        name for name, value in names.items() if getattr(value, "__module__", "") == _MODULE_NAME
    )
    public = names.get("__all__") or [name for name in own if not name.startswith("_")]
    return {name: names[name] for name in public if callable(names.get(name))}


FunctionsOption = Annotated[
    Path | None,
    typer.Option(
        "--functions",
        metavar="FILE",
        callback=_register,
        help="A Python file, whose public functions the rules may call.",
    ),
]
