"""An edit's substitution in SQL, with the meaning of `graph.resolve_substitution`.

use    the uses, afterwards, of the old values' readers and of the new vertices
edge   those uses, with the ones that join a pair folded into one
ends   the living vertices whose ports change
"""

from __future__ import annotations

from functools import cached_property

import numpy as np
import pyarrow as pa

from loom.compile import syntax
from loom.graph.bulk import NONE
from loom.graph.operands import MOST_SLOTS
from loom.graph.substitution import Readers
from loom.sql.stored.edit_json import all_uses, with_carried, with_uses, with_value
from loom.sql.stored.staging import Make, StagedEdges, Staging, documents

_USE = "src, dst, in_port, props, exact, old_port, is_moved"


class SubstitutionStaging(Staging):
    @cached_property
    def readers(self) -> Readers:
        vertices = "(SELECT id FROM edit_old UNION ALL FROM edit_released)"
        query = f"""
            SELECT DISTINCT src, if(released.id IS NOT NULL OR dst = new_id, dst, {NONE}) AS target,
                coalesce(position, {NONE}) AS position
            FROM ({_uses(self._edges_at("src", vertices))}) u
            LEFT JOIN edit_old old ON old.id = src AND old.output = u.output
            LEFT JOIN edit_released released ON released.id = dst"""
        released = pa.table({"id": self.substitution.released})
        tables = {"edit_old": self._old_table, "edit_released": released}
        with self._session.show(tables), self._session.optimizers.tuned("probe"):
            return Readers(*self._session.fetch_columns(query))

    def _tables(self) -> dict[str, pa.Table]:
        change = self.substitution
        sources, targets, outputs, _, props = change.operands
        operands = {"src": sources, "dst": targets, "output": outputs}
        operands["in_port"] = np.arange(len(sources))
        operands |= documents(props, lambda row: (int(sources[row]), int(targets[row])))
        return {
            "edit_old": self._old_table,
            "edit_operand": pa.table(operands),
            "edit_operator": pa.table({"id": change.operators}),
            "edit_removed": pa.table({"id": self.removed}),
        }

    @cached_property
    def _old_table(self) -> pa.Table:
        change, old = self.substitution, self.substitution.old
        rows = np.arange(len(old.vertices))
        columns = {"id": old.vertices, "output": old.outputs, "position": rows}
        columns |= {"new_id": change.new_vertices, "new_output": change.new_outputs}
        return pa.table(columns).filter(old.find(old.vertices, old.outputs) == rows)

    def _stage_edges(self, make: Make) -> StagedEdges:
        uses = make("staged_use", self._new_uses())
        edges = "staged_use"
        if uses > self._pairs_in("staged_use"):
            edges = "staged_edge"
            make(edges, self._folded())
        make("staged_ends", self._ends())
        inputs = f"""
            SELECT src, dst, in_port, props, nullif(exact, props) AS exact, old_port,
                old_port IS NULL AS is_new, is_moved AS changed
            FROM {edges}"""
        return StagedEdges(inputs, self._outputs(edges), "FROM staged_ends")

    def _new_uses(self) -> str:
        heads = f"""(
            FROM (SELECT dst AS id FROM {self._edges_at("src", "edit_old")})
            ANTI JOIN edit_removed USING (id))"""
        moved = f"""
            SELECT coalesce(new_id, src) AS src, dst, coalesce(new_output, u.output) AS output,
                row_number() OVER (PARTITION BY dst ORDER BY in_port, further) AS in_port,
                props, exact, new_id IS NOT NULL AS is_moved, false AS changed,
                if(new_output <> u.output, {_patch("output", "new_output")}, NULL) AS patch_props,
                NULL::TEXT AS patch_exact
            FROM ({_uses("old_edge")}) u
            LEFT JOIN edit_old old ON old.id = src AND old.output = u.output"""
        rows = f"""
            {with_value(moved, ["output"], "patch")}
            UNION ALL BY NAME SELECT *, true AS is_moved, false AS changed FROM edit_operand"""
        if keys := self.edit.source_keys:
            rows = with_carried(self._with_carriers(rows), keys, "carrier")
        return f"""
            WITH old_edge AS MATERIALIZED {self._edges_at("dst", heads)}
            SELECT src, dst, u.in_port, u.props, u.exact, is_moved, old.out_port AS old_port
            FROM ({rows}) u LEFT JOIN old_edge old USING (src, dst)"""

    def _with_carriers(self, rows: str) -> str:
        """Each moved use, beside the last use of the same value by a matched operator."""
        last = "arg_max({props: props, exact: exact}, (dst, in_port, further))"
        return f"""
            SELECT u.*, if(is_moved, carrier.props, NULL) AS carrier_props,
                if(is_moved, carrier.exact, NULL) AS carrier_exact
            FROM ({rows}) u LEFT JOIN (
                SELECT src, output, unnest({last})
                FROM ({_uses(self._edges_at("dst", "edit_operator"))}) GROUP BY src, output
            ) carrier USING (src, output)"""

    def _folded(self) -> str:
        """Folding a repeated operand into its edge may move another, so those get an `index`."""
        operands = f"""
            SELECT *, {_position("index")} AS index, {self._is_operand()} AS is_operand,
                row_number() OVER (PARTITION BY dst, is_operand ORDER BY in_port) - 1 AS place
            FROM staged_use SEMI JOIN repeating USING (dst)"""
        slotted = """
            SELECT *, if(clashes, place, coalesce(index, place)) AS slot
            FROM operand JOIN (
                SELECT dst, is_operand, count(DISTINCT coalesce(index, place)) < count(*) AS clashes
                FROM operand GROUP BY dst, is_operand
            ) USING (dst, is_operand)"""
        patched = f"""
            SELECT *, false AS changed, NULL::TEXT AS patch_exact,
                if(is_operand, {_patch("index", "slot")}, NULL) AS patch_props
            FROM ({slotted})"""
        listed = f"""
            SELECT *, row_number() OVER (PARTITION BY src, dst ORDER BY in_port) AS turn,
                {all_uses("props", "props")} AS uses,
                {all_uses("coalesce(exact, props)", "exact")} AS exact_uses
            FROM ({with_value(patched, ["index"], "patch")})"""
        firsts = """
            FROM (FROM listed WHERE turn = 1) LEFT JOIN (
                SELECT src, dst, flatten(list(uses ORDER BY turn)) AS more_props,
                    flatten(list(exact_uses ORDER BY turn)) AS more_exact
                FROM listed WHERE turn > 1 GROUP BY src, dst
            ) USING (src, dst)"""
        return f"""
            WITH repeating AS MATERIALIZED (
                SELECT dst FROM staged_use GROUP BY src, dst HAVING count(*) > 1
            ), operand AS MATERIALIZED ({operands}), listed AS MATERIALIZED ({listed})
            SELECT {_USE} FROM staged_use ANTI JOIN repeating USING (dst)
            UNION ALL SELECT {_USE} FROM ({with_uses(firsts, "more")})"""

    def _is_operand(self) -> str:
        kind = self.substitution.operand_type
        if kind is None:
            return "true"
        own = "if(json_type(props, '/_type') = 'VARCHAR', json_extract_string(props, '/_type'), '')"
        return f"{own} = {syntax.string(kind).sql('duckdb')}"

    def _ends(self) -> str:
        return f"""
            SELECT id, bool_or(is_head) AS is_head, bool_or(NOT is_head) AS is_tail FROM (
                SELECT dst AS id, true AS is_head FROM staged_use
                UNION ALL SELECT id, true FROM edit_created
                UNION ALL SELECT src, false FROM staged_use WHERE is_moved
                UNION ALL SELECT id, false FROM edit_old
                UNION ALL SELECT src, false FROM {self._edges_at("dst", "edit_removed")}
            ) ANTI JOIN edit_removed USING (id) GROUP BY id"""

    def _outputs(self, edges: str) -> str:
        """An old edge stays if its target keeps all its inputs, or still has that one."""
        return f"""
            SELECT src, dst, out_port AS old_port,
                row_number() OVER (PARTITION BY src ORDER BY out_port, dst) AS place
            FROM (
                SELECT src, dst, out_port
                FROM {self._edges_at("src", "(FROM staged_ends WHERE is_tail)")}
                ANTI JOIN edit_removed removed ON removed.id = dst
                LEFT JOIN (FROM staged_ends WHERE is_head) head ON head.id = dst
                LEFT JOIN {edges} kept USING (src, dst)
                WHERE head.id IS NULL OR kept.in_port IS NOT NULL
                UNION ALL SELECT src, dst, NULL FROM {edges} WHERE old_port IS NULL
            )"""


def _uses(edges: str) -> str:
    """A row for each use of these edges, with its own properties and the output that it reads."""
    return f"""
        SELECT *, coalesce({_position("output")}, 0) AS output FROM (
            SELECT src, dst, in_port, unnest(range(len(uses))) AS further,
                unnest(uses)::TEXT AS props, unnest(exact_uses)::TEXT AS exact
            FROM (
                SELECT src, dst, in_port, {all_uses("props", "props")} AS uses,
                    if(exact IS NULL, NULL, {all_uses("exact", "exact")}) AS exact_uses
                FROM {edges}
            )
        )"""


def _position(key: str) -> str:
    """The value under the key if it is a position, or else NULL."""
    digits = f"regexp_extract(json_extract(props, '/{key}'), '^[0-9]+$')"
    return f"nullif(least(TRY_CAST({digits} AS BIGINT), {MOST_SLOTS}), {MOST_SLOTS})"


def _patch(key: str, value: str) -> str:
    return f"json_object('{key}', {value})::TEXT"
