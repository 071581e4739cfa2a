"""The specification's examples of matching and rewriting."""

import pytest

from tests.support.graphs import build, chain, found, state

BRANCHING = [(0, 1), (1, 2), (3, 1), (1, 4)]
REPLACE_B = {"select": "a => b => c", "rewrite": "a => x {rewire:b} => c"}


def top_path(graph, a, c):
    return (a, c) == (0, 2)


def test_a_chain_binds_names_to_vertices(host, processor):
    result = processor.run(chain(host, 3), select="a => b => c")
    assert result["matches"] == [{"a": 0, "b": 1, "c": 2}]
    assert result["modified"] is False
    assert set(result) == {"matches", "pattern", "modified"}


def test_matches_may_overlap_when_nothing_is_rewritten(host, processor):
    assert found(processor, chain(host, 3), "a") == [(0,), (1,), (2,)]
    assert found(processor, chain(host, 3), "a => b") == [(0, 1), (1, 2)]


def test_a_repeated_name_is_one_node(host, processor):
    graph = build(host, 5, [(0, 1), (0, 2), (3, 4)])
    assert found(processor, graph, "input => left; input => right") == [(0, 1, 2)]


def test_a_group_fans_out_and_in(host, processor):
    graph = build(host, 5, [(0, 1), (0, 2), (0, 3), (1, 4), (2, 4), (3, 4)])
    assert found(processor, graph, "q => (a | b | c) => d") == [(0, 1, 2, 3, 4)]


def test_attributes_of_nodes_and_edges_select(host, processor):
    tensors = [{"_type": "input", "shape": 16}, {"_type": "input", "shape": 8}]
    edges = [(0, 2, {"index": 0, "channel": "data"}), (1, 2, {"index": 0, "channel": "bias"})]
    graph = build(host, [*tensors, "dense"], edges)
    assert found(processor, graph, "tensor {input, shape: 16}") == [(0,)]
    select = 'tensor ={index: 0, channel: "data"}> operation {dense}'
    assert found(processor, graph, select) == [(0, 2)]


def test_where_filters_after_the_structure(host, processor):
    graph = build(host, 4, [(0, 1), (1, 2), (1, 3)])
    assert found(processor, graph, "a => b", where=lambda g, a, b: g.num_out_vx(a) == 1) == [(0, 1)]


def test_matching_is_induced(host, processor):
    assert found(processor, build(host, 3, [(0, 1), (1, 2), (0, 2)]), "a => b => c") == []
    assert found(processor, build(host, 2, [(0, 1), (1, 0)]), "a => b") == []


def test_a_node_missing_on_the_right_is_deleted(host, processor):
    graph = chain(host, 3)
    result = processor.run(graph, select="a => b => c", rewrite="a => c")
    assert (graph.vertices, graph.edges) == ([0, 2], [(0, 2)])
    assert result["modified"] is True


def test_edges_between_preserved_nodes_are_added_and_removed(host, processor):
    graph = chain(host, 3)
    processor.run(graph, select="a => b => c", rewrite="a => b; c => a")
    assert (graph.vertices, sorted(graph.edges)) == ([0, 1, 2], [(0, 1), (2, 0)])


def test_a_deleted_vertex_takes_its_other_edges_along(host, processor):
    graph = build(host, 5, BRANCHING)
    processor.run(graph, select="a => b => c", where=top_path, rewrite="a => c")
    assert (graph.vertices, graph.edges) == ([0, 2, 3, 4], [(0, 2)])


def test_new_structure_is_not_matched_in_the_same_pass(host, processor):
    graph = chain(host, 2)
    processor.run(graph, select="a => b", rewrite="a => x => b")
    assert sorted(graph.edges) == [(0, 2), (2, 1)]


def test_overlapping_matches_cannot_be_rewritten(host, processor):
    graph = build(host, 5, BRANCHING)
    before = state(graph)
    with pytest.raises(RuntimeError) as caught:
        processor.run(graph, **REPLACE_B)
    assert all(remedy in str(caught.value) for remedy in ["where", "max_n", "overlap"])
    assert state(graph) == before


@pytest.mark.parametrize(
    ("directive", "inherited"),
    [("rewire", [(3, 5), (5, 4)]), ("rewire_in", [(3, 5)]), ("rewire_out", [(5, 4)])],
)
def test_a_receiver_inherits_the_edges_that_cross_the_match(host, processor, directive, inherited):
    graph = build(host, 5, BRANCHING)
    rewrite = f"a => x {{{directive}:b}} => c"
    processor.run(graph, select="a => b => c", where=top_path, rewrite=rewrite)
    assert graph.vertices == [0, 2, 3, 4, 5]
    assert set(graph.edges) == {(0, 5), (5, 2), *inherited}
    assert graph.pmap[5] == {}


def test_an_implied_edge_must_be_written_out(host, processor):
    graph = chain(host, 2)
    with pytest.raises(RuntimeError, match="a => x"):
        processor.run(graph, select="a => b", rewrite="a; x {rewire_in:b}")
    processor.run(graph, select="a => b", rewrite="a => x {rewire_in:b}")
    assert graph.edges == [(0, 2)]


def test_finalize_sees_the_additions_but_not_yet_the_removals(host, processor):
    graph, seen = chain(host, 3), []

    def finalize(graph, a, c, x):
        seen.append((graph.vertices, sorted(graph.edges)))
        graph.pmap[x]["lowered_from"] = "b"
        return True

    assert processor.run(graph, **REPLACE_B, finalize=finalize)["modified"] is True
    assert seen == [([0, 1, 2, 3], [(0, 1), (0, 3), (1, 2), (3, 2)])]
    assert (graph.vertices, graph.pmap[3]) == ([0, 2, 3], {"lowered_from": "b"})


@pytest.mark.parametrize("answer", [True, False])
def test_finalize_says_whether_it_modified_the_graph(host, processor, answer):
    result = processor.run(chain(host, 1), select="a", rewrite="a", finalize=lambda g: answer)
    assert result["modified"] is answer


def test_finalize_may_change_the_structure(host, processor):
    graph = chain(host, 4)

    def finalize(graph, x):
        graph.add_edge(x, graph.add_vx())
        graph.rm_vx(3)
        return True

    processor.run(graph, **REPLACE_B, max_n=1, finalize=finalize)
    assert graph.vertices == [0, 2, 4, 5]
    assert found(processor, graph, "a => b") == [(0, 4), (4, 2), (4, 5)]
