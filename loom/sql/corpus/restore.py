"""Puts rows of a corpus back into a database: the inverse of `write_part`."""

from __future__ import annotations

from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from loom.sql.database import Database
from loom.sql.session import Session
from loom.sql.stored.packed import Header, Label

_DOCUMENTS = ("coalesce(_props, props) AS props", "_exact AS exact")
COLUMNS = {
    "graph": (
        "graphs",
        ("graph AS name", *_DOCUMENTS, "_next_id", "_vertices", "_edges", "_loops", "_model"),
    ),
    "vertex": ("vertices", ("id", "_type AS type", "in_degree", "out_degree", *_DOCUMENTS)),
    "edge": (
        "edges",
        (
            *("src", "dst", "_src_type AS src_type", "_dst_type AS dst_type", "_fan_in", "_peer"),
            *("_peer_type AS peer_type", "_in_port", "_out_port", *_DOCUMENTS),
        ),
    ),
    "vertex_counts": ("vertex_counts", ("type", "rows", "max_inputs", "max_outputs")),
    "edge_counts": (
        "edge_counts",
        ("src_type", "dst_type", "rows AS edge_rows", "source_fan", "target_fan", "ascending"),
    ),
}
"""For each table of a database, the file that has its rows, and its columns after `graph`."""


def restored(rows: pa.Table, hashes: Mapping[str, int]) -> Database:
    """A database in memory. `hashes` has the corpus's code for each type.

    `rows` has all the `COLUMNS`. Its `kind` names each row's table, and `number` its graph.
    """
    db = Database()
    codes = db._catalog.types.of_texts(hashes)
    coded = pa.table({"hash": [-1, 0, *hashes.values()], "code": [-1, 0, *codes]})
    graphs = rows.filter(pc.equal(rows["kind"], "graph")).sort_by("number")

    def write(session: Session, numbers: list[int]) -> dict[int, Header]:
        numbered = pa.table({"number": graphs["number"], "graph": numbers})
        with session.lend({"given": rows, "coded": coded, "numbered": numbered}):
            for table in COLUMNS:
                session.execute(f"INSERT INTO _loom.{table} {_select(table)}")
        return {}  # the headers were among the rows

    labels = map(Label, graphs["name"].to_pylist(), graphs["_model"].to_pylist())
    db._replace(list(labels), write, replace=False)
    return db


def _select(table: str) -> str:
    """Sorted by type, as stored rows are."""
    names = [text.rpartition(" ")[2] for text in COLUMNS[table][1]]
    types = [name for name in names if name.endswith("type")]
    columns = ", ".join(f"{name}_code.code" if name in types else f"r.{name}" for name in names)
    joins = " ".join(f"JOIN coded {name}_code ON {name}_code.hash = r.{name}" for name in types)
    order = ", ".join(["graph", *(f"{name}_code.code" for name in types[1::-1])])
    return f"""SELECT graph, {columns} FROM given r JOIN numbered USING (number) {joins}
        WHERE kind = '{table}' ORDER BY {order}"""
