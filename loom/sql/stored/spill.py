"""Rows and arrays that may be larger than memory, in files that vanish with their process."""

from __future__ import annotations

import mmap
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile, gettempdir
from typing import IO, Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from loom.errors import QueryError
from loom.graph.arrow_values import concatenated_arrays
from loom.graph.assemble import ascending
from loom.graph.bulk import NO_IDS, Integers

BATCH_ROWS = 1 << 19
"""About how many rows are in memory at one time."""

SAMPLES_PER_BATCH = 256


class Spill:
    """Makes files in a folder, or in the system's temporary one, and frees them as it closes."""

    def __init__(self, folder: Path | None) -> None:
        self.folder, self.worker = folder, ThreadPoolExecutor(1)
        self._files: list[IO[bytes]] = []

    def close(self) -> None:
        self.worker.shutdown(cancel_futures=True)
        for file in self._files:
            with suppress(OSError):  # on a full disk, closing fails to write the rest once more
                file.close()

    def file(self) -> IO[bytes]:
        with self.writing():
            self._files.append(TemporaryFile(dir=self.folder))  # noqa: SIM115 - see `close`
        return self._files[-1]

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            folder, cause = self.folder or gettempdir(), error.strerror or error
            raise QueryError(f"cannot write a temporary file in {folder}: {cause}") from error

    def zeros(self, count: int, dtype: npt.DTypeLike) -> npt.NDArray[Any]:
        """An array that the system may page out."""
        file, size = self.file(), max(1, count) * np.dtype(dtype).itemsize
        # Were the file sparse, a full disk would kill the process in place of raising an error.
        with self.writing():
            file.writelines(bytes(min(BATCH_ROWS, size - at)) for at in range(0, size, BATCH_ROWS))
            file.flush()
        return np.frombuffer(mmap.mmap(file.fileno(), size), dtype, count)


class Sorter:
    """A merge sort of rows by their column `key`. Rows with equal keys keep their order."""

    def __init__(self, spill: Spill) -> None:
        self._spill, self._file = spill, spill.file()
        self._starts: list[int] = []
        self._samples: list[Integers] = []
        self._step = max(1, BATCH_ROWS // SAMPLES_PER_BATCH)
        self._writing: Future[None] | None = None
        self.count = 0

    def add(self, key: npt.NDArray[Any], columns: Mapping[str, Any]) -> None:
        """Write the rows as one sorted run, while the caller makes the next."""
        self._finish_writing()
        self.count += len(key)
        self._writing = self._spill.worker.submit(self._write, pa.table({"key": key, **columns}))

    def batches(self, *, whole_keys: bool) -> Iterator[pa.Table]:
        """All rows, once. With `whole_keys`, those that share a key come in one batch."""
        self._finish_writing()
        keys = np.concatenate([NO_IDS, *self._samples])
        runs = np.arange(len(self._samples)).repeat(list(map(len, self._samples)))
        done = [0] * len(self._starts)
        for cut in [*keys.argsort(kind="stable")[SAMPLES_PER_BATCH::SAMPLES_PER_BATCH], None]:
            pieces = []
            for number, run in enumerate(self._runs()):
                if cut is None:
                    stop = len(run)
                elif whole_keys or number != runs[cut]:
                    own, has_ties = run["key"].to_numpy(), not whole_keys and number < runs[cut]
                    stop = own.searchsorted(
                        own.dtype.type(keys[cut]), "right" if has_ties else "left"
                    )
                else:
                    stop = int(cut - runs.searchsorted(number)) * self._step
                if stop > done[number]:
                    pieces.append(run[done[number] : stop])
                    done[number] = stop
            if pieces:
                yield _sorted(pieces)
        self._file.close()

    def _write(self, rows: pa.Table) -> None:
        run = _sorted([rows])
        self._starts.append(self._file.tell())
        self._samples.append(run["key"].to_numpy()[:: self._step].copy())
        with self._spill.writing():
            with pa.ipc.new_stream(self._file, run.schema) as writer:
                writer.write_table(run)
            self._file.flush()

    def _finish_writing(self) -> None:
        if self._writing is not None:
            self._writing.result()

    def _runs(self) -> Iterator[pa.Table]:
        """Mapped afresh for each batch, so that what has been read leaves the process's memory."""
        if self._starts:
            data = pa.py_buffer(mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ))
            yield from (pa.ipc.open_stream(data[start:]).read_all() for start in self._starts)


def _sorted(tables: list[pa.Table]) -> pa.Table:
    names = tables[0].column_names
    arrays = [concatenated_arrays([c for t in tables for c in t[name].chunks]) for name in names]
    table = pa.table(arrays, names=names)
    order = ascending(table["key"].to_numpy())
    return table if isinstance(order, slice) else table.take(order)
