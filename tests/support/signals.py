"""A real SIGINT, at a chosen step of a call."""

import os
import signal
import sys
from inspect import CO_GENERATOR
from random import Random

import pytest

from loom import interrupts
from loom.graph.bulk import collector_paused

_SHARE = int(os.environ.get("LOOM_EXAMPLES", "40")) / 40


def count_steps(call, within=None):
    return _run(call, None, within)


def moments(call, tries, *, within=None):
    """Steps of the call: some near its end, where it commits, and others anywhere."""
    steps, random = count_steps(call, within), Random(os.environ.get("LOOM_SEED", ""))
    tries = round(tries * _SHARE)
    late = range(max(0, steps - 60), steps)
    return [*random.choices(range(steps), k=tries), *random.choices(late, k=1 + tries // 4)]


def interrupt(call, moment, *, within=None, may_be_swallowed=False):
    """Whether the call raised; None if it took fewer steps, as caches can make it.

    If it did not raise, the interrupt must be on its way to the caller.
    """
    late = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(interrupts, "_interrupt_soon", lambda: late.append(True))
        try:
            steps = _run(call, moment, within)
        except KeyboardInterrupt:
            return True
        finally:
            assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if steps <= moment:
        return None
    assert late or may_be_swallowed, f"the signal at step {moment} was lost"
    return False


def _run(call, moment, within):
    """A step is a place where Python looks for signals: a function's start, a built-in's end.

    Given a function, only the steps `within` it count.
    """
    steps, is_counting = 0, within is None

    def profile(frame, event, _):
        nonlocal steps, is_counting
        if within and frame.f_code is within.__code__ and event in ("call", "return"):
            is_counting = event == "call"
            return
        # An exception from here would end a generator that is being resumed, past its handlers.
        is_step = event == "c_return" or (
            event == "call" and not frame.f_code.co_flags & CO_GENERATOR
        )
        if is_counting and is_step and _can_raise(frame):
            steps += 1
            if steps - 1 == moment:
                signal.raise_signal(signal.SIGINT)

    previous = sys.getprofile()
    with collector_paused():
        sys.setprofile(profile)
        try:
            call()
        finally:
            sys.setprofile(previous)
    return steps


def _can_raise(frame):
    """Python drops an exception in a finalizer. Once the handler is put back, the call is over."""
    code = frame.f_code
    is_finalizer = code.co_name == "__del__" or "weakref" in code.co_filename
    return not is_finalizer and code.co_filename not in (__file__, signal.__file__)
