"""A dialect's `Placement`: new vertices go before their roots, and values must dominate."""

import pytest

from loom import Graph, Program
from loom.engine import Dialect, Placement
from tests.support.graphs import build


class Blocky(Dialect):
    graph_type = "blocky"
    effect_key = "effect"
    placement = Placement(
        phi_types=("phi",), unplaced_types=("const",), location_keys=("line",), type_key="type"
    )


def function(host, blocks, flow=""):
    """Each block is a list of lines such as `y neg x`. The arguments are `a` and `b`."""
    vertices = [{"_type": "function", "name": "f"}]
    vertices += [{"_type": "argument", "name": name, "type": f"type of {name}"} for name in "ab"]
    edges = [("f", "a", "holds"), ("f", "b", "holds")]
    for block, lines in blocks.items():
        vertices.append({"_type": "block", "name": block})
        edges.append(("f", block, "holds"))
        for name, kind, *operands in map(str.split, lines):
            vertices.append({"_type": kind, "name": name, "line": name, "type": "int"})
            vertices[-1].update({"effect": True} if kind in ("call", "ret") else {})
            edges += [(block, name, "holds"), *((own, name, "use") for own in operands)]
    edges += [(*pair, "flow") for pair in flow.split()]
    ids = {props["name"]: vertex for vertex, props in enumerate(vertices)}
    graph = build(host, vertices, [(ids[source], ids[target]) for source, target, _ in edges])
    for source, target, kind in edges:
        graph.pmap[ids[source], ids[target]]["_type"] = kind
    graph.pmap["_type"], graph.pmap["_operand_type"] = "blocky", "use"
    return graph


def listing(graph):
    def held(owner):
        return [v for v in graph.out_vx(owner) if graph.pmap[owner, v]["_type"] == "holds"]

    blocks = [v for v in held(0) if graph.pmap[v]["_type"] == "block"]
    lines = [[graph.pmap[v] for v in held(block)] for block in blocks]
    return [" ".join(f"{own['_type']}@{own['line']}" for own in block) for block in lines]


def test_new_vertices_go_before_the_root_with_its_line_and_a_type(host):
    graph = function(host, {"A": ["x neg a", "y odd b x", "z odd a y", "r ret z"]})
    Program("rule r: odd(u, v) -> add(sub(const() {value: 0}, u), v).").rewrite(graph)
    assert listing(graph) == ["neg@x sub@y add@y sub@z add@z ret@r"]
    types = [(graph.pmap[v]["_type"], graph.pmap[v]["type"]) for v in graph.vertices if v > 7]
    assert types[:3] == [("const", "type of b"), ("sub", "type of b"), ("add", "int")]


def test_common_merges_only_under_a_dominator(host):
    blocks = {
        "A": ["x neg a"],
        "B": ["y neg a", "p abs b", "c call y p"],
        "C": ["q abs b", "d call q"],
        "D": ["s abs b", "t abs b", "r ret s", "u ret t"],
    }
    graph = function(host, blocks, "AB AC BD CD")
    result = Program('use "loom/common.loom".').rewrite(graph)
    assert listing(graph) == ["neg@x", "abs@p call@c", "abs@q call@d", "abs@s ret@r ret@u"]
    assert result.rules["common"].reason == "it would use a value that does not dominate it"


@pytest.mark.parametrize(
    ("rule", "after"),
    [
        ("phi(u, inc(v) as w) -> w", "phi@i phi@k inc@j ret@r"),
        ("phi(u, inc(v)) -> start(u)", "start@i start@k ret@r"),
        ("phi(u, inc(v)) if u.name == 'a' -> start(u)", "phi@k start@i inc@j ret@r"),
    ],
)
def test_what_comes_through_a_phi_may_not_dominate_it(host, rule, after):
    blocks = {"A": [], "B": ["i phi a j", "k phi b j", "j inc i", "r ret i k"], "C": []}
    graph = function(host, blocks, "AB BC CB")
    Program(f"rule r: {rule}.").rewrite(graph)
    assert listing(graph)[1] == after


def test_a_loop_through_a_phi_is_no_cycle():
    graph = function(lambda: Graph(loops=True), {"A": [], "B": ["i phi a j", "j same i"]}, "AB BB")
    Program("rule r: same(x) -> x.").rewrite(graph)
    assert listing(graph)[1] == "phi@i"


def test_several_roots_get_their_new_vertices_before_the_first(host):
    graph = function(host, {"A": ["x cos a", "c call x", "y sin a", "r ret y"]})
    Program("rule r: sin(v), cos(v) -> (both(v) as p)[0], p[1].").rewrite(graph)
    assert listing(graph) == ["both@x call@c ret@r"]


def test_a_matched_effect_stays(host):
    graph = function(host, {"A": ["x call a", "y zero x", "r ret y"]})
    Program("rule r: zero(call(u)) -> u.").rewrite(graph)
    assert listing(graph) == ["call@x ret@r"]
