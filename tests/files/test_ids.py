"""IDs in CSV that would be equal as values are still different names."""

import pytest

from loom import read_graph


@pytest.mark.parametrize("has_vertices", [True, False])
@pytest.mark.parametrize(
    "ids",
    [["true", "True", "TRUE"], ["false", "False", "0"], ["null", "Null", "a"], ["0", "-0", "a"]],
)
def test_ids_that_are_spelt_differently_stay_apart(tmp_path, ids, has_vertices):
    if has_vertices:
        (tmp_path / "vertices.csv").write_text("\n".join(["id", *ids]))
    (tmp_path / "edges.csv").write_text("src,dst\n{0},{1}\n{1},{2}\n".format(*ids))
    graph = read_graph(tmp_path)
    assert [str(graph.pmap[vertex]["_id"]) for vertex in graph.vertices] == ids
    assert graph.edges == [(0, 1), (1, 2)]
