"""Random sequences of calls, valid or not, do to a `Graph` what they do to a real `HGraph`."""

from hypothesis import given, note, settings

from loom import Graph, LoomError
from tests.support.graphs import state
from tests.support.strategies import randoms

MISSING = 999


def random_call(random, graph):
    """An expression on `g`. A call fails only where HGraph fails without a partial change."""
    vertices, edges = graph.vertices, sorted(graph.edges)
    if len(vertices) < 3:
        return "g.add_vx(3)"
    u, v = (random.choice([*vertices, *vertices, MISSING]) for _ in range(2))
    some, others = random.sample(vertices, 2), random.sample(vertices, 2)
    edge = random.choice([*edges, tuple(some), (MISSING, some[0])])
    some_edges = random.sample(edges, min(2, len(edges)))
    side = random.choice(["in_vx", "out_vx"])
    neighbours = getattr(graph, side)(some[0])
    random.shuffle(neighbours)
    order, anchor = neighbours[1:3], random.choice([None, *neighbours[:1]])
    flag = random.random() < 0.5
    calls = {
        f"g.add_vx({random.randrange(4)})": 2,
        f"g.add_edge({u}, {v})": 5,
        f"g.add_edge({some}, {others})": 5,
        f"g.rm_vx({u}, verify={flag})": 1,
        f"g.rm_vx({some})": 0.3,
        "g.rm_vx([])": 0.2,
        f"g.rm_edge({edge}, verify={flag})": 1,
        f"g.rm_edge({some_edges})": 0.5,
        f"g.{side}({some[0]}, order={order}, anchor={anchor}, after={flag})": 4,
        f"g.{side}({u}, order=[{MISSING}])": 0.3,
        f"g.{side}({u}, anchor={v})": 0.3,
        f"g.{side}({u}, get_ports={flag})": 1,
        f"g.num_{side}({u})": 1,
        f"g.check_vx({[u, v]}, verify={flag})": 1,
        f"g.check_edge({edge}, verify={flag})": 1,
        f"g.src_edge({edge}, get_ports={flag})": 1,
        f"g.target_edge({edge}, get_ports={flag})": 1,
        f"g.src_edge({u})": 0.2,
        "g.source, g.sink": 1,
        f"g.pmap[{u}].update(k={v})": 1,
        f"g.pmap[{edge}].setdefault('items', []).append({v})": 2,
        f"g.pmap.__setitem__({some[0]}, {random.choice([{'k': [v]}, 5])})": 1,
        f"g.pmap.__setitem__('name', {v})": 0.5,
        f"setattr(g, 'pmap', {{'other': {v}}})": 0.3,
        f"setattr(g, 'read_only', {random.random() < 0.2})": 1.5,
        "g.erase()": 0.1,
    }
    return random.choices(list(calls), list(calls.values()))[0]


def outcome(call, graph):
    try:
        return eval(call, {"g": graph})
    except (RuntimeError, ValueError, TypeError) as error:
        return error


def without_ports(graph):
    return state(graph) | {"ins": None, "outs": None, "read only": graph.read_only}


@settings(max_examples=2 * settings.default.max_examples)
@given(random=randoms)
def test_the_same_calls_give_the_same_results_and_graphs(heterograph, random):
    ours, theirs = Graph(), heterograph.HGraph()
    for _ in range(50):
        call = random_call(random, theirs)
        note(call)
        result, expected = outcome(call, ours), outcome(call, theirs)
        if isinstance(expected, Exception):
            assert isinstance(result, type(expected))
            assert isinstance(result, LoomError)
        else:
            assert result == expected
        assert state(ours) == state(theirs)

    some = random.sample(ours.vertices, ours.num_vx // 2)
    for options in {}, {"vs": some}, {"vs": some, "induced": False}:
        copy, mapping = ours.copy(ret_map=True, **options)
        their_copy, their_mapping = theirs.copy(ret_map=True, **options)
        assert (without_ports(copy), mapping) == (without_ports(their_copy), their_mapping)


def test_graph_has_the_public_names_of_hgraph(heterograph):
    graph_tool_only = {"igraph", "to_ivx", "to_vx"}
    names = {name for name in dir(heterograph.HGraph()) if not name.startswith("_")}
    assert names - graph_tool_only <= set(dir(Graph()))
