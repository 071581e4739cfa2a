"""A mirror's table `edge`, and its statistics."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain, repeat

import numpy as np
import pyarrow as pa

from loom.compile.statistics import Statistics, widened
from loom.graph.bulk import Integers
from loom.graph.host import Host
from loom.graph.journal import Changes
from loom.sql.edge_rows import FORK_INPUTS, Columns, Part, code_type, edge_rows, id_type
from loom.sql.session import Session
from loom.sql.type_codes import TypeCodes
from loom.values import NO_PROPS, EdgeId

_INLINE_ROWS = 4
_INLINE_IDS = 64
"""Up to these many, a statement with the numbers in it is quicker than lending a table."""
_MOST_UNWRITTEN = 1024


class EdgeTable:
    """The rows of a graph as it was once, and those that have replaced some of them since.

    The statistics follow each edit at once. New rows wait until a query reads their type, so that
    several edits share the fixed cost of a write.
    """

    statistics: Statistics

    def __init__(self, session: Session, host: Host, hops: int, earlier: EdgeTable | None) -> None:
        """Read the whole graph. The rows of an `earlier` table are kept if they are the same."""
        self._session, self._codes, self.hops = session, TypeCodes(), hops
        self.ids, edges = host.topology()
        self._types = self.types_of(host, self.ids.tolist())
        self._edges = None if host.journal else edges
        self._retyped: dict[int, int] = {}
        self._churn = 0
        self._unwritten: dict[int, list[list[int]]] = {}
        """By vertex, the rows into it that are yet to replace those in the table."""
        self._stale_types: set[int] = set()
        if earlier is not None and self._is_in(earlier):
            self.statistics, self.hops = earlier.statistics, earlier.hops
            return
        rows, self.statistics = edge_rows(
            self.ids, self._types, edges, self._codes.by_text, hops=hops
        )
        self._widths = self._widths_for(())
        if host.journal:
            self._write(rows, "CREATE OR REPLACE TEMP TABLE edge AS")
        else:  # never patched and seldom reused, so DuckDB reads the arrays where they are
            session.connection.register("edge", rows)

    def types_of(self, host: Host, vertices: Sequence[int]) -> Integers:
        return self._codes.of(map(host.vertex_props.get, vertices, repeat(NO_PROPS)))

    def patch(self, host: Host, changes: Changes) -> set[int] | None:
        """Take in the changes, and give the vertices whose inputs, or their types, changed.

        None means that reading the whole graph again is quicker, or needed.
        """
        # Replaced rows leave holes and unsorted tails, and the counts drift.
        room = 1000 + len(self.ids) // 4 - self._churn
        if len(changes.props) + len(changes.inputs) + len(changes.outputs) > room:
            return None
        written = [vertex for vertex in changes.props if host.has_vertex(vertex)]
        types = zip(self.types_of(host, written).tolist(), self._known_types(written), strict=True)
        retyped = {v: new for v, (new, old) in zip(written, types, strict=True) if new != old}
        changed = changes.inputs.union(retyped, *(host.outputs.get(v, ()) for v in retyped))
        heads = changed
        if self.hops:
            heads = _with_hops_into(host, changed | changes.outputs, self.hops)
            heads.update(*(host.outputs.get(vertex, ()) for vertex in changes.inputs))
        if len(heads) > room or self._widths_for(written) != self._widths:
            return None
        if heads:
            self._churn += len(heads)
            self._replace_rows(host, heads, retyped)
        return changed

    def catch_up(self, target_types: Collection[int] | None) -> None:
        """Write the rows that wait, unless a query that reads only these targets can do without."""
        is_needed = target_types is None or not self._stale_types.isdisjoint(target_types)
        if self._unwritten and is_needed:
            self._delete(self._unwritten, self._stale_types)
            rows = list(chain.from_iterable(self._unwritten.values()))
            if len(rows) > _INLINE_ROWS:
                self._write({f"c{i}": column for i, column in enumerate(np.array(rows).T)})
            elif rows:  # quicker than VALUES
                selects = " UNION ALL ".join(f"SELECT {_listed(row)}" for row in rows)
                self._session.execute(f"INSERT INTO edge {selects}")
            # Last, because both statements can be run again should one be interrupted.
            self._unwritten, self._stale_types = {}, set()

    def _replace_rows(self, host: Host, heads: set[int], retyped: Mapping[int, int]) -> None:
        listed = list(heads)
        old_types = self._known_types(listed)
        self._retyped.update(retyped)
        edges = _edges_around(host, listed, self.hops) if self.hops else edges_into(host, listed)
        vertices = sorted({*edges.ravel().tolist(), *filter(host.has_vertex, listed)})
        ids = np.array(vertices, np.int64)
        is_head = np.fromiter(map(heads.__contains__, vertices), bool, len(vertices))
        part = Part(degrees(host.inputs, vertices), degrees(host.outputs, vertices), is_head)
        types = self.types_of(host, vertices)
        rows, counts = edge_rows(ids, types, edges, self._codes.by_text, hops=self.hops, part=part)
        self.statistics = widened(self.statistics, counts)
        self._churn += len(rows["src"]) // 2
        stale_types = {code for code in old_types if code is not None}
        if len(self._unwritten) + len(heads) + len(rows["dst"]) > _MOST_UNWRITTEN:
            self.catch_up(None)
            self._delete(heads, stale_types)
            self._write(rows)
            return
        self._stale_types.update(stale_types, rows["dst_type"].tolist())
        self._unwritten.update((head, []) for head in heads)
        values = np.array([*rows.values()]).T.tolist()
        for head, row in zip(rows["dst"].tolist(), values, strict=True):
            self._unwritten[head].append(row)

    def _delete(self, heads: Collection[int], types: set[int]) -> None:
        if types:
            delete(self._session, "edge", "dst", heads, f"dst_type IN ({_listed(types)})")

    def _write(self, rows: Columns, statement: str = "INSERT INTO edge") -> None:
        with self._session.lend({"fresh": pa.table(rows)}):
            self._session.execute(f"{statement} FROM fresh")

    def _widths_for(self, added: Sequence[int]) -> tuple[type, type]:
        highest = max([0, *self.ids[-1:].tolist(), *added])
        return id_type(highest), code_type(len(self._codes.by_text) + 1)

    def _is_in(self, earlier: EdgeTable) -> bool:
        if self._edges is None or earlier._edges is None:
            return False
        return (
            np.array_equal(self.ids, earlier.ids)
            and np.array_equal(self._types, earlier._types)
            and np.array_equal(self._edges, earlier._edges)
            and self.hops <= earlier.hops
            and self._codes.by_text == earlier._codes.by_text
        )

    def _known_types(self, vertices: list[int]) -> list[int | None]:
        """The types that the rows have for these vertices; None for one that is new to them."""
        loaded: dict[int, int] = {}
        if len(self.ids):
            at = np.minimum(np.searchsorted(self.ids, vertices), len(self.ids) - 1)
            loaded = dict(zip(self.ids[at].tolist(), self._types[at].tolist(), strict=True))
        return [self._retyped.get(vertex, loaded.get(vertex)) for vertex in vertices]


def delete(
    session: Session, table: str, column: str, vertices: Collection[int], hint: str = "true"
) -> None:
    """Delete these vertices' rows. A `hint` that they all pass lets DuckDB skip row groups."""
    statement = f"DELETE FROM {table} WHERE {hint} AND {column} IN"
    if len(vertices) > _INLINE_IDS:
        with session.lend({"stale": pa.table({"id": np.fromiter(vertices, np.int64)})}):
            session.execute(f"{statement} (FROM stale)")
    elif vertices:
        session.execute(f"{statement} ({_listed(vertices)})")


