"""Ctrl-C, at chosen moments in the middle of a dialect's call."""

import sys
from inspect import CO_GENERATOR
from pathlib import Path
from random import Random

import pytest

import loom

_LOOM = str(Path(loom.__file__).parent)
_CALLERS = (f"{_LOOM}/dialects/", f"{_LOOM}/ir/")


def check_all_or_nothing(make, change, observe, tries):
    """Interrupt `change(make())` at its last step and at random ones, and then let it finish."""
    change(control := make())  # also fills the caches, which change the number of steps
    steps, after = _run(change, make(), None), observe(control)
    before = observe(make())
    assert after != before
    for moment in {steps - 1, *Random(0).sample(range(steps), min(tries, steps))}:
        subject = make()
        with pytest.raises(KeyboardInterrupt):
            _run(change, subject, moment)
        assert observe(subject) == before, f"interrupted at step {moment} of {steps}"
        change(subject)
        assert observe(subject) == after, f"interrupted at step {moment} of {steps}"


def _run(change, subject, moment):
    """A step is either end of a call from a dialect or schema to a graph or the engine."""
    steps = 0

    def profile(frame, event, _):
        nonlocal steps
        code = frame.f_code
        if (
            event in ("call", "return")
            and (code.co_filename.startswith(_LOOM) or "/heterograph/" in code.co_filename)
            and not code.co_filename.startswith(_CALLERS)
            and frame.f_back.f_code.co_filename.startswith(_CALLERS)
            # These open and close the transaction itself, which the engine's tests interrupt.
            and code.co_name not in ("__enter__", "__exit__")
            and not code.co_flags & CO_GENERATOR
        ):
            if steps == moment:
                raise KeyboardInterrupt
            steps += 1

    previous = sys.getprofile()
    sys.setprofile(profile)
    try:
        change(subject)
    finally:
        sys.setprofile(previous)
    return steps
