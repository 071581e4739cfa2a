"""Random edits, made alike to a model and to a host graph."""

from copy import deepcopy

from tests.support.strategies import LITERALS, TYPES, edge_props, vertex_props


def random_edit(random, model, graph):
    """Make one edit, and say which."""
    edits = [_add_vertex]
    if len(model.vertices) > 1:
        edits += [_add_edge, _add_edge, _remove_vertex, _replace_props, _reorder_ports]
        edits += [_set_key, _set_key, _delete_key]
    if model.edges:
        edits += [_remove_edge, _remove_and_restore_edge, _add_use]
    edit = random.choice(edits)
    return f"{edit.__name__} {edit(random, model, graph)}"


def _add_vertex(random, model, graph):
    props = vertex_props(random)
    vertex = graph.add_vx()
    assert vertex == model.add_vertex(props)
    graph.pmap[vertex] = deepcopy(props)
    return vertex


def _add_edge(random, model, graph):
    edge = tuple(random.sample(list(model.vertices), 2))
    if model.loops and random.random() < 0.25:
        edge = edge[0], edge[0]
    graph.add_edge(*edge)
    if edge not in model.edges:
        model.add_edge(*edge, edge_props(random))
        graph.pmap[edge].update(deepcopy(model.edges[edge]))
    return edge


def _remove_vertex(random, model, graph):
    vertex = random.choice(list(model.vertices))
    model.remove_vertex(vertex)
    graph.rm_vx(vertex)
    return vertex


def _remove_edge(random, model, graph):
    edge = random.choice(list(model.edges))
    model.remove_edge(*edge)
    graph.rm_edge(edge)
    return edge


def _remove_and_restore_edge(random, model, graph):
    edge = _remove_edge(random, model, graph)
    model.add_edge(*edge, {})
    graph.add_edge(*edge)
    return edge


def _add_use(random, model, graph):
    edge = random.choice(list(model.edges))
    props = model.edges[edge]
    graph.pmap[edge]["_also"] = [*props.get("_also", []), {"w": 1}]
    props.setdefault("_also", []).append({"w": 1})
    return edge


def _reorder_ports(random, model, graph):
    vertex = random.choice(list(model.vertices))
    lists, reorder = random.choice([(model.ins, graph.in_vx), (model.outs, graph.out_vx)])
    random.shuffle(lists[vertex])
    reorder(vertex, order=list(lists[vertex]))
    return vertex, reorder.__name__, lists[vertex]


def _replace_props(random, model, graph):
    element, table, _ = _element(random, model)
    table[element] = vertex_props(random) if table is model.vertices else edge_props(random)
    graph.pmap[element] = deepcopy(table[element])
    return element, table[element]


def _set_key(random, model, graph):
    element, table, key = _element(random, model)
    value = random.choice(TYPES if key == "_type" else LITERALS)
    table[element][key] = graph.pmap[element][key] = value
    return element, key, value


def _delete_key(random, model, graph):
    element, table, key = _element(random, model)
    table[element].pop(key, None)
    graph.pmap[element].pop(key, None)
    return element, key


def _element(random, model):
    if model.edges and random.random() < 0.5:
        return random.choice(list(model.edges)), model.edges, random.choice(["_type", "w"])
    return random.choice(list(model.vertices)), model.vertices, random.choice(["_type", "k"])
