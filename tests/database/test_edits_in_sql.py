"""A stored graph applies edits in SQL. It must end as a graph in memory does, to the last value."""

from datetime import date
from random import Random

import pytest
from hypothesis import settings

from loom import Database, Graph, Program, edit
from loom.engine import Processor
from loom.sql.stored.rows import GraphRows
from tests.support.graphs import build

VALUES = [
    *(0, 1, 1.0, 1e300, 2**70, True, None, "1", "é\x1f", b"raw", date(2024, 2, 29)),
    *((1, 2.0), [1, 2], [{"x": 1}], {}, {"x": 1}, {"x": (1,), 3: 4}, {"$tuple": [1]}),
]
KEYS = ["k", "w", "$k", "a/b~", "0", ""]

EDIT_RULES = [
    ("a {A} => b", "b {B, rewire: a, k: $v}"),
    ("a => b {B}", "n {rewire: a | b, k: a.k, w.x: $v}"),
    ("a => b {A} => c", "a {rewire_out: b} ={w: $v, k.x.y: b.k}> c {rewire_in: b}"),
    ("a {A} => b", "a {_type: $v} ={w: $v, w.x: 1}> b {k.x: $v}"),
    ("a => b => c", "a => b; a ={k: b.k}> c; b => c"),
    ("a => b {C}", "b ={w: $v}> a"),
]
TERM_RULES = [
    ("A(x, ...)", "x"),
    ("B(x, y, ...)", "C(y, A(x), y)"),
    ("A(B(x, ...), ...)", "C(x, x)"),
    ("C(x, *rest)", "A(*rest, x)"),
]


def random_props(random):
    return {key: random.choice(VALUES) for key in random.sample(KEYS, random.randrange(4))}


def random_use(random):
    use = random_props(random)
    for key, values in (("index", [0, 1, 2, 2.0]), ("output", [0, 0, 1, "1"]), ("_type", ["use"])):
        if random.random() < 0.4:
            use[key] = random.choice(values)
    return use


def random_graph(random):
    graph = Graph()
    for vertex in graph.add_vx(12):
        graph.pmap[vertex] = {"_type": random.choice("ABC"), **random_props(random)}
    pairs = [(source, target) for target in range(12) for source in range(target)]
    for edge in random.sample(pairs, 22):
        graph.add_edge(*edge)
        graph.pmap[edge] = random_use(random)
        if random.random() < 0.3:
            further = [random_use(random), random.choice([random_use(random), b"no use"])]
            graph.pmap[edge]["_also"] = random.choice([list, tuple])(further)
    graph.pmap["_parallel"] = random.random() < 0.6
    graph.pmap["_source_keys"] = random.choice([[], ["output"], ["output", "w", "$k"]])
    graph.pmap["_operand_type"] = random.choice([None, None, "", "use"])
    return graph


def contents(graph):
    """As text, which tells 1 from 1.0 and shows the order of keys."""
    ports = [(vertex, graph.in_vx(vertex), graph.out_vx(vertex)) for vertex in graph.vertices]
    return [*ports, *(f"{own} {dict(graph.pmap[own])}" for own in (*graph.vertices, *graph.edges))]


def derived_columns(graph):
    """Those that repeat what other rows say."""
    rows = graph._rows
    vertices = "id, type, fan_in, fan_out FROM _loom.vertex"
    edges = "src, dst, src_type, dst_type, fan_in, peer, peer_type FROM _loom.edge"
    return [
        rows.session.execute(f"SELECT {columns} WHERE graph = {rows.number} ORDER BY ALL")
        for columns in (vertices, edges)
    ]


@pytest.fixture(scope="module")
def database():
    with Database() as db:
        yield db


@pytest.mark.parametrize(("select", "rewrite"), EDIT_RULES + TERM_RULES)
def test_a_stored_graph_ends_as_one_in_memory(database, select, rewrite):
    for case in range(max(1, settings.default.max_examples // 20)):
        name = f"{select} -> {rewrite} {case}"
        random = Random(name)
        graph = random_graph(random)
        stored = database.add(name, graph)
        options = {"select": select, "rewrite": rewrite, "overlap": "skip"}
        if "=>" in select:
            options["safe"] = case % 2 == 1
        if "$v" in rewrite:
            options["params"] = {"v": random.choice(VALUES)}

        expected, result = (Processor(snapshot=False).run(g, **options) for g in (graph, stored))

        assert result["matches"] == expected["matches"], name
        assert list(result.skipped) == list(expected.skipped), name
        assert result["modified"] == expected["modified"], name
        assert contents(stored.load()) == contents(graph), name
        assert derived_columns(stored) == derived_columns(database.add(f"{name} again", graph))


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        ([b"x", 1], [b"x", 1.0], False),
        ([b"x", 10**22, "2024-02-29"], (b"x", 1e22, date(2024, 2, 29)), False),
        ([float("inf"), 1], [float("inf"), 1.0], False),
        ({1: 2}, {1: 2.0}, False),
        ([b"x", 1], [b"y", 1], True),
        ([float("inf")], [-float("inf")], True),
        ({1: 2}, {1: 3}, True),
    ],
)
def test_an_equal_value_changes_nothing(host, old, new, changes):
    graph = build(host, [{"k": old}])
    result = Processor().run(graph, "a", rewrite="a {k: $new}", params={"new": new})
    assert result["modified"] == changes
    assert repr(graph.pmap[0]["k"]) == repr(new if changes else old)


def test_any_text_is_a_key(database):
    keys = [*KEYS, "it's", '"', "-", "a\0b", "$.a[0]"]
    graph = Graph.from_arrow({"id": [0]}, {"src": [], "dst": []})
    stored = database.add("keys", graph)
    with edit(stored) as change:
        change.set({"id": [0], **{key: [2.0] for key in keys}})
    assert repr(dict(stored.pmap[0])) == repr(dict.fromkeys(keys, 2.0))


@pytest.mark.parametrize(
    "rule", ["a {A} => b {B} -> n {C, rewire_in: a, rewire_out: b}", "B(A(x)) -> C(x)"]
)
def test_edges_that_leave_a_match_stay_in_the_database(rule, monkeypatch):
    readers = list(range(3, 40))
    graph = Graph.from_arrow(
        {"id": [0, 1, 2, *readers], "_type": ["X", "A", "B", *"R" * len(readers)]},
        {"src": [0, 1, *[2] * len(readers)], "dst": [1, 2, *readers]},
    )
    read, original = [], GraphRows._read

    def counting(*arguments):
        read.append(len(rows := original(*arguments)))
        return rows

    with Database() as db:
        stored = db.add("g", graph)
        monkeypatch.setattr(GraphRows, "_read", counting)
        with pytest.warns(RuntimeWarning, match="no fixed point"):
            Program(f"rule r: {rule}.").rewrite(stored, max_iterations=1)
        assert max(read, default=0) < len(readers)
        (fused,) = stored.in_vx(readers[0])
        assert (stored.pmap[fused]["_type"], stored.out_vx(fused)) == ("C", readers)
