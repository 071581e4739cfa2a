"""Elementwise operations, and their fusion."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from loom.dialects.hypergraph._diagram import Diagram, Edge, operation, renamed
from loom.dialects.hypergraph._evaluate import Operations
from loom.dialects.hypergraph._labels import ANY, same
from loom.dialects.hypergraph._match import LeftSide, Match
from loom.dialects.hypergraph._open_hypergraph import OpenHypergraph, diagram_of, from_diagram
from loom.dialects.hypergraph._rewrite import Site, compatible, replace
from loom.dialects.hypergraph._rule import program_of
from loom.engine import IsoMatchPolicy, Processor, Rule
from loom.errors import RewriteError

_PAIRS = 'f {"op:Map"} => result => wire => operand => g {"op:Map"}'
_Ports = tuple[tuple[int, ...], ...]


@dataclass(frozen=True)
class Map:
    """The label of an operation that applies `kernel`, an `OpenHypergraph`, to each element."""

    kernel: Any

    def _evaluate(self, operations: Operations, *arrays: Any) -> Any:
        results = self.kernel.evaluate(arrays, operations)
        return results[0] if len(results) == 1 else results

    def __str__(self) -> str:
        if not isinstance(self.kernel, OpenHypergraph):
            return repr(self)
        return f"Map({' ; '.join(str(edge.label) for edge in self.kernel.edges.values())})"


class MapFusion(Rule):
    """`Map(f)` feeding `Map(g)` through an interior node becomes `Map(f ; g)`, at any arity."""

    def __init__(self) -> None:
        super().__init__("fuse-maps", "Fuse elementwise operations")

    def apply(self, graph: OpenHypergraph) -> bool:
        host = program_of(graph)
        diagram = host.diagram()
        processor = Processor(IsoMatchPolicy(induced=False), snapshot=False)
        table = processor.match(graph, _PAIRS, deduplicate=False)
        columns = ([host.graph.pmap[v]["edge"] for v in table[name].to_pylist()] for name in "fg")
        pairs = sorted(set(zip(*columns, strict=True)))
        sites = compatible(graph, filter(None, (_site(diagram, *pair) for pair in pairs)))
        if sites:
            replace(host, sites, [_fused(diagram, *site) for site in sites])
        return bool(sites)


def _site(host: Diagram, first: int, second: int) -> Site | None:
    f, g = host.edges[first], host.edges[second]
    if not (isinstance(f.label, Map) and isinstance(g.label, Map)):
        return None
    inner = {n for n in f.targets if host.readers[n] == [second] and n not in host.boundary}
    if not inner:
        return None
    ports = (f.sources, f.targets, g.sources, g.targets)
    number = {node: i for i, node in enumerate(dict.fromkeys(sum(ports, ())))}
    results = tuple(node for node in f.targets + g.targets if node not in inner)
    lhs = _left_side(tuple(tuple(number[n] for n in nodes) for nodes in (*ports, results)))
    edges = dict(zip(lhs.graph.edges, (first, second), strict=True))
    return lhs, Match(dict(enumerate(number)), edges)


@lru_cache(maxsize=256)
def _left_side(ports: _Ports) -> LeftSide:
    """Two maps that are wired like this. A program has few such shapes."""
    f_in, f_out, g_in, g_out, results = ports
    types = dict.fromkeys(sorted(set(sum(ports, ()))), ANY)
    edges = dict(enumerate([Edge(ANY, f_in, f_out), Edge(ANY, g_in, g_out)], len(types)))
    sources = tuple(node for node in types if node not in f_out + g_out)
    return LeftSide(Diagram(types, edges, sources, results))


def _fused(host: Diagram, lhs: LeftSide, match: Match) -> Diagram:
    """Compose the kernels as the two maps are wired."""
    body, shape = Diagram(), lhs.graph
    scalar: dict[int, int] = {}
    for edge, (_, ins, outs) in shape.edges.items():
        where = f"the kernel of edge {match.edges[edge]}"
        part = diagram_of(host.edges[match.edges[edge]].label.kernel, where)
        if (len(part.sources), len(part.targets)) != (len(ins), len(outs)):
            raise RewriteError(f"{where} needs {len(ins)} sources and {len(outs)} targets")
        for node, source in zip(ins, part.sources, strict=True):
            wanted = part.types[source]
            if node not in scalar:
                body, added = body.plus(Diagram({node: wanted}), {})
                scalar |= added
            if not same(wanted, found := body.types[scalar[node]]):
                raise RewriteError(f"type clash: {where} takes {wanted!r}, but gets {found!r}")
        body, nodes = body.plus(
            part, {s: scalar[n] for s, n in zip(part.sources, ins, strict=True)}
        )
        scalar.update(zip(outs, (nodes[target] for target in part.targets), strict=True))
    sources, targets = renamed(shape.sources, scalar), renamed(shape.targets, scalar)
    kernel = from_diagram(Diagram(body.types, body.edges, sources, targets, (), body.next_id))
    types = ([host.types[match.nodes[n]] for n in side] for side in (shape.sources, shape.targets))
    return operation(Map(kernel), *types)
