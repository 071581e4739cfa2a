"""Appends a database's graphs to a corpus, leaving out those that it has already."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from loom.atomic import draft_beside
from loom.errors import FileError
from loom.sql.corpus.folder import parts_of, publish
from loom.sql.corpus.write_part import PLACELESS_GRAPHS, write_part
from loom.sql.session import Session
from loom.sql.stored.counts import among_graphs


def export(session: Session, numbers: Sequence[int] | None, folder: Path) -> list[str]:
    """The names of the graphs that were added. The session has a transaction open."""
    try:
        parts = parts_of(folder)
        graphs = _digests(session, numbers)
        while (fresh := _absent(graphs, parts.values(), folder)) or not parts:
            if _append(session, fresh, folder):
                return list(fresh)
            parts = parts_of(folder)  # another process has added some of the same graphs
    except (OSError, pa.ArrowInvalid) as error:
        cause = getattr(error, "strerror", None) or error
        raise FileError(f"cannot export to {folder}: {cause}") from error
    return []


def _append(session: Session, graphs: Mapping[str, tuple[int, str]], folder: Path) -> bool:
    with draft_beside(folder / "part") as draft:
        draft.mkdir(parents=True)
        write_part(session, graphs, draft)
        return publish(
            draft, folder, lambda parts: _absent(graphs, parts.values(), folder) == graphs
        )


def _digests(session: Session, numbers: Sequence[int] | None) -> dict[str, tuple[int, str]]:
    """Each graph's number, and a hash of all that a corpus keeps of it."""
    chosen = among_graphs(numbers)

    def hashes(table: str, columns: str) -> str:
        return f"""LEFT JOIN (
            SELECT graph, bit_xor(md5_number_lower(concat_ws(' ', {columns}, props))) AS {table}_sum
            FROM _loom.{table} WHERE {chosen} GROUP BY graph
        ) USING (graph)"""

    rows = session.execute(
        f"""SELECT name, graph, md5(concat(json_normalize(props), ' ', vertex_sum, ' ', edge_sum))
        FROM {PLACELESS_GRAPHS} {hashes("vertex", "id")} {hashes("edge", "src, dst")}
        WHERE {chosen} ORDER BY graph""",
        long=True,
    )
    return {name: (number, digest) for name, number, digest in rows}


def _absent(
    graphs: Mapping[str, tuple[int, str]], parts: Iterable[Path], folder: Path
) -> dict[str, tuple[int, str]]:
    absent = dict(graphs)
    for part in parts:
        with pq.ParquetFile(part / "graphs.parquet") as file:
            known = file.read(["graph", "_digest"]).to_pydict()
        for name, digest in zip(known["graph"], known["_digest"], strict=True):
            if name in absent and absent.pop(name)[1] != digest:
                raise FileError(
                    f"{folder} has another graph named {name!r} already, and a corpus only "
                    "grows; give this one another name, or export to a new folder"
                )
    return absent
