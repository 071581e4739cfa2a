"""Work in a second thread, which Ctrl-C cannot leave running."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Generic, NamedTuple, TypeVar

from loom.interrupts import Shield

T = TypeVar("T")

_STOP_AGAIN_SECONDS = 0.05


def beside(
    work: Callable[[], T], stop: Callable[[], None] | None = None
) -> Shield[Callable[[], T]]:
    """Start `work`, and give the block a function to call once, which waits for the result.

    The thread has ended when the block has. If the block ends first, `stop` is called until then.
    """
    # Unshielded, Ctrl-C can lose a thread as it starts, or make `is_alive` call a live one dead.
    return Shield(_beside(work, stop))


class Job(NamedTuple, Generic[T]):
    work: Callable[[], T]
    stop: Callable[[], None]


def race(favourite: Job[T], rival: AbstractContextManager[Job[T]], head_start: float) -> T:
    """The result of the job that ends first. The rival is set up only if it gets to start.

    If the rival fails, the favourite goes on.
    """
    if not threading.main_thread().is_alive():
        return favourite.work()
    winners: SimpleQueue[Job[T]] = SimpleQueue()

    def run_favourite() -> T:
        try:
            return favourite.work()
        finally:
            winners.put(favourite)

    def run_rival(job: Job[T]) -> T:
        result = job.work()
        winners.put(job)
        return result

    with beside(run_favourite, favourite.stop) as favourites_result:
        with suppress(Empty):
            winners.get(timeout=head_start)
            return favourites_result()
        with rival as job, beside(partial(run_rival, job), job.stop) as rivals_result:
            if winners.get() is job:
                return rivals_result()
        return favourites_result()


@contextmanager
def _beside(work: Callable[[], T], stop: Callable[[], None] | None) -> Iterator[Callable[[], T]]:
    if not threading.main_thread().is_alive():  # Python is exiting, and starts no thread
        yield work
        return
    # Waiting on the future itself takes a lock in Python code, which Ctrl-C can leave held.
    finished: SimpleQueue[Future[T]] = SimpleQueue()
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(work)
        future.add_done_callback(finished.put)
        try:
            yield lambda: finished.get().result()
        finally:
            while stop and not future.done():
                stop()
                wait([future], timeout=_STOP_AGAIN_SECONDS)
