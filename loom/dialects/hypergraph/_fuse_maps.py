"""Elementwise operations, and their fusion."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from loom.dialects.hypergraph._evaluate import Operations
from loom.dialects.hypergraph._labels import ANY, same
from loom.dialects.hypergraph._match import LeftSide, Match
from loom.dialects.hypergraph._open_hypergraph import OpenHypergraph, structure_of
from loom.dialects.hypergraph._rewrite import Site, compatible, replace
from loom.dialects.hypergraph._rule import program_of
from loom.dialects.hypergraph._structure import Edge, Structure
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
        encoding = host.encoding()
        processor = Processor(IsoMatchPolicy(induced=False), snapshot=False)
        table = processor.match(encoding.graph, _PAIRS, deduplicate=False)
        columns = (map(encoding.element.__getitem__, table[name].to_pylist()) for name in "fg")
        pairs = sorted(set(zip(*columns, strict=True)))
        sites = compatible(host, filter(None, (_site(host, *pair) for pair in pairs)))
        replace(host, sites, [_fused(host, *site) for site in sites])
        return bool(sites)


def _site(host: Structure, first: int, second: int) -> Site | None:
    f, g = host.edges[first], host.edges[second]
    if not (isinstance(f.label, Map) and isinstance(g.label, Map)):
        return None
    inner = {
        node
        for node in f.targets
        if host.readers[node].keys() == {second} and node not in host.boundary
    }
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
    graph = Structure()
    nodes = [graph.add_node(ANY) for _ in set(sum(ports, ()))]
    graph.add_edge(Edge(ANY, f_in, f_out))
    graph.add_edge(Edge(ANY, g_in, g_out))
    graph.set_boundary([node for node in nodes if not graph.producers[node]], results)
    return LeftSide(graph)


def _fused(host: Structure, lhs: LeftSide, match: Match) -> Structure:
    """Compose the kernels as the two maps are wired."""
    kernel, shape = OpenHypergraph(), lhs.graph
    body = kernel._structure
    scalar: dict[int, int] = {}
    for edge, (_, ins, outs) in shape.edges.items():
        where = f"the kernel of edge {match.edges[edge]}"
        structure_of(given := host.edges[match.edges[edge]].label.kernel, where)
        part = given._merged()
        if (len(part.sources), len(part.targets)) != (len(ins), len(outs)):
            raise RewriteError(f"{where} needs {len(ins)} sources and {len(outs)} targets")
        for node, source in zip(ins, part.sources, strict=True):
            wanted = part.types[source]
            if node not in scalar:
                scalar[node] = body.add_node(wanted)
            if not same(wanted, found := body.types[scalar[node]]):
                raise RewriteError(f"type clash: {where} takes {wanted!r}, but gets {found!r}")
        nodes = body.append(part, {s: scalar[n] for s, n in zip(part.sources, ins, strict=True)})
        scalar.update(zip(outs, (nodes[target] for target in part.targets), strict=True))
    boundary = (shape.sources, shape.targets)
    body.set_boundary(*([scalar[node] for node in side] for side in boundary))
    types = ([host.types[match.nodes[node]] for node in side] for side in boundary)
    return OpenHypergraph.singleton(Map(kernel), *types)._structure
