"""A lock on a database file that nothing else in this process can drop.

DuckDB takes a POSIX lock, which belongs to the process and ends when the process closes any
descriptor of the file, as `shutil.copy` does. This lock belongs to one descriptor instead. DuckDB
respects it, even in this process, so a writer has to let go of it while DuckDB opens the file.
"""

from __future__ import annotations

import os
import struct
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

if sys.platform != "win32":
    import fcntl

_HAS_DESCRIPTOR_LOCKS = sys.platform == "linux"
"""Elsewhere `flock` stands in, which on macOS and BSD conflicts with POSIX locks too."""
_BYTE = 2**62
"""DuckDB locks the whole range, so one byte past any data keeps it out."""

_mutex = threading.RLock()
_held: set[int] = set()
_idle: dict[int, bool] = {}
"""Descriptors that cannot be closed yet, and whether each is read-only."""


class FileLock:
    """Shared among readers, and else exclusive. Raises `BlockingIOError` if the file is taken."""

    def __init__(self, path: Path, read_only: bool) -> None:
        self._read_only, self._taken = read_only, False
        self._descriptor: int | None = None
        if sys.platform == "win32":  # DuckDB's lock belongs to its handle there
            with path.open("rb") as file:
                self.header = file.read(12)
            return
        self._descriptor = descriptor = _open(path, read_only)
        try:
            _set(descriptor, fcntl.LOCK_SH if read_only else fcntl.LOCK_EX)
            self._taken = True
            _set(descriptor, fcntl.LOCK_SH)  # so that DuckDB may look at the file
            self.header = os.pread(descriptor, 12, 0)
        except BaseException:
            self.release()
            raise

    @contextmanager
    def admitting_writer(self) -> Iterator[None]:
        """Let DuckDB open the file for writing in the block, and then take over from its lock."""
        if self._descriptor is None:
            yield
            return
        _set(self._descriptor, fcntl.LOCK_UN)
        yield
        # DuckDB keeps the other bytes, so that the file is never unlocked. `flock` needs them all.
        span = (1, _BYTE) if _HAS_DESCRIPTOR_LOCKS else ()
        fcntl.lockf(self._descriptor, fcntl.LOCK_UN, *span)
        _set(self._descriptor, fcntl.LOCK_EX)

    def release(self) -> None:
        """Call this after DuckDB has closed the file."""
        with _mutex:
            descriptor, self._descriptor = self._descriptor, None
            if descriptor is None or descriptor not in _held:  # the latter after a fork
                return
            if self._taken and self._read_only and _identity(descriptor) in _files_of_others():
                # By closing, DuckDB dropped the lock of the user's own read-only connection.
                # This one ends as that one would have, when the user closes the file.
                with suppress(OSError):
                    fcntl.lockf(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
            _set(descriptor, fcntl.LOCK_UN)
            _held.remove(descriptor)
            _idle[descriptor] = self._read_only
            _close_idle()


def _set(descriptor: int, mode: int) -> None:
    try:
        if _HAS_DESCRIPTOR_LOCKS:
            kinds = {fcntl.LOCK_SH: fcntl.F_RDLCK, fcntl.LOCK_EX: fcntl.F_WRLCK}
            request = struct.pack("hhqqi0q", kinds.get(mode, fcntl.F_UNLCK), 0, _BYTE, 1, 0)
            fcntl.fcntl(descriptor, fcntl.F_OFD_SETLK, request)
        else:
            fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError) as error:
        raise BlockingIOError(*error.args) from None
    except OSError:
        pass  # the file system has no locks, and DuckDB decides whether that will do


def _open(path: Path, read_only: bool) -> int:
    with _mutex:
        wanted = _identity(path), read_only
        descriptor = next((d for d, mode in _idle.items() if (_identity(d), mode) == wanted), None)
        if descriptor is None:
            descriptor = os.open(path, os.O_RDONLY if read_only else os.O_RDWR)
        _idle.pop(descriptor, None)
        _held.add(descriptor)
        return descriptor


def _close_idle() -> None:
    """Closing a descriptor would drop the lock of any other connection to the same file."""
    in_use = _files_of_others()
    for descriptor in list(_idle):
        # The collector may close a database, and so come here, in the middle of this loop.
        if descriptor in _idle and _identity(descriptor) not in in_use:
            del _idle[descriptor]
            os.close(descriptor)


def _files_of_others() -> set[tuple[int, int]]:
    """The files that this process has open, other than through this module."""
    files = set()
    with suppress(OSError):
        for descriptor in set(map(int, os.listdir("/dev/fd"))).difference(_held, _idle):
            with suppress(OSError):  # closed since, as that of the listing itself is
                files.add(_identity(descriptor))
    return files


def _identity(file: int | Path) -> tuple[int, int]:
    status = os.stat(file)
    return status.st_dev, status.st_ino


def _forget_in_child() -> None:
    """A forked child shares its parent's locks, and would keep them if the parent were killed."""
    for descriptor in (*_held, *_idle):
        os.close(descriptor)
    _held.clear()
    _idle.clear()
    _mutex.release()


if sys.platform != "win32":
    os.register_at_fork(
        before=_mutex.acquire, after_in_parent=_mutex.release, after_in_child=_forget_in_child
    )
