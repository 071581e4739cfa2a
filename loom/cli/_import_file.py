"""The part of `loom import` that needs no database: one file becomes rows."""

from __future__ import annotations

import hashlib
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from loom.cli._import_names import RECORD_KEY, Stored, contents_digest
from loom.cli._paths import files_of, reason
from loom.cli._sources import read_file
from loom.errors import LoomError

if TYPE_CHECKING:
    from loom.sql.stored.packed import Packed


class FileTask(NamedTuple):
    file: Path
    place: dict[str, str]
    stored: Stored | None
    """What an earlier run recorded. If that still holds, the file is not read."""


class FileResult(NamedTuple):
    """With neither rows nor an error, the file is unchanged."""

    rows: Packed | None = None
    error: str | None = None
    warnings: tuple[str, ...] = ()


def prepare(task: FileTask) -> FileResult:
    try:
        if task.stored and _is_current(task.file, task.stored):
            return FileResult()
        with warnings.catch_warnings(record=True) as caught:
            rows = _recorded_rows(task)
    except (LoomError, OSError) as error:
        return FileResult(error=cause_of(error))
    return FileResult(rows, warnings=tuple(str(warning.message) for warning in caught))


def cause_of(error: Exception) -> str:
    return reason(error) if isinstance(error, OSError) else str(error)


def _recorded_rows(task: FileTask) -> Packed:
    """The file's graph, with the record of its import among its properties."""
    from loom.codec import from_row
    from loom.graph.host import host_of
    from loom.sql.stored.bodies import pack_model
    from loom.sql.stored.digest import packed_digest
    from loom.sql.stored.packed import encoded_own

    graph = read_file(task.file, whole=True)
    if hasattr(source := graph.pmap.get("_source", ""), "model"):
        digest = source.checksum
    else:
        digest = _digest(task.file)
    rows = pack_model(host_of(graph))
    own = from_row(*rows.header.own_props)
    digests = map(packed_digest, (rows, *(rows.bodies or {}).values()))
    contents = contents_digest(own, " ".join(digests))
    record = {**task.place, "digest": digest, "contents": contents}
    header = rows.header._replace(own_props=encoded_own({**own, RECORD_KEY: record}))
    return rows._replace(header=header, bodies=rows.bodies or {})  # a graph file has no more


def _is_current(file: Path, stored: Stored) -> bool:
    # A model's checksum has a colon. Other files have a plain hash, and so do models that the first
    # release imported.
    if ":" not in stored.digest:
        return _digest(file) == stored.digest

    from loom.dialects.onnx._checksums import changed_files, file_checksum

    is_same = file_checksum(file) == stored.digest
    return is_same and not any(changed_files(str(file), stored.weight_checksums))


def _digest(file: Path) -> str:
    return " ".join(map(_hash, files_of(file)))


def _hash(path: Path) -> str:
    if not path.is_dir():
        with path.open("rb") as contents:
            return hashlib.file_digest(contents, "sha256").hexdigest()

    from loom.graph.files.locate import parts_of

    # Names count too, since a folder such as `_type=Add` gives a column.
    listing = [(part.relative_to(path).as_posix(), _hash(part)) for part in parts_of(path)]
    return hashlib.sha256(ascii(listing).encode()).hexdigest()
