"""Applies a rewrite to a stored graph without bringing its rows into Python.

It does in SQL what `engine/place_edges.py` and `engine/assign_values.py` do in memory, and hands
the result to `edit_rows`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pyarrow as pa

from loom.compile.plan import Plan
from loom.compile.resolve_pattern import Field, Pair
from loom.compile.resolve_rewrite import Assignment, Rewrite
from loom.compile.select_delta import LINK_COLUMNS
from loom.graph.bulk import Integers
from loom.sql.delta import links_sql
from loom.sql.hits import Hits
from loom.sql.stored import documents
from loom.sql.stored.codec import decode
from loom.sql.stored.graph import StoredHost
from loom.sql.tables import Tables
from loom.values import source_keys

_LAST = 1 << 62
_MANY_CHANGES = 100_000
_DOCUMENT = "props, exact"


class StoredRewrite:
    """One pass. The caller has a transaction open."""

    _make: Callable[[str, str], int]

    def __init__(self, host: StoredHost, tables: Tables, plan: Plan, rewrite: Rewrite) -> None:
        self.host, self.rewrite, self.session = host, rewrite, host.session
        self.vertex, self.edge = host.rows.vertex, host.rows.edge
        self._links = links_sql(tables, plan, rewrite)

    def settled(self, hits: Hits) -> Integers:
        """The matches that a rule which only sets values and adds edges would leave as they are."""
        with hits.lent(self.session), self.session.scratch() as self._make:
            self._read_fields()
            busy = [f"SELECT m FROM ({rows}) WHERE changed" for rows in self._kept_vertices()]
            busy += [f"SELECT m FROM ({rows}) WHERE changed" for rows in self._kept_edges()]
            for link in self.rewrite.links:
                existing = self._edges_of((link.tail.node, link.head.node), link.assignments)
                busy.append(
                    f"(SELECT m FROM hit EXCEPT SELECT m FROM ({existing}) WHERE NOT changed)"
                )
            query = f"SELECT m FROM hit EXCEPT ({_union(busy, 'SELECT -1')})"
            return np.asarray(self.session.fetch_columns(query)[0], np.int64)

    def apply(self, hits: Hits, created: range) -> bool:
        """Whether the graph changed."""
        with hits.lent(self.session, created), self.session.scratch() as self._make:
            self._read_fields()
            dead = (f"SELECT n{node} AS id FROM hit" for node in self.rewrite.deleted)
            self._make("dead", _union(dead, "SELECT 0::BIGINT AS id LIMIT 0"))
            cut = (f"SELECT n{s} AS src, n{t} AS dst FROM hit" for s, t in self.rewrite.cut_edges)
            self._make("cut", _union(cut, "SELECT 0::BIGINT AS src, 0::BIGINT AS dst LIMIT 0"))
            changes = self._write_vertices() + self._place_links()
            if not changes and not self.rewrite.always_changes:
                return False
            self._list_ports()
            self.host.rows.next_id = created.stop
            self.host.rows.commit_edit()
            self._tell_journal()
        self.host.store.forget(rewritten=True)
        return True

    def _read_fields(self) -> None:
        rewrite = self.rewrite
        groups = [*rewrite.node_assignments.values(), *rewrite.edge_assignments.values()]
        groups += [link.assignments for link in rewrite.links]
        nodes = {value.node for group in groups for _, value in group if isinstance(value, Field)}
        if nodes:
            ids = _union(f"SELECT n{node} FROM hit" for node in sorted(nodes))
            self._make("field", f"SELECT id, {_DOCUMENT} FROM {self.vertex} WHERE id IN ({ids})")

    def _kept_vertices(self) -> list[str]:
        return [
            _assigned(
                f"SELECT m, id, {_DOCUMENT}, false AS changed "
                f"FROM hit JOIN {self.vertex} ON id = n{node}",
                assignments,
            )
            for node, assignments in self.rewrite.node_assignments.items()
            if node < self.rewrite.matched
        ]

    def _kept_edges(self) -> list[str]:
        return [self._edges_of(*item) for item in self.rewrite.edge_assignments.items()]

    def _edges_of(self, pair: Pair, assignments: Sequence[Assignment]) -> str:
        return _assigned(
            f"SELECT m, src, dst, {_DOCUMENT}, false AS changed "
            f"FROM hit JOIN {self.edge} ON src = n{pair[0]} AND dst = n{pair[1]}",
            assignments,
        )

    def _write_vertices(self) -> int:
        """Makes `written`."""
        bare = "'{}' AS props, NULL::TEXT AS exact, true AS changed"
        created = [
            _assigned(
                f"SELECT m, n{node} AS id, {bare} FROM hit",
                self.rewrite.node_assignments.get(node, ()),
            )
            for node in self.rewrite.created
        ]
        rows = _union(
            (f"FROM ({rows})" for rows in self._kept_vertices() + created),
            f"SELECT 0::BIGINT AS id, {bare} LIMIT 0",
        )
        count = self._make(
            "untyped",
            f"""SELECT id, {_DOCUMENT}, json_object('_type', props -> '/_type')::TEXT AS kind,
                (props -> '/_type') IS NOT NULL AS has_kind
            FROM ({rows}) WHERE changed""",
        )
        found = self.session.execute("SELECT DISTINCT kind FROM untyped WHERE has_kind ORDER BY 1")
        kinds = [kind for (kind,) in found]
        codes = self.host.rows.catalog.types.of(decode(kind, None) for kind in kinds)
        with self.session.lend(
            {"kinds": pa.table({"kind": pa.array(kinds, pa.string()), "code": codes})}
        ):
            self._make(
                "written",
                f"""SELECT id, if(has_kind, code, 0) AS type, {_DOCUMENT}
                FROM untyped LEFT JOIN kinds USING (kind)""",
            )
        return count

    def _place_links(self) -> int:
        """Makes `near`, `link` and `edited`, and counts the edges that are new or changed."""
        none = ", ".join(f"-1::BIGINT AS {name}" for name in LINK_COLUMNS)
        with self.session.optimizers.tuned("scan"):
            self._make("raw_link", self._links or f"SELECT {none} LIMIT 0")
        kept = _union(
            (
                f"SELECT src, dst, {_DOCUMENT} FROM ({rows}) WHERE changed"
                for rows in self._kept_edges()
            ),
            f"SELECT src, dst, {_DOCUMENT} FROM {self.edge} LIMIT 0",
        )
        changes = self._make("edited", kept)
        self._make(
            "dying",
            f"""SELECT src, dst FROM {self.edge} WHERE src IN (FROM dead) OR dst IN (FROM dead)
            UNION ALL FROM cut""",
        )
        self._make(
            "ends",
            """SELECT id, bool_or(is_head) AS is_head, bool_or(NOT is_head) AS is_tail FROM (
                SELECT unnest([src, dst]) AS id, unnest([false, true]) AS is_head
                FROM (FROM dying UNION ALL SELECT src, dst FROM raw_link
                    UNION ALL SELECT src, dst FROM edited)
            ) ANTI JOIN dead USING (id) GROUP BY id""",
        )
        self._make(
            "near",
            f"""SELECT src, dst, in_port, out_port, {_DOCUMENT}, dying.src IS NULL AS stays
            FROM {self.edge} LEFT JOIN dying USING (src, dst)
            WHERE dst IN (SELECT id FROM ends WHERE is_head UNION ALL FROM dead)
                OR src IN (SELECT id FROM ends WHERE is_tail)""",
        )
        self._make("link", self._ranked_links())
        wins, losses = self.session.execute(
            "SELECT count(*) FILTER (wins), count(*) FILTER (NOT wins) FROM link"
        )[0]
        return int(changes + wins + (self._merge_losers() if losses else 0))

    def _ranked_links(self) -> str:
        keys = source_keys(self.host.graph.pmap)
        rows = f"""
        SELECT l.*, coalesce(i.in_port, {_LAST}) AS in_base,
            coalesce(o.out_port, {_LAST}) AS out_base,
            coalesce(origin.in_port, {_LAST}) AS old_in,
            coalesce(origin.out_port, {_LAST}) AS old_out,
            coalesce(origin.props, '{{}}') AS props, origin.exact, false AS changed,
            if(l.src <> l.old_src, o.props, NULL) AS carrier_props,
            if(l.src <> l.old_src, o.exact, NULL) AS carrier_exact,
            coalesce(existing.stays, false) AS is_taken
        FROM raw_link l
        LEFT JOIN near origin ON origin.src = l.old_src AND origin.dst = l.old_dst
        LEFT JOIN near i ON i.src = l.in_anchor AND i.dst = l.dst
        LEFT JOIN near o ON o.src = l.src AND o.dst = l.out_anchor
        LEFT JOIN near existing ON existing.src = l.src AND existing.dst = l.dst"""
        valued = {
            n: link.assignments for n, link in enumerate(self.rewrite.links) if link.assignments
        }
        branches = [f"FROM based WHERE inner_link NOT IN ({', '.join(map(str, [-2, *valued]))})"]
        branches += [
            f"FROM ({_assigned(f'FROM based WHERE inner_link = {number}', assignments)})"
            for number, assignments in valued.items()
        ]
        return f"""
        WITH based AS ({documents.carried(rows, keys)})
        SELECT * EXCLUDE (carrier_props, carrier_exact), row_number() OVER (
            PARTITION BY src, dst ORDER BY in_base, in_rank, old_in, m, inner_link
        ) AS turn, turn = 1 AND NOT is_taken AS wins
        FROM ({_union(branches)})"""

    def _merge_losers(self) -> int:
        """Links whose edge is there already add to it. Gives how many edges changed."""
        joins = "old_src <> -1" if self.host.graph.pmap.get("_parallel") is True else "false"
        self._make(
            "survivor",
            f"""SELECT src, dst, {_DOCUMENT}, false AS changed FROM (
                SELECT src, dst, {_DOCUMENT} FROM link WHERE wins UNION ALL FROM edited UNION ALL
                SELECT src, dst, {_DOCUMENT} FROM near ANTI JOIN edited USING (src, dst) WHERE stays
            ) SEMI JOIN (FROM link WHERE NOT wins) USING (src, dst)""",
        )
        writing = f"FROM link WHERE NOT wins AND NOT ({joins})"
        for turn, number in self.session.execute(
            f"SELECT DISTINCT turn, inner_link {writing} ORDER BY ALL"
        ):
            if number >= 0 and (assignments := self.rewrite.links[number].assignments):
                losers = (
                    f"(SELECT src, dst, m {writing} AND turn = {turn} AND inner_link = {number})"
                )
                rows = _assigned(f"FROM survivor JOIN {losers} USING (src, dst)", assignments)
                self._make(
                    "survivor",
                    f"""SELECT * EXCLUDE (m) FROM ({rows})
                    UNION ALL FROM survivor ANTI JOIN {losers} USING (src, dst)""",
                )
        lists = [
            f"flatten(list(list_concat([json_remove({own}, '/_also')], {also}) ORDER BY turn))"
            for own, also in zip(("props", documents.FULL), documents.also_lists(), strict=True)
        ]
        rows = f"""FROM survivor LEFT JOIN (
            SELECT src, dst, {lists[0]} AS more, {lists[1]} AS more_exact
            FROM link WHERE NOT wins AND {joins} GROUP BY src, dst
        ) USING (src, dst)"""
        merged = documents.with_also(rows, "more IS NOT NULL", "more", "more_exact")
        return self._make(
            "edited",
            f"""WITH merged AS (
                SELECT src, dst, {_DOCUMENT} FROM ({merged}) WHERE changed OR more IS NOT NULL
            )
            FROM merged UNION ALL FROM edited ANTI JOIN merged USING (src, dst)""",
        )

    def _list_ports(self) -> None:
        """Makes `head_edge` and `tail_edge`."""
        self._make(
            "head_edge",
            f"""
            SELECT src, dst,
                row_number() OVER (PARTITION BY dst ORDER BY base, rank, old, src) AS in_port,
                coalesce(edited.props, e.props) AS props,
                if(edited.props IS NULL, e.exact, edited.exact) AS exact
            FROM (
                SELECT src, dst, in_port AS base, -2 AS rank, 0 AS old, {_DOCUMENT} FROM near
                WHERE stays AND dst IN (SELECT id FROM ends WHERE is_head)
                UNION ALL
                SELECT src, dst, in_base, in_rank, old_in, {_DOCUMENT} FROM link WHERE wins
            ) e LEFT JOIN edited USING (src, dst)""",
        )
        # Where each new edge just takes an old one's port, the other rows need not be rewritten.
        self._make(
            "tail_edge",
            f"""
            WITH listed AS (
                SELECT src, dst, out_port AS base, -2 AS rank, 0 AS old FROM near
                WHERE stays AND src IN (SELECT id FROM ends WHERE is_tail)
                UNION ALL SELECT src, dst, out_base, out_rank, old_out FROM link WHERE wins
            ), crowded AS (
                SELECT DISTINCT src FROM listed
                GROUP BY src, base HAVING count(*) > 1 OR base = {_LAST}
            )
            SELECT src, dst, base AS out_port FROM listed ANTI JOIN crowded USING (src)
            UNION ALL
            SELECT src, dst, row_number() OVER (PARTITION BY src ORDER BY base, rank, old, dst)
            FROM listed SEMI JOIN crowded USING (src)""",
        )

    def _tell_journal(self) -> None:
        """Rules and snapshots learn which vertices changed, unless that is a great many."""
        (ids,) = self.session.fetch_columns(
            f"""SELECT id FROM ends UNION ALL SELECT id FROM written UNION ALL FROM dead
            LIMIT {_MANY_CHANGES}"""
        )
        journal = self.host.journal
        if len(ids) == _MANY_CHANGES:
            journal.recent.unknown = True
        else:
            journal.recent.props.update(ids.tolist())
        self.host.graph._unsaved_changes().clear()


def _assigned(rows: str, assignments: Sequence[Assignment]) -> str:
    return documents.assigned(rows, assignments, "field")


def _union(queries: Iterable[str], otherwise: str = "") -> str:
    return " UNION ALL ".join(queries) or otherwise
