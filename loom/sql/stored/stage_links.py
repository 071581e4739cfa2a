"""An edit's new, redirected and removed edges in SQL, with the meaning of `graph.resolve_links`.

dying   the edges that go
link    the edges to be made, each with the keys that place it among the ports of its ends
ends    the living vertices whose ports change
port    the heads' old inputs and the links, in port order
turn    those that join the same pair as another. Turn 1 stays, and the others merge into it
"""

from __future__ import annotations

from functools import cached_property

import numpy as np
import pyarrow as pa

from loom.graph.bulk import NO_IDS, NONE, Integers
from loom.graph.column import Column
from loom.graph.edit import Heirs, Links, Redirections
from loom.graph.wiring import all_of
from loom.sql.stored.edit_json import all_uses, differ, with_carried, with_uses
from loom.sql.stored.edit_rows import rows_of
from loom.sql.stored.staging import Make, StagedEdges, Staging, Values, documents
from loom.values import NO_PROPS

_EDGE = "src, dst, in_port, out_port, props, exact"
_INPUT_ORDER = "in_place, is_link, in_rank, origin_dst, origin_in_port, src, link_group, link_row"
_OUTPUT_KEYS = "out_place, is_link, out_rank, origin_src, origin_out_port"
_OLD_PORT = "if(is_link, NULL, out_place) AS old_port"
_TURNS = """
    SELECT *, row_number() OVER (PARTITION BY src, dst ORDER BY is_link, in_port) AS turn
    FROM staged_port SEMI JOIN (
        SELECT src, dst FROM staged_port GROUP BY src, dst HAVING count(*) > 1
    ) USING (src, dst)"""
_DROP_LATER_TURNS = """
    DELETE FROM staged_port USING staged_turn later
    WHERE staged_port.dst = later.dst AND staged_port.in_port = later.in_port AND later.turn > 1"""
_NO_VERTICES = "(SELECT NULL::BIGINT AS id WHERE false)"


