"""A graph from the tables of files, whose IDs may be of any type, or missing altogether."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loom.errors import FileError
from loom.graph.arrow import MAX_ID, port_column
from loom.graph.arrow_parts import ArrowPart, from_table
from loom.graph.arrow_values import decoded, is_text, to_python
from loom.graph.bulk import NONE, Integers, distinct
from loom.graph.column import Column
from loom.graph.files.columns import Layout
from loom.graph.graph import Graph
from loom.graph.rows import Origin, Rows, assemble_rows
from loom.graph.table_format import Header
from loom.values import ABSENT, NO_PROPS, Props, canonical

Values: TypeAlias = "pa.Array | list[Any]"

WHOLE = r"^(0|-?[1-9][0-9]{0,18})(\.0+)?$"
"""The text of an ID that is a number."""

_ROLES = ("source", "target")


class FileTable(Origin):
    """The rows of a file. `unit` spells a row's number, as in "row {}"."""

    numbers: Sequence[int]
    """What the file's users call each row."""
    ids: list[Values]
    """As the file gives them."""
    ports: pa.ChunkedArray | list[Any] | None = None
    props: Column | None = None
    hint = ""
    """Ends the error for a dangling edge."""

    def __init__(self, file: object, unit: str) -> None:
        super().__init__(file)
        self.unit = unit

    def fault_at(self, number: int, cause: object) -> FileError:
        return FileError(f"{self.name}, {self.unit.format(number)}: {cause}")

    def fault(self, row: int, cause: object) -> FileError:
        return self.fault_at(self.numbers[row], cause)

    def repeated(self, row: int, earlier: int, column: str, vertex: int) -> FileError:
        place = self.unit.format(self.numbers[earlier])
        return self.fault(row, f"id {self._shown(row, 0)} is repeated from {place}")

    def dangling(self, row: int, end: int, vertex: int) -> FileError:
        cause = f"dangling edge: {_ROLES[end]} {self._shown(row, end)} is not a vertex"
        return self.fault(row, cause + self.hint)

    def rows(self, ids: list[Integers]) -> Rows:
        ports = None if self.ports is None else port_column(self.ports, self)
        return Rows(self, ids, self.props or Column.repeated(NO_PROPS, len(ids[0])), ports)

    def _shown(self, row: int, column: int) -> str:
        key = _loosened(_texts(self.ids[column][row : row + 1]))
        return str(key[0]) if pc.match_substring_regex(key, WHOLE).true_count else repr(str(key[0]))


class ParsedTable(FileTable):
    """One that is filled a row at a time, as text is parsed."""

    numbers: list[int]
    ports: list[Any]

    def __init__(self, file: object, unit: str, id_columns: int) -> None:
        super().__init__(file, unit)
        self.numbers, self.ids, self.ports = [], [[] for _ in range(id_columns)], []
        self._dicts: list[Props] = []

    def add(self, number: int, layout: Layout, values: Sequence[Any]) -> None:
        props = {name: values[i] for i, name in layout.props if values[i] is not ABSENT}
        port = ABSENT if layout.port is None else values[layout.port]
        self._dicts.append(props or NO_PROPS)
        self.numbers.append(number)
        self.ports.append(None if port is ABSENT else port)
        for column, position in zip(self.ids, layout.ids, strict=True):
            column.append(values[position])

    def finished(self) -> ParsedTable:
        self.props = Column.of(self._dicts)
        return self


def build(vertices: FileTable | None, edges: FileTable, header: Header) -> Graph:
    """Without `vertices`, they are those that the edges name."""
    vertices = vertices or _vertices_of(edges)
    ids, *ends = map(_integers, (*vertices.ids, *edges.ids))
    if ids is None or ends[0] is None or ends[1] is None:
        vertex_rows, edge_rows = _numbered(vertices, edges)
    else:
        vertex_rows, edge_rows = vertices.rows([ids]), edges.rows([ends[0], ends[1]])
    return Graph._of(assemble_rows(vertex_rows, edge_rows, header))


