"""Runs a function on many tasks in other processes, and gives the results in order."""

from __future__ import annotations

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, contextmanager
from typing import TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")

_TASKS_AHEAD = 16
"""For each worker. Results wait in memory while an earlier task is slow."""


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def results_of(
    function: Callable[[Task], Result], tasks: Sequence[Task], workers: int
) -> Generator[Result | None, None, None]:
    """None for a task that ended its process. With fewer than two workers, all run in this one."""
    if workers < 2:
        yield from map(function, tasks)
        return
    waiting = deque(tasks)
    while waiting:
        try:
            yield from _from_pool(function, waiting, workers)
        except BrokenProcessPool:
            # Any of the running tasks may be the cause, so the next one is tried alone.
            try:
                yield from _from_pool(function, deque([waiting.popleft()]), 1)
            except BrokenProcessPool:
                yield None


def _from_pool(
    function: Callable[[Task], Result], waiting: deque[Task], workers: int
) -> Iterator[Result]:
    """A task leaves `waiting` once its result is there."""
    context = multiprocessing.get_context("spawn")  # DuckDB's threads do not survive a fork
    pool = ProcessPoolExecutor(workers, context, _start_worker, (gc.get_threshold()[0],))
    running: deque[Future[Result]] = deque()
    try:
        while waiting:
            with _interrupts_blocked():
                while len(running) < min(len(waiting), _TASKS_AHEAD * workers):
                    running.append(pool.submit(function, waiting[len(running)]))
            result = running.popleft().result()
            waiting.popleft()
            yield result
    finally:
        for process in list(pool._processes.values()):
            process.kill()  # they only read, and one may be deep in a large file
        pool.shutdown()


@contextmanager
def _interrupts_blocked() -> Iterator[None]:
    """Workers that start meanwhile inherit the mask, so Ctrl-C reaches this process alone."""
    with ExitStack() as undo:
        if sys.platform != "win32":
            before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            undo.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
        yield


def _start_worker(objects_per_collection: int) -> None:
    gc.set_threshold(objects_per_collection)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