class LinkStaging(Staging):
    def lossy_merges(self) -> Integers:
        if not (self.edit.new_edges or self.edit.redirections):
            return NO_IDS
        edges = rows_of("edge", self._graph)
        query = f"""
            WITH staged_dying AS MATERIALIZED ({self._dying()}),
                link AS MATERIALIZED ({self._links()})
            SELECT DISTINCT link_row FROM (
                SELECT *, first(props) OVER pair AS first_props,
                    first(exact) OVER pair AS first_exact
                FROM (
                    FROM link UNION ALL BY NAME SELECT src, dst, props, exact FROM {edges}
                    SEMI JOIN link USING (src, dst) ANTI JOIN staged_dying USING (src, dst)
                ) WINDOW pair AS (
                    PARTITION BY src, dst
                    ORDER BY link_row NULLS FIRST, link_group, old_src, old_dst
                )
            ) WHERE old_src <> {NONE}
                AND {differ("first_props", "first_exact", "props", "exact")}"""
        with self._session.show(self._tables()), self._session.optimizers.tuned("probe"):
            matches: Integers = self._session.fetch_columns(query)[0]
        return matches

    def _tables(self) -> dict[str, pa.Table]:
        edit = self.edit
        removers = edit.redirections.removers if edit.redirections else np.zeros_like(edit.dead)
        tables = {
            "edit_dead": pa.table({"id": edit.dead, "remover": removers}),
            "edit_cut": pa.table(list(edit.cut), ["src", "dst"]),
            "edit_link": self._link_table(),
        }
        if edit.redirections:
            tables |= _redirection_tables(edit.redirections)
        if edit.edge_values:
            sources, targets = all_of(*(edges for edges, _ in edit.edge_values))
            values = self._edge_values.columns(lambda row: (int(sources[row]), int(targets[row])))
            tables["edit_edge"] = pa.table({"src": sources, "dst": targets, **values})
        return tables

    def _stage_edges(self, make: Make) -> StagedEdges:
        edit = self.edit
        dead = _NO_VERTICES if edit.postpones_removal else "edit_dead"
        changing = ["staged_link"]
        if edit.edge_values:
            changing.append("edit_edge")
        if not edit.postpones_removal:
            changing.append("staged_dying")
        pairs = " UNION ALL ".join(f"SELECT src, dst FROM {table}" for table in changing)
        with self._session.scratch() as make_briefly:
            make_briefly("staged_dying", self._dying())
            links = make_briefly("staged_link", self._links())
            make("staged_ends", _ends(pairs, dead))
            ports = make("staged_port", self._ports())
        if links and ports > self._pairs_in("staged_port"):
            make("staged_turn", _TURNS)
            self._session.execute(self._merge())
            self._session.execute(_DROP_LATER_TURNS)
        inputs = f"""
            SELECT src, dst, in_port, {_OLD_PORT}, props, nullif(exact, props) AS exact,
                is_link AS is_new, changed
            FROM staged_port"""
        return StagedEdges(inputs, self._outputs(dead), "FROM staged_ends")

    @cached_property
    def _link_values(self) -> Values:
        return Values([(len(new.links.src), new.settings) for new in self.edit.new_edges])

    @cached_property
    def _edge_values(self) -> Values:
        return Values([(len(edges[0]), settings) for edges, settings in self.edit.edge_values])

    def _link_table(self) -> pa.Table:
        groups = self.edit.new_edges
        sizes = [len(new.links.src) for new in groups]
        columns = {
            name: np.concatenate([NO_IDS, *(new.links[position] for new in groups)])
            for position, name in enumerate(Links._fields)
        }

        def place(row: int) -> object:
            return int(columns["src"][row]), int(columns["dst"][row])

        props = [
            Column.repeated(NO_PROPS, size) if new.props is None else new.props
            for new, size in zip(groups, sizes, strict=True)
        ]
        own = {
            "link_group": np.arange(len(groups)).repeat(sizes),
            "link_row": np.concatenate([NO_IDS, *map(np.arange, sizes)]),
            "is_use": np.array([new.are_uses for new in groups], bool).repeat(sizes),
            **documents(Column.concat(props), place),
        }
        return pa.table(columns | own | self._link_values.columns(place))

    def _dying(self) -> str:
        query = f"""
            SELECT {_EDGE} FROM {self._edges_at("dst", "edit_dead")} UNION ALL
            SELECT {_EDGE} FROM {self._edges_at("src", "edit_dead")}
            ANTI JOIN edit_dead ON id = dst"""
        if len(self.edit.cut[0]):
            edges = rows_of("edge", self._graph)
            query += f" UNION ALL SELECT {_EDGE} FROM {edges} SEMI JOIN edit_cut USING (src, dst)"
        return query

    def _links(self) -> str:
        """Each link's properties are its origin's, then the source's keys, then its own values."""
        links = "FROM edit_link"
        if self.edit.redirections:
            links += f" UNION ALL BY NAME {_crossing_links(self.edit.redirections)}"
        rows = f"""
            SELECT l.* EXCLUDE (props, exact), true AS is_link, false AS changed,
                coalesce(origin.props, l.props) AS props, coalesce(origin.exact, l.exact) AS exact,
                origin.src AS origin_src, origin.out_port AS origin_out_port,
                origin.dst AS origin_dst, origin.in_port AS origin_in_port,
                input.in_port AS in_place, output.out_port AS out_place,
                if(l.src <> l.old_src, output.props, NULL) AS carrier_props,
                if(l.src <> l.old_src, output.exact, NULL) AS carrier_exact
            FROM ({links}) l
            LEFT JOIN staged_dying origin ON origin.src = l.old_src AND origin.dst = l.old_dst
            LEFT JOIN staged_dying input ON input.src = l.in_anchor AND input.dst = l.dst
            LEFT JOIN staged_dying output ON output.src = l.src AND output.dst = l.out_anchor"""
        rows = self._link_values.set_in(with_carried(rows, self.edit.source_keys, "carrier"))
        return f"SELECT * EXCLUDE (carrier_props, carrier_exact) FROM ({rows})"

    def _ports(self) -> str:
        heads = "(FROM staged_ends WHERE is_head)"
        old = f"""
            SELECT src, dst, in_port AS in_place, out_port AS out_place, props, exact,
                false AS is_link, false AS changed
            FROM {self._edges_at("dst", heads)}"""
        if self.edit.edge_values:
            old = self._edge_values.set_in(f"FROM ({old}) LEFT JOIN edit_edge USING (src, dst)")
        going = "staged_dying"
        if self.edit.postpones_removal:
            going = "(FROM staged_dying SEMI JOIN staged_link USING (src, dst))"
        return f"""
            SELECT *, row_number() OVER (PARTITION BY dst ORDER BY {_INPUT_ORDER}) AS in_port
            FROM (
                FROM staged_link UNION ALL BY NAME
                SELECT src, dst, in_place, out_place, props, exact, is_link, changed
                FROM ({old}) ANTI JOIN {going} USING (src, dst)
            )"""

    def _merge(self) -> str:
        """Each later turn becomes a further use of its edge, or sets its values there."""
        turn = f"""
            SELECT later.* EXCLUDE (props, exact, changed), merged.props, merged.exact,
                merged.changed,
                if(is_use, {all_uses("later.props", "props")}, NULL) AS more_props,
                if(is_use, {all_uses("coalesce(later.exact, later.props)", "exact")}, NULL)
                    AS more_exact
            FROM merged JOIN later
                ON later.src = merged.src AND later.dst = merged.dst
                AND later.turn = merged.turn + 1"""
        values = "".join(
            f", if(is_use, NULL, {name}) AS {name}" for name in self._link_values.column_names()
        )
        state = "src, dst, turn, props, exact, changed"
        return f"""
            WITH RECURSIVE later AS MATERIALIZED (
                SELECT {state}, is_use {values} FROM staged_turn WHERE turn > 1
            ), merged AS (
                SELECT {state} FROM staged_turn WHERE turn = 1
                UNION ALL SELECT {state} FROM ({with_uses(self._link_values.set_in(turn), "more")})
            )
            UPDATE staged_port SET props = last.props, exact = last.exact, changed = last.changed
            FROM (
                SELECT src, dst,
                    unnest(arg_max({{props: props, exact: exact, changed: changed}}, turn))
                FROM merged GROUP BY src, dst
            ) last
            WHERE staged_port.src = last.src AND staged_port.dst = last.dst"""

    def _outputs(self, dead: str) -> str:
        """An edge that comes or goes leads to a head or to a dead vertex. The others stay."""
        tails = "(FROM staged_ends WHERE is_tail)"
        return f"""
            SELECT src, dst, {_OLD_PORT},
                row_number() OVER (PARTITION BY src ORDER BY {_OUTPUT_KEYS}, dst) AS place
            FROM (
                SELECT src, dst, {_OUTPUT_KEYS} FROM staged_port SEMI JOIN {tails} t ON t.id = src
                UNION ALL BY NAME SELECT src, dst, out_port AS out_place, false AS is_link
                FROM {self._edges_at("src", tails)} ANTI JOIN (
                    SELECT id FROM staged_ends WHERE is_head UNION ALL SELECT id FROM {dead}
                ) t ON t.id = dst
            )"""


