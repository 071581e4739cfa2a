"""Ctrl-C: always a `KeyboardInterrupt`, and never in the middle of a commit or an undo."""

from __future__ import annotations

import inspect
import signal
import threading
from _thread import interrupt_main
from contextlib import AbstractContextManager, nullcontext
from types import FrameType, TracebackType
from typing import Any, Generic, TypeVar

T = TypeVar("T")

_LATE_SECONDS = 0.01


class _Handler:
    """Stands in front of the program's own handler for as long as a `Shield` is open."""

    def __init__(self) -> None:
        self.previous: Any = None
        self.is_waiting = False
        self.raised: BaseException | None = None

    def __call__(self, number: int, frame: FrameType | None) -> None:
        caller = frame
        while caller is not None and caller.f_code not in _SHIELDED:
            caller = caller.f_back
        self.is_waiting = True
        if caller is None:
            self.deliver(frame)

    def deliver(self, frame: FrameType | None = None) -> None:
        if self.is_waiting:
            self.is_waiting = False
            try:
                self.previous(signal.SIGINT, frame)
            except BaseException as error:
                self.raised = error
                raise


_handler = _Handler()


class Shield(Generic[T]):
    """A context whose entry and exit Ctrl-C cannot cut short. Its block can be interrupted.

    DuckDB and Arrow turn an interrupt into errors of their own, and those are turned back.
    """

    def __init__(self, inner: AbstractContextManager[T]) -> None:
        self._inner = inner
        self._is_watching = self._is_outermost = False

    def __enter__(self) -> T:
        if threading.current_thread() is threading.main_thread():
            current = signal.getsignal(signal.SIGINT)
            self._is_watching = callable(current)
            self._is_outermost = self._is_watching and current is not _handler
            if self._is_outermost:
                _handler.previous, _handler.raised = current, None
                signal.signal(signal.SIGINT, _handler)
        try:
            value = self._inner.__enter__()
        except BaseException as error:
            self._leave(error)
            raise
        try:
            self._deliver()
        except BaseException as error:
            self.__exit__(type(error), error, error.__traceback__)
            raise
        return value

    def __exit__(
        self, kind: type[BaseException] | None, error: Any, trace: TracebackType | None
    ) -> None:
        try:
            self._inner.__exit__(kind, error, trace)
        except BaseException as failure:
            error = failure
            raise
        finally:
            self._leave(error)

    def _deliver(self) -> None:
        """A shield that opens or closes within another's entry or exit leaves this to that one."""
        if self._is_watching and _handler.is_waiting and not _is_nested():
            _handler.deliver()

    def _leave(self, error: BaseException | None) -> None:
        if self._is_outermost:
            signal.signal(signal.SIGINT, _handler.previous)
            if error is None:
                # Too late to take the work back, so the call ends well and its caller is
                # interrupted. Nothing else is called here, as Python would look for signals.
                if _handler.is_waiting:
                    _handler.is_waiting = False
                    _interrupt_soon()
                return
        if not self._is_watching:
            return
        self._deliver()
        if error is not None:
            raised, _handler.raised = _handler.raised, None
            if raised is not None and raised is not error and isinstance(error, Exception):
                raise raised from None


_SHIELDED = (Shield.__enter__.__code__, Shield.__exit__.__code__)


def _interrupt_soon() -> None:
    threading.Timer(_LATE_SECONDS, interrupt_main).start()


def _is_nested() -> bool:
    shields = set()
    frame = inspect.currentframe()
    while frame is not None:
        if frame.f_code in _SHIELDED:
            shields.add(id(frame.f_locals["self"]))
        frame = frame.f_back
    return len(shields) > 1


def interruptible() -> Shield[None]:
    """A block in which Ctrl-C is a `KeyboardInterrupt`, whichever library it lands in."""
    return Shield(nullcontext())
