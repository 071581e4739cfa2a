"""Time one piece of work in a process of its own, under a time limit."""

from __future__ import annotations

import gc
import multiprocessing
import statistics
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from time import perf_counter
from typing import Any

from benchmarks import resident

MIN_RUNS = 3
MAX_RUNS = 9
# Seconds of timed work after which there are no more runs, even if there were fewer than MIN_RUNS.
TIMED_BUDGET = 8.0
# Seconds, preparation included, after which MIN_RUNS is enough.
WALL_BUDGET = 2.0
# Untimed steps, such as building a graph, may take this many times the limit of a timed one.
UNTIMED_FACTOR = 10


@dataclass(frozen=True)
class Trial:
    """Work that is ready to be timed."""

    run: Callable[[Any], Any]
    """The timed call. It is given what `prepare` returned."""
    count: Callable[[Any, Any], dict[str, int]]
    """From `run`'s argument and result, the numbers on which engines must agree."""
    prepare: Callable[[], Any] = lambda: None
    """Called, untimed, before each run."""
    warm_up: bool = False
    """Whether the first run builds something that is kept, and so stays out of the median."""
    runs: int = MAX_RUNS
    """The most runs to make, not counting a warm-up."""
    facts: Callable[[], dict[str, float]] = dict
    """Further figures, asked for after the last run."""


@dataclass
class Measurement:
    """What happened to one trial. Times are in seconds and memory is in bytes."""

    limit: float
    load: float | None = None
    first: float | None = None
    times: list[float] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)
    facts: dict[str, float] = field(default_factory=dict)
    peak: int | None = None
    timed_out: bool = False
    error: str | None = None

    @property
    def median(self) -> float | None:
        """The median of the runs that finished."""
        return statistics.median(self.times) if self.times and not self.error else None


def measure(set_up: Callable[[], Trial], limit: float) -> Measurement:
    """Call `set_up`, which must be picklable, in a new process and time the trial it returns."""
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_work, args=(set_up, limit, sender))
    process.start()
    sender.close()
    measurement, step = Measurement(limit), "untimed"
    try:
        while step != "done":
            wait = limit if step == "timed" else max(60.0, limit * UNTIMED_FACTOR)
            if receiver.poll(wait):
                step, measurement = receiver.recv()
                continue
            if step == "timed":
                measurement.timed_out = True
            else:
                measurement.error = f"an untimed step took over {wait:g} s"
            break
    except EOFError:
        process.join()
        measurement.error = f"the process ended with status {process.exitcode}"
    finally:
        # Also after success: freeing millions of objects one by one takes seconds.
        process.kill()
        process.join()
        receiver.close()
    return measurement


def _work(set_up: Callable[[], Trial], limit: float, parent: Connection) -> None:
    measurement = Measurement(limit)

    def announce(step: str) -> None:
        measurement.peak = resident.peak()
        parent.send((step, measurement))

    try:
        start = perf_counter()
        trial = set_up()
        measurement.load = perf_counter() - start
        _repeat(trial, measurement, announce)
        peak = resident.peak()
        measurement.facts = trial.facts()
        measurement.peak = peak
    except Exception as error:
        traceback.print_exc()
        measurement.error = f"{type(error).__name__}: {error}".splitlines()[0]
    parent.send(("done", measurement))


def _repeat(trial: Trial, measurement: Measurement, announce: Callable[[str], None]) -> None:
    times = measurement.times
    if trial.warm_up:
        gc.collect()
        measurement.first = _run_once(trial, measurement, announce)
    start = perf_counter()
    while len(times) < trial.runs and sum(times) < TIMED_BUDGET:
        if len(times) >= MIN_RUNS and perf_counter() - start > WALL_BUDGET:
            break
        times.append(_run_once(trial, measurement, announce))
        if measurement.first is None:
            measurement.first = times[0]


def _run_once(trial: Trial, measurement: Measurement, announce: Callable[[str], None]) -> float:
    subject = trial.prepare()
    if not trial.warm_up:
        # The previous run's graph is garbage, and this run should not pay for freeing it.
        gc.collect()
    announce("timed")
    start = perf_counter()
    result = trial.run(subject)
    seconds = perf_counter() - start
    announce("untimed")
    counts = trial.count(subject, result)
    if measurement.counts and counts != measurement.counts:
        raise RuntimeError(f"one run gave {measurement.counts} and the next {counts}")
    measurement.counts = counts
    return seconds
