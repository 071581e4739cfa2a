"""The properties that a right-hand side sets, worked out before anything changes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from loom.compile.resolve_pattern import Field
from loom.compile.resolve_rewrite import Assignment, Rewrite
from loom.graph.host import Host
from loom.graph.tracked import plain_copy
from loom.values import ABSENT, NO_PROPS, Element, Props, lookup, same_value


class Values:
    """Evaluates assignments for the matches whose vertices are in `bindings`, a list per node."""

    def __init__(self, host: Host, rewrite: Rewrite, bindings: Sequence[list[int]]) -> None:
        self.host, self.rewrite, self.bindings = host, rewrite, bindings

    def updates(self, current: Props, assignments: Sequence[Assignment], match: int) -> Props:
        """The top-level keys of `current` that would change, with their new values."""
        changed: Props = {}
        for key, value in assignments:
            if isinstance(value, Field):
                value = lookup(self.host.props(self.bindings[value.node][match]), value.key)
                if value is ABSENT:
                    continue
            top = changed.get(key[0], current.get(key[0], ABSENT))
            if not same_value(lookup(top, key[1:]), value):
                changed[key[0]] = _with_value(top, key[1:], plain_copy(value))
        return changed

    def created_props(self) -> list[Props]:
        """For each new vertex, in the order of their IDs."""
        count = len(self.bindings[0])
        columns = []
        for node in self.rewrite.created:
            assignments = self.rewrite.node_assignments.get(node, ())
            if any(isinstance(value, Field) for _, value in assignments):
                columns.append([self.updates(NO_PROPS, assignments, m) for m in range(count)])
            else:
                columns.append([self.updates(NO_PROPS, assignments, 0)] * count)
        return [props for row in zip(*columns, strict=True) for props in row]

    def writes(self) -> Iterator[tuple[int, Element, Props]]:
        """Each match's real changes to the vertices and edges that it keeps."""
        rewrite, bindings = self.rewrite, self.bindings
        targets: list[tuple[Any, Any, tuple[Assignment, ...]]] = [
            (bindings[node], self.host.vertex_props, assignments)
            for node, assignments in rewrite.node_assignments.items()
            if node < rewrite.matched
        ]
        for (source, target), assignments in rewrite.edge_assignments.items():
            edges = zip(bindings[source], bindings[target], strict=True)
            targets.append((edges, self.host.edge_props, assignments))
        for elements, table, assignments in targets:
            # Elements may share one dict; without fields, that fixes the outcome.
            fixed = not any(isinstance(value, Field) for _, value in assignments)
            last, changed = None, NO_PROPS
            for match, element in enumerate(elements):
                current = table.get(element, NO_PROPS)
                if current is not last or not fixed:
                    last, changed = current, self.updates(current, assignments, match)
                if changed:
                    yield match, element, changed

    def settled(self) -> set[int]:
        """The matches that a rule which only sets values and adds edges would leave as they are."""
        matches = set(range(len(self.bindings[0]))) - {match for match, _, _ in self.writes()}
        for link in self.rewrite.links:
            edges = list(
                zip(self.bindings[link.tail.node], self.bindings[link.head.node], strict=True)
            )
            matches = {
                match
                for match in matches
                if self.host.has_edge(edges[match])
                and not self.updates(self.host.props(edges[match]), link.assignments, match)
            }
        return matches


def _with_value(container: Any, key: tuple[str, ...], value: Any) -> Any:
    if not key:
        return value
    copy = plain_copy(dict(container)) if isinstance(container, dict) else {}
    copy[key[0]] = _with_value(copy.get(key[0]), key[1:], value)
    return copy
