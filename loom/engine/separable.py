"""Whether a rule does the same to graphs that lie side by side in one, as it does to each alone."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator

from loom.compile.resolve_pattern import Query
from loom.engine.request import Request
from loom.engine.rewrite_pass import RewritePass
from loom.graph.walk import reached_from
from loom.language.expression import DERIVED_KEYS, Expression, Given, Read
from loom.language.questions import asks_relations
from loom.language.read_expression import LAZY_KEY


def is_separable(rule: RewritePass) -> bool:
    """Each match must lie within one graph, and depend on nothing else."""
    search = rule.search
    conditions = (e for request in (search, *search.unless) for e in request.body.conditions)
    return (
        not any(map(_sees_its_graph, [*conditions, *rule.values]))
        and _is_one_piece(search)
        and all(_is_attached(other, search) for other in search.unless)
    )


def _sees_its_graph(expression: Expression) -> bool:
    """Whether it reads what differs in a batch: relations, the model's weights, or vertex IDs."""
    keys = {read.key[0] for read in expression.reads if read.key}
    needs_source = not keys.isdisjoint([LAZY_KEY, *DERIVED_KEYS])
    return needs_source or asks_relations(expression) or _uses_ids(expression)


def _uses_ids(expression: Expression) -> bool:
    """Whether it depends on the values of vertex IDs, which differ in a batch.

    A batch keeps their order, so a comparison such as `a < b` does not count.
    """
    arguments = (
        own for input in expression.all_inputs() for own in getattr(input, "arguments", ())
    )
    return any(any(map(_is_id, _uncompared(own.tree))) for own in (expression, *arguments))


def _uncompared(tree: ast.AST) -> Iterator[ast.AST]:
    """The nodes outside comparisons that have only IDs and None."""
    if isinstance(tree, ast.Compare) and all(
        _is_id(side) or (isinstance(side, ast.Constant) and side.value is None)
        for side in (tree.left, *tree.comparators)
    ):
        return
    yield tree
    for child in ast.iter_child_nodes(tree):
        yield from _uncompared(child)


def _is_id(node: ast.AST) -> bool:
    read = node.input if isinstance(node, Given) else None
    return isinstance(read, Read) and read.kind == "value" and not read.key


def _is_one_piece(search: Request) -> bool:
    if search.body.binds_values:
        return all(len(variant.components) == 1 for variant in search.body.variants)
    query = search.body.query
    are_attached = (_is_reached(other.query, range(len(other.outer))) for other in query.unless)
    return _is_reached(query, [0]) and all(are_attached)


def _is_attached(unless: Request, search: Request) -> bool:
    return all(_is_reached(query, nodes) for query, nodes in unless.body.parts(search.body.names))


def _is_reached(query: Query, starts: Iterable[int]) -> bool:
    """Whether edges and paths, followed either way, lead from these nodes to all."""
    links = [(link.source, link.target) for link in (*query.edges, *query.paths)]

    def neighbours(node: int) -> list[int]:
        return [end for link in links if node in link for end in link]

    reached = {node for start in starts for node in reached_from(start, neighbours)}
    return len(reached) == len(query.names)
