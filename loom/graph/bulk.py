"""Helpers for working on many vertices at once."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeAlias

import numpy as np
import numpy.typing as npt

Integers: TypeAlias = npt.NDArray[np.int64]


@contextmanager
def collector_paused() -> Iterator[None]:
    """Hold off the cycle collector, which would rescan a large graph as its lists are made."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def positions_in(ids: Integers, wanted: Integers) -> Integers:
    """Where each wanted ID stands in the ascending `ids`, which has them all."""
    if not len(wanted) or ids[-1] == len(ids) - 1:
        return wanted
    if ids[-1] > 4 * (len(ids) + len(wanted)):
        return np.searchsorted(ids, wanted).astype(np.int64, copy=False)
    table = np.empty(ids[-1] + 1, np.int64)
    table[ids] = np.arange(len(ids))
    return table[wanted]
