"""Gives each imported file a name of its own, and the same one every time.

A graph's `_import` property records its file, so that a later run can tell a file that changed
from another file with the same stem. It also records the graph's contents, to tell whether
replacing the graph would lose anything.
"""

from __future__ import annotations

import hashlib
import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from loom.cli._paths import identity, is_model, name_of

if TYPE_CHECKING:
    from loom import Database

RECORD_KEY = "_import"

_RECORDS = f"""
SELECT graph, props ->> '$.{RECORD_KEY}.path' AS path,
    props ->> '$.{RECORD_KEY}.relative' AS relative, props ->> '$.{RECORD_KEY}.digest' AS digest,
    coalesce(props ->> '_weight_checksums', '{{}}') AS weight_checksums
FROM graphs WHERE path IS NOT NULL ORDER BY graph
"""


class Stored(NamedTuple):
    """What a file was like when it was imported."""

    digest: str
    weight_checksums: dict[str, str | None]


class ImportNames:
    """The names for one run's files."""

    def __init__(self, db: Database, db_path: Path, files: Sequence[Path]) -> None:
        records = db.sql(_RECORDS).to_arrow_table().to_pylist()
        self._db, self._lacking = db, set(db._lacking_bodies())
        self._folder, self._taken = db_path.resolve().parent, set(db._directory.numbers)
        self._records = {record["graph"]: record for record in records}
        self._by_path: defaultdict[str, list[str]] = defaultdict(list)
        self._moved: defaultdict[str, list[str]] = defaultdict(list)
        for record in records:
            self._by_path[record["path"]].append(record["graph"])
            # A database that moved together with its files still knows them.
            if not os.path.lexists(record["path"]):
                self._moved[record["relative"]].append(record["graph"])
        fresh = [file for file in files if self.known(file) is None]
        self._wanted = Counter(name for file in fresh for name in set(_candidates(file)))

    def known(self, file: Path) -> str | None:
        """The name under which an earlier run stored this file."""
        place = self.place(file)
        names = self._by_path.get(place["path"]) or self._moved.get(place["relative"])
        if not names:
            return None
        # A copy of a graph has its record too, but a name that the user chose.
        return next((name for name in _candidates(file) if name in names), names[0])

    def loss(self, file: Path) -> str | None:
        """What storing this file again might discard, if anything."""
        if (name := self.known(file)) is None:
            return None
        graph = self._db[name]
        imported = graph.pmap[RECORD_KEY].get("contents")
        if imported is None:
            return f"an earlier Loom stored the graph {name!r}, which may have been rewritten since"
        if imported != self._contents(name):
            return f"the graph {name!r} has been rewritten or edited since its import"
        return None

    def new(self, file: Path) -> str:
        """The shortest name that no graph has, and that fits no other file of this run."""
        own = (name for name in _candidates(file) if self._wanted[name] == 1)
        numbered = (f"{_text(name_of(file))}-{number}" for number in count(2))
        name = next(name for name in chain(own, numbered) if name not in self._taken)
        self._taken.add(name)
        return name

    def stored(self, file: Path) -> Stored | None:
        if (name := self.known(file)) is None:
            return None
        record = self._records[name]
        return Stored(record["digest"] or "", json.loads(record["weight_checksums"]))

    def follow(self, file: Path) -> None:
        """Tell an unchanged file's graph where the file is now, if it has moved."""
        place, name = self.place(file), self.known(file)
        if name is not None and self._records[name]["path"] != place["path"]:
            graph = self._db[name]
            graph.pmap[RECORD_KEY] = {**graph.pmap[RECORD_KEY], **place}
            for part in (graph, *graph.bodies.values()):
                if part.pmap.get("_source"):
                    part.pmap["_source"] = os.path.abspath(file)

    def complete(self, file: Path) -> bool:
        """Add the bodies of an unchanged file, if its graph lacks them. Says whether it had any."""
        if (name := self.known(file)) not in self._lacking or not is_model(file):
            return False

        from loom.dialects.onnx._source import source_of
        from loom.sql.stored.bodies import detach_model

        is_as_imported = self.loss(file) is None
        graph = self._db[name].load()
        graph.pmap["_source"] = source_of(graph)
        detach_model(graph)
        stored = self._db.add(name, graph, replace=True)
        if is_as_imported:
            stored.pmap[RECORD_KEY] = {**stored.pmap[RECORD_KEY], "contents": self._contents(name)}
        return bool(stored.bodies)

    def _contents(self, name: str) -> str:
        from loom.sql.stored.digest import stored_digest

        graph = self._db[name]
        digests = (stored_digest(part._rows) for part in (graph, *graph.bodies.values()))
        return contents_digest(graph.pmap, " ".join(digests))

    def place(self, file: Path) -> dict[str, str]:
        path = identity(file)
        same_drive = path.drive == self._folder.drive
        relative = os.path.relpath(path, self._folder) if same_drive else str(path)
        return {"path": _text(str(path)), "relative": _text(relative)}


def contents_digest(own_props: Mapping[Any, Any], rows_digest: str) -> str:
    """A hash of a whole graph, but for the paths, which `follow` may change."""
    from loom.sql.stored.packed import encoded_own

    own = {key: value for key, value in own_props.items() if key not in (RECORD_KEY, "_source")}
    return hashlib.sha256(ascii((encoded_own(own), rows_digest)).encode()).hexdigest()


def _candidates(file: Path) -> Iterator[str]:
    """`model`, `a/model`, `a/model.onnx`, and so on up the folders."""
    path, stem = identity(file), name_of(file)
    folders = path.parent.parts[1:]
    yield _text(stem)
    for start in reversed(range(len(folders))):
        # Tables without a prefix have their folder's name already.
        if path.stem.startswith(stem):
            yield _text("/".join((*folders[start:], stem)))
        else:
            yield _text("/".join(folders[start:]))
        yield _text("/".join((*folders[start:], path.name)))


def _text(path: str) -> str:
    """File names need not be Unicode, but a database's text must be."""
    return path.encode(errors="backslashreplace").decode()
