"""What a program reads of stored graphs, as queries on their tables."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from loom.aql import Pattern
from loom.compile.datalog.kinds import Kind
from loom.compile.datalog.select_clause import Property
from loom.compile.read_in_sql import Reading
from loom.compile.scans import scan
from loom.compile.select_across import Setting, select_every_way
from loom.compile.syntax import column
from loom.language.clauses import USES, Fragment, Uses
from loom.sql.datalog.columns import Values
from loom.sql.datalog.workspace import Workspace
from loom.sql.dialect_groups import stored_groups
from loom.sql.match_across import lending_untagged
from loom.sql.tables import Tables


def add_stored_sources(
    workspace: Workspace,
    tables: Tables,
    sources: Iterable[Fragment | Property],
    params: Mapping[str, Any],
    *,
    with_graph: bool,
) -> None:
    """They stay in the database if that is where the evaluation runs."""
    reading, session = Reading(tables.layout), tables.session
    queries: dict[Fragment | Property, tuple[str, list[Kind]]] = {}

    def every_way(fragment: Fragment) -> str:
        assert not isinstance(fragment, Uses)
        if isinstance(fragment, Pattern):
            return select_every_way(fragment, Setting(params), reading, tables.statistics)
        selects = []
        for own, setting in stored_groups(tables, params, ()):
            reading.layout = own.layout
            selects.append(select_every_way(fragment, setting, reading, tables.statistics))
        reading.layout = tables.layout
        return " UNION ALL ".join(f"({select})" for select in selects)

    def uses() -> str:
        """Equal uses may swap their numbers from one query to the next, which changes nothing."""
        names = ["src", "dst", *reading.documents]
        rows = reading.text(scan(tables.layout, "edge_use", {name: column(name) for name in names}))
        reading.reads_uses = True
        number = f"row_number() OVER (ORDER BY graph, {', '.join(names)})"
        return f"(SELECT *, {number} AS id FROM ({rows}))"

    for source in sources:
        if source == USES:
            rows = f"SELECT graph, src AS n0, dst AS n1, id AS n2 FROM {uses()}"
            queries[source] = rows, ["whole"] * 3
        elif isinstance(source, Property):
            columns = {name: column(name) for name in ("id", *reading.documents)}
            vertices = f"({reading.text(scan(tables.layout, 'vertex', columns))}) v"
            if source.is_of_use:
                vertices = f"{uses()} v"
            elif source.within:
                matches = every_way(source.within[0])
                on = f"m.graph = v.graph AND m.n{source.within[1]} = v.id"
                vertices += f" SEMI JOIN ({matches}) m ON {on}"
            value = reading.value(source.key, None)
            rows = f"SELECT v.graph, id AS n0, {value} AS n1 FROM {vertices}"
            queries[source] = f"FROM ({rows}) WHERE n1 IS NOT NULL", ["whole", "any"]
        else:
            rows = every_way(source)
            queries[source] = rows, ["whole"] * len(source.names)
    with lending_untagged(session, reading), session.optimizers.tuned("scan"):
        for source, (rows, kinds) in queries.items():
            names = ["graph"] * with_graph + [f"n{i}" for i in range(len(kinds))]
            kinds = ["whole", *kinds] if with_graph else kinds
            forms = (
                n if k == "any" else f"CAST({n} AS BIGINT)"
                for n, k in zip(names, kinds, strict=True)
            )
            listed = ", ".join(f"{form} AS c{i}" for i, form in enumerate(forms))
            query = f"SELECT {listed} FROM ({rows})"
            if session is workspace.session:
                workspace.add_query(source, query, kinds)
            else:
                arrays = (own.combine_chunks() for own in session.fetch(query, long=True).columns)
                workspace.add_columns(source, list(map(Values, arrays, kinds)), is_set=True)
