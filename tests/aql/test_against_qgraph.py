"""Agreement with the parser of heterograph's `QGraph`."""

from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from loom.aql import AQLError, parse

literals = st.sampled_from(
    ["x", "Add", "True", "False", "0", "-3", "+4", "1.", ".5", "2e3", '""', '"a b"', '"=> {"']
)
pairs = st.builds("{}: {}".format, st.sampled_from(["k", "j", "None"]), literals)
# `QGraph` takes the last value of a repeated key, which Loom refuses.
entries = st.lists(literals | pairs, min_size=1, max_size=4, unique_by=lambda e: e.split(":")[0])
braces = entries.map(lambda own: "{" + ",".join(own) + "}")
optional_braces = st.integers(0, 3).flatmap(lambda n: braces if n == 3 else st.just(""))
nodes = st.builds("{}{}".format, st.sampled_from([*"abcdefghijA", "n_1", "True"]), optional_braces)
fragments = st.recursive(
    st.integers(0, 9).flatmap(lambda n: st.just("0") if n == 9 else nodes),
    lambda inner: (
        st.builds("{} ={}> {}".format, inner, optional_braces, inner)
        | st.lists(inner, min_size=1, max_size=3).map(lambda parts: f"({' | '.join(parts)})")
    ),
    max_leaves=8,
)
chains = st.builds("{} ={}> {}".format, fragments, optional_braces, fragments)
texts = st.lists(chains | fragments, min_size=1, max_size=3).map(";\n".join)


def read_with_qgraph(qgraph, text):
    arguments = {}

    def keep(graph, element, /, *args, **kwargs):
        if args or kwargs:
            arguments[element] = args, kwargs

    graph = qgraph(text, vx_args=keep, eg_args=keep)
    names = {vertex: graph.pmap[vertex]["id"] for vertex in graph.vertices}
    return (
        [(name, repr(arguments.get(vertex, ((), {})))) for vertex, name in names.items()],
        {(names[s], names[t]): repr(arguments.get((s, t), ((), {}))) for s, t in graph.edges},
    )


@settings(max_examples=3 * settings.default.max_examples)
@given(text=texts)
def test_both_read_the_same_graph_or_both_refuse(qgraph, text):
    try:
        expected = read_with_qgraph(qgraph, text)
    except SyntaxError:
        with suppress(AQLError):  # of what `QGraph` refuses, Loom reads only self-loops
            assert any(edge.source == edge.target for edge in parse(text).edges)
        return
    pattern = parse(text)
    assert expected == (
        [(node.name, repr((node.args, node.kwargs))) for node in pattern.nodes],
        {(edge.source, edge.target): repr((edge.args, edge.kwargs)) for edge in pattern.edges},
    )


def test_a_qgraph_stands_for_its_pattern(qgraph):
    assert parse(qgraph("a {Add} ={w: 1}> b")) == parse("a {Add} ={w: 1}> b")
    assert parse(qgraph()).nodes == ()