def _ends(edges: str, dead: str) -> str:
    """`StagedEdges.ends`, given the edges that come, go or change."""
    return f"""
    SELECT id, bool_or(is_head) AS is_head, bool_or(NOT is_head) AS is_tail FROM (
        SELECT unnest([dst, src]) AS id, unnest([true, false]) AS is_head FROM ({edges})
    ) ANTI JOIN {dead} USING (id) GROUP BY id"""


def _redirection_tables(redirections: Redirections) -> dict[str, pa.Table]:
    matches = redirections.matches
    numbers = np.tile(np.arange(len(matches[0])), len(matches))
    return {
        "edit_match": pa.table({"number": numbers, "id": np.concatenate(matches)}),
        "edit_in_heir": pa.table(list(redirections.inputs), Heirs._fields),
        "edit_out_heir": pa.table(list(redirections.outputs), Heirs._fields),
    }


def _crossing_links(redirections: Redirections) -> str:
    """Edges between a dead vertex and one outside its match, with each end handed on.

    An end at a surviving vertex keeps its port.
    """
    crossing = """
        SELECT e.src AS old_src, e.dst AS old_dst,
            s.id IS NULL AS src_lives, t.id IS NULL AS dst_lives,
            coalesce(t.remover, s.remover) AS link_row
        FROM staged_dying e
        LEFT JOIN edit_dead s ON s.id = e.src LEFT JOIN edit_dead t ON t.id = e.dst
        ANTI JOIN edit_match m
            ON m.number = coalesce(t.remover, s.remover) AND m.id = if(t.id IS NULL, e.dst, e.src)
        WHERE s.id IS NOT NULL OR t.id IS NOT NULL"""
    return f"""
        FROM (
            SELECT if(src_lives, old_src, tail.new) AS src,
                if(src_lives, old_dst, tail.anchor) AS out_anchor,
                coalesce(tail.rank, {NONE}) AS out_rank,
                if(dst_lives, old_dst, head.new) AS dst,
                if(dst_lives, old_src, head.anchor) AS in_anchor,
                coalesce(head.rank, {NONE}) AS in_rank,
                old_src, old_dst, {NONE} AS link_group, link_row,
                {redirections.are_uses} AS is_use
            FROM ({crossing})
            LEFT JOIN edit_out_heir tail ON tail.old = old_src
            LEFT JOIN edit_in_heir head ON head.old = old_dst
        ) WHERE src <> dst"""