def _vertices_of(edges: FileTable) -> FileTable:
    vertices, (sources, targets) = FileTable(edges.name, edges.unit), map(_integers, edges.ids)
    if sources is not None and targets is not None:
        vertices.ids = [pa.array(distinct(sources, targets))]
    else:  # names are numbered as they first appear
        ends = _loosened(pa.concat_arrays(_end_texts(edges)))
        vertices.ids = [pc.unique(ends.take(np.arange(len(ends)).reshape(2, -1).T.ravel()))]
    return vertices


def _numbered(vertices: FileTable, edges: FileTable) -> tuple[Rows, Rows]:
    """Finds each end by the text of its ID. Unless all IDs are numbers, they become `_id`."""
    texts = [_required(vertices, 0, "id"), *_end_texts(edges)]
    keys = list(map(_loosened, texts))
    firsts = _positions(keys[0], keys[0])
    if (firsts != np.arange(len(firsts))).any():  # "1" and "1.0" are two names, if both are there
        keys, firsts = texts, _positions(texts[0], texts[0])
    is_digits = pc.match_substring_regex(keys[0], "^(0|[1-9][0-9]{0,18})$")
    ids = None if is_digits.false_count else _integers(keys[0].cast(pa.uint64()))
    if ids is None:
        ids = firsts
        _keep_names(vertices)
    ends = [np.append(ids, NONE)[_positions(keys[0], end)] for end in keys[1:]]
    return vertices.rows([ids]), edges.rows(ends)


def _keep_names(vertices: FileTable) -> None:
    (names,) = vertices.ids
    if vertices.props is None:
        vertices.props = from_table(pa.table({"_id": names}), len(names))
        return
    if (taken := vertices.props.get(("_id",)).present()).any():
        cause = "'_id' is needed to keep IDs that are names; rename it"
        raise vertices.fault(int(taken.argmax()), cause)
    rows = np.arange(len(names))
    column = Column.of(names) if isinstance(names, list) else Column((ArrowPart(names),), rows)
    vertices.props = vertices.props.set("_id", column)


def _integers(values: Values) -> Integers | None:
    """The values, if they are all numbers that can be vertices."""
    with suppress(pa.ArrowException, OverflowError):
        if isinstance(values, list):
            values = pa.array(values if {int}.issuperset(map(type, values)) else [None], pa.int64())
        is_number = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
        if not values.null_count and any(test(values.type) for test in is_number):
            ids: Integers = values.cast(pa.int64()).to_numpy()
            if ids.view(np.uint64).max(initial=0) <= MAX_ID:
                return ids
    return None


def _end_texts(edges: FileTable) -> list[pa.Array]:
    return [_required(edges, column, role) for column, role in enumerate(_ROLES)]


def _required(table: FileTable, column: int, role: str) -> pa.Array:
    texts = _texts(table.ids[column])
    if (row := pc.index(texts, "").as_py()) >= 0:
        raise table.fault(row, f"the {role} is empty")
    return texts


def _texts(values: Values) -> pa.Array:
    if not isinstance(values, list):
        if is_text((values := decoded(values)).type) or pa.types.is_integer(values.type):
            return values.cast(pa.large_string()).fill_null("")
        values = to_python(values)
    return pa.array(list(map(_text, values)), pa.large_string())


def _text(value: Any) -> str:
    if value is ABSENT or value is None or value != value:
        return ""
    text = value if isinstance(value, str) else canonical(value) or str(value)
    return text.encode(errors="backslashreplace").decode()  # Arrow takes no lone surrogate


def _loosened(texts: pa.Array) -> pa.Array:
    """What IDs are compared by: 7, 7.0 and "7" are one vertex, as exports mix them."""
    if not pc.match_substring(texts, ".0").true_count:
        return texts
    return pc.replace_substring_regex(texts, WHOLE, r"\1")


def _positions(keys: pa.Array, wanted: pa.Array) -> Integers:
    """The first row of `keys` that has each wanted one, or NONE."""
    return np.asarray(pc.index_in(wanted, keys).fill_null(NONE), np.int64)
