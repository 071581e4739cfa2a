"""Reads many stored graphs as the parts of one, and writes them back, in one transaction."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from loom.codec import from_row
from loom.graph.bulk import NO_IDS, Integers, places_of, sort_order
from loom.graph.column import Column
from loom.graph.delta import Delta, Ports
from loom.graph.graph import Graph
from loom.graph.host import host_of
from loom.graph.tracked import plain_copy
from loom.sql.session import Session
from loom.sql.stored.bodies import settle_bodies
from loom.sql.stored.catalog import Catalog
from loom.sql.stored.counts import among_graphs
from loom.sql.stored.documents import decoded
from loom.sql.stored.packed import Label, Packed, delete_graphs, insert_headers, insert_packed, pack
from loom.sql.stored.schema import GRAPH_ROWS
from loom.values import ABSENT, Props


class Member(NamedTuple):
    """A stored graph, without its rows."""

    number: int
    name: str
    own_props: Props
    next_id: int
    loops: bool
    model: str | None

    @property
    def label(self) -> Label:
        return Label(self.name, self.model)

    @property
    def is_body(self) -> bool:
        return self.label.owner != self.name


def offsets_of(members: Sequence[Member]) -> Integers:
    """What is added to each one's IDs, and then the first ID that none has had."""
    return np.cumsum([0, *(member.next_id for member in members)])


class SideBySide:
    """The session has a transaction open."""

    def __init__(self, session: Session, catalog: Catalog, numbers: Sequence[int]) -> None:
        self._session, self._catalog = session, catalog
        self._numbers = numbers
        self.written: list[str] = []
        self.removed: list[str] = []

    def members(self) -> list[Member]:
        """The chosen graphs, as they are now."""
        return self._members(among_graphs(self._numbers))

    def graph(self, member: Member) -> Graph:
        """A copy in memory."""
        graph = Graph._holding(self.read([member]), loops=member.loops)
        graph.pmap = plain_copy(member.own_props)
        return graph

    def stages(self) -> Iterator[list[Member]]:
        """The bodies and then the main graphs, as a model's file is rewritten.

        After each stage, the models that were written to are settled.
        """
        for stage in ("model <> name", "coalesce(model, name) = name"):
            start = len(self.written)
            members = self._members(f"{among_graphs(self._numbers)} AND {stage}")
            yield members
            written = set(self.written[start:])
            self.settle({own.label.owner for own in members if own.name in written})

    def settle(self, models: Collection[str]) -> None:
        """Bring each model's graphs into step, and drop the bodies whose node is gone."""
        owners = f"SELECT model FROM {GRAPH_ROWS} WHERE model <> name"
        families = defaultdict[str, list[Member]](list)
        for member in self._members(f"coalesce(model, name) IN ({owners})") if models else ():
            families[member.label.owner].append(member)
        changed, removed = [], []
        for model in sorted(families.keys() & models):
            graphs = {member.name: self.graph(member) for member in families[model]}
            changes = {name: host_of(graph).store.watch() for name, graph in graphs.items()}
            bodies = {name: graph for name, graph in graphs.items() if name != model}
            kept = {model, *settle_bodies(graphs[model], bodies)}
            for member in families[model]:
                host = host_of(graphs[member.name])
                graphs[member.name]._overlay.flush()
                if member.name not in kept:
                    removed.append(member)
                elif changes[member.name]:
                    changed.append((member, pack(host)))
        self.write(changed)
        delete_graphs(self._session, [member.number for member in removed])
        self.removed += [member.name for member in removed]

    def _members(self, condition: str) -> list[Member]:
        rows = self._session.execute(
            f"""SELECT graph, name, props, exact, next_id, loops, model
            FROM {GRAPH_ROWS} WHERE {condition} ORDER BY graph"""
        )
        return [
            Member(number, name, from_row(props, exact), *others)
            for number, name, props, exact, *others in rows
        ]

    def read(self, members: Sequence[Member]) -> Delta:
        """One graph that has them all, each with its offset. They are in ascending order."""
        numbers, offsets = np.array([member.number for member in members]), offsets_of(members)

        def rows_of(table: str, *ends: str, others: str) -> tuple[pa.Table, list[Integers]]:
            rows = self._session.fetch(
                f"""SELECT graph, {", ".join(ends)}, {others}, props, exact FROM _loom.{table}
                WHERE graph BETWEEN {numbers[0]} AND {numbers[-1]}
                AND {among_graphs(numbers.tolist())}""",
                long=True,
            )
            shift = offsets[places_of(numbers, rows["graph"].to_numpy().astype(np.int64))]
            return rows, [rows[end].to_numpy() + shift for end in ends]

        vertices, (ids,) = rows_of("vertex", "id", others="type")
        props = decoded(vertices, self._types(vertices["type"].to_numpy()))
        ids, props = ids[order := sort_order(ids)], props.take(order)
        edges, (sources, targets) = rows_of("edge", "src", "dst", others="in_port, out_port")

        def grouped(ends: Integers, port: str) -> tuple[Integers, Integers]:
            places = places_of(ids, ends)
            return np.bincount(places, minlength=len(ids)), sort_order(
                places, edges[port].to_numpy()
            )

        sizes, order = grouped(targets, "in_port")
        inputs = Ports(ids, sizes, sources[order], decoded(edges).take(order))
        sizes, order = grouped(sources, "out_port")
        return Delta(
            int(offsets[-1]), ids, props, NO_IDS, inputs, Ports(ids, sizes, targets[order])
        )

    def write(self, graphs: Sequence[tuple[Member, Packed]]) -> None:
        """Replace the rows of these graphs. Each keeps its name and its place in the order."""
        if graphs:
            labels = {member.number: member.label for member, _ in graphs}
            delete_graphs(self._session, list(labels))
            rows: Mapping[int, Packed] = {member.number: packed for member, packed in graphs}
            insert_headers(self._session, labels, insert_packed(self._session, self._catalog, rows))
            self.written += [label.name for label in labels.values()]

    def _types(self, codes: Integers) -> Column:
        """The `_type` for each code, if it is a string.

        Other types are left absent, since their JSON text may not restore the exact value.
        """
        by_text = dict(self._catalog.types.by_text)
        names = [ABSENT] * (len(by_text) + 1)
        for text, code in by_text.items():
            names[code] = json.loads(text) if text.startswith('"') else ABSENT
        return Column.of(names).take(codes.astype(np.int64))
