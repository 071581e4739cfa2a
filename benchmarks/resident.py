"""How much memory this process holds, in bytes."""

from __future__ import annotations

import ctypes
import gc
import os
import resource
import subprocess
from pathlib import Path

_STATUS = Path("/proc/self/status")


def current() -> int:
    """The resident set size."""
    if _STATUS.exists():
        return _from_status("VmRSS")
    return 1024 * int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(os.getpid())]))


def peak() -> int:
    """The largest resident set size so far."""
    # On Linux, getrusage would include the peak of the parent process.
    if _STATUS.exists():
        return _from_status("VmHWM")
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def release() -> None:
    """Give freed memory back to the system, so that reusing it cannot hide later growth."""
    import pyarrow

    gc.collect()
    pyarrow.default_memory_pool().release_unused()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def _from_status(field: str) -> int:
    fields = dict(line.split(":", 1) for line in _STATUS.read_text().splitlines())
    return 1024 * int(fields[field].split()[0])
