"""A table may be a list with a dict for each row."""

import pytest

from loom import Graph, edit
from loom.errors import LoomError


@pytest.fixture(params=["from_arrow", "edit"])
def build(request):
    def by_editing(vertices, edges):
        with edit(graph := Graph()) as change:
            change.add_vertices(vertices)
            change.add_edges(edges)
        return graph

    return Graph.from_arrow if request.param == "from_arrow" else by_editing


def test_values_stay_as_they_are_and_are_copied(build):
    values = [1, 1.0, "1", True, None, (1, 2), [{"a": []}], len]
    vertices = [{"id": 9 - place, "k": value} for place, value in enumerate(values)]
    graph = build(vertices, [])
    assert repr([graph.pmap[row["id"]]["k"] for row in vertices]) == repr(values)
    values[6][0]["a"].append(1)
    assert graph.pmap[3]["k"] == [{"a": []}]


def test_edges_have_ports_and_further_uses(build):
    edges = [
        {"src": 0, "dst": 2},
        {"src": 1, "dst": 2, "_in_port": 0},
        {"src": 0, "dst": 2, "k": 1},
    ]
    graph = build([{"id": 0}, {"id": 1}, {"id": 2}], edges)
    assert graph.in_vx(2) == [1, 0]
    assert (dict(graph.pmap[0, 2]), dict(graph.pmap[1, 2])) == ({"_also": [{"k": 1}]}, {})


def test_an_edit_numbers_rows_that_have_no_id(host):
    with edit(graph := host()) as change:
        ids = change.add_vertices([{"k": 1}, {}, {"k": "1"}])
    assert [dict(graph.pmap[vertex]) for vertex in ids] == [{"k": 1}, {}, {"k": "1"}]


@pytest.mark.parametrize(
    ("vertices", "edges", "message"),
    [
        ([{"id": 0}, {}], [], "vertices row 1: id is null"),
        ([{"id": 0}, {"id": 0}], [], "vertices row 1: id 0 is repeated"),
        ([{"id": 0}, {"id": "a"}], [], "IDs must be integers"),
        ([{"id": 2**70}], [], "IDs must be integers"),
        ([{"id": 0}], [{"src": 0}], "edges row 0: dst is null"),
        ([{"id": 0}], [{"src": 0, "dst": 1}], "edges row 0: dst 1 is not a vertex"),
    ],
)
def test_a_bad_row_is_refused(build, vertices, edges, message):
    with pytest.raises(LoomError, match=message):
        build(vertices, edges)
