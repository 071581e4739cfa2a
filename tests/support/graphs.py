"""Building and reading host graphs, through the interface that all hosts share."""

from copy import deepcopy

from tests.support.model import plain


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
