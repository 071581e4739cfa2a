"""Work in a second thread, which Ctrl-C cannot leave running."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from queue import SimpleQueue
from typing import TypeVar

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