def degrees(ports: Mapping[int, list[int]], vertices: list[int]) -> Integers:
    return np.fromiter(map(len, map(ports.get, vertices, repeat(()))), np.int64, len(vertices))


def edges_into(host: Host, targets: Iterable[int]) -> Integers:
    inputs = host.inputs
    ends = [end for t in targets for source in inputs.get(t, ()) for end in (source, t)]
    return np.array(ends, np.int64).reshape(-1, 2)


def _without_forks(host: Host, vertices: Iterable[int]) -> list[int]:
    """Those from which a hop leads on."""
    ins, outs = host.inputs.get, host.outputs.get
    return [v for v in vertices if len(outs(v, ())) == 1 and len(ins(v, ())) <= FORK_INPUTS]


def _with_hops_into(host: Host, vertices: set[int], depth: int) -> set[int]:
    """These vertices, and those whose rows reach one of them by hops."""
    found, newest = set(vertices), vertices
    for _ in range(depth):
        sources = chain.from_iterable(map(host.inputs.get, newest, repeat(())))
        newest = set(_without_forks(host, sources)) - found
        found |= newest
    return found


def _edges_around(host: Host, heads: list[int], depth: int) -> Integers:
    """The edges that the rows into these vertices name."""
    whole = set(heads)
    hops: set[EdgeId] = set()
    newest = {head for head in heads if host.inputs.get(head)}
    for _ in range(depth):
        steps = {(vertex, host.outputs[vertex][0]) for vertex in _without_forks(host, newest)}
        newest = {target for _, target in steps - hops}
        hops |= steps
    whole.update(target for _, target in hops if len(host.inputs[target]) == 2)
    sources = chain.from_iterable(map(host.inputs.get, heads, repeat(())))
    whole.update(source for source in sources if len(host.inputs.get(source, ())) <= 2)
    single = np.array([hop for hop in hops if hop[1] not in whole], np.int64).reshape(-1, 2)
    return np.concatenate([edges_into(host, whole), single])


def _listed(numbers: Iterable[int]) -> str:
    return ", ".join(map(str, map(int, numbers)))
