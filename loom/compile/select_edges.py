"""The SELECT of one `EdgeScan`, and the column in which it has each node."""

from __future__ import annotations

from collections.abc import Hashable

from loom.compile.layout import Layout
from loom.compile.plan import EdgeScan, Plan
from loom.compile.scans import has_type, in_range, scan
from loom.compile.syntax import Sql, column, compare, integer


def select_edges(step: EdgeScan, plan: Plan, layout: Layout) -> tuple[Sql, dict[Hashable, str]]:
    provided: dict[Hashable, str] = {}
    ends = [(step.source, "src"), (step.target, "dst")]
    if step.peer is not None:
        ends.append((step.peer, "peer"))
    elif any(check.target == step.target for check in plan.no_inputs):
        provided["peer", step.target] = "peer"
        provided |= _type_for_checks(plan, step.target)
    conditions = []
    for node, name in ends:
        if node in provided:
            conditions.append(compare(column(provided[node]), "=", column(name)))
            continue
        provided[node] = name
        conditions += has_type(f"{name}_type", plan.types[node])
        conditions += in_range(plan, layout, node, name)
        if plan.types[node] is None and name == "peer":
            conditions.append(compare(column(name), ">=", integer(0)))
    columns = {name: column(name) for name in provided.values()}
    return scan(layout, "edge", columns, conditions), provided


def _type_for_checks(plan: Plan, node: int) -> dict[Hashable, str]:
    """The node's type, if only some of its types need the join that looks for stray edges."""
    narrows = any(c.target == node and c.types != plan.types[node] for c in plan.no_edges)
    return {("type", node): "dst_type"} if narrows else {}
