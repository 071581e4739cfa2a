"""Building and reading host graphs, through the interface that all hosts share."""

from copy import deepcopy

import pyarrow as pa

from loom import Graph, codec
from tests.support.model import plain
from tests.support.strategies import random_model


def build(host, vertices, edges=(), **props):
    """A graph from a count of vertices or a list of types or dicts, and `(s, t[, dict])` edges."""
    graph = host()
    for item in [{}] * vertices if isinstance(vertices, int) else vertices:
        vertex = graph.add_vx()
        if item:
            graph.pmap[vertex] = {"_type": item} if isinstance(item, str) else dict(item)
    for source, target, *rest in edges:
        graph.add_edge(source, target)
        if rest:
            graph.pmap[source, target] = dict(rest[0])
    for key, value in props.items():
        graph.pmap[key] = value
    return graph


def chain(host, length):
    return build(host, length, [(vertex, vertex + 1) for vertex in range(length - 1)])


def realize(host, model):
    """A graph equal to a model from which no vertex has been removed."""
    edges = [(*edge, props) for edge, props in model.edges.items()]
    return build(host, *deepcopy((list(model.vertices.values()), edges)), **deepcopy(model.props))


def from_columns(model):
    """A `Graph` equal to a model whose edges are in port order, with its properties in Arrow."""
    sources, targets = (pa.array([e[end] for e in model.edges], pa.int64()) for end in (0, 1))
    graph = Graph.from_arrow(
        table_of(model.vertices.values(), id=list(model.vertices)),
        table_of(model.edges.values(), src=sources, dst=targets),
    )
    graph.pmap.update(deepcopy(model.props))
    return graph


def table_of(dicts, **columns):
    """A row for each dict. A key whose values are not all strings gets a column of JSON."""
    for key in dict.fromkeys(key for props in dicts for key in props):
        if all(type(props.get(key, "")) is str for props in dicts):
            columns[key] = pa.array([props.get(key) for props in dicts], pa.string())
        else:
            texts = [codec.dumps(props[key]) if key in props else None for props in dicts]
            columns[key] = pa.array(texts, pa.json_())
    return pa.table(columns)


def holds_loops(host):
    return host.__name__ != "HGraph"


def moved_to(host, graph):
    """A `Graph`, as a graph of the host's kind."""
    if host is Graph:
        return graph
    return host(graph) if holds_loops(host) else graph.to_hgraph()


def random_graph(host, random, make=random_model, **options):
    """A model and its graph. Half have loops if the host can; half are made from columns."""
    loops, in_columns = holds_loops(host) and random.random() < 0.5, random.random() < 0.5
    # An HGraph takes time in its highest ID to remove a vertex.
    gaps = [0, 1, 2000, 2**33 * holds_loops(host)] if in_columns and random.random() < 0.5 else ()
    model = make(random, loops=loops, gaps=gaps, **options)
    if in_columns:
        model.loops = (graph := from_columns(model)).loops
        return model, moved_to(host, graph)
    if loops:
        return model, moved_to(host, realize(lambda: Graph(loops=True), model))
    return model, realize(host, model)


def state(graph):
    """A copy of everything observable about a graph."""
    vertices, edges = list(graph.vertices), sorted(graph.edges)
    assert (graph.num_vx, graph.num_edges) == (len(vertices), len(edges))
    return {
        "vertices": vertices,
        "edges": edges,
        "ins": {vertex: graph.in_vx(vertex) for vertex in vertices},
        "outs": {vertex: graph.out_vx(vertex) for vertex in vertices},
        "vertex properties": {vertex: plain(graph.pmap[vertex]) for vertex in vertices},
        "edge properties": {edge: plain(graph.pmap[edge]) for edge in edges},
        "graph properties": plain(dict(graph.pmap.items())),
    }


def found(processor, graph, select, **options):
    """The matches as tuples, with nodes in order of first appearance."""
    result = processor.run(graph, select=select, **options)
    names = result["pattern"].names
    return [tuple(match[name] for name in names) for match in result["matches"]]
