"""Timing within this process, for suites that put many small questions to one large graph."""

from __future__ import annotations

import signal
import statistics
from collections.abc import Callable, Iterator, Sized
from contextlib import contextmanager
from time import perf_counter

RUNS = 5
# Seconds of timed work after which there are no more runs.
BUDGET = 1.0


def timed(
    call: Callable[[], Sized], before: Callable[[], object] = lambda: None
) -> tuple[float, int]:
    """The median seconds of a call, after one that warms it up, and the length of its result."""
    length, times = len(call()), []
    while len(times) < RUNS and sum(times) < BUDGET:
        before()
        start = perf_counter()
        result = call()
        times.append(perf_counter() - start)
        del result  # not on the next run's time
    return statistics.median(times), length


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Raises `TimeoutError` in Python code that runs for longer."""

    def stop(*_: object) -> None:
        raise TimeoutError

    previous = signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
