"""Files as people save them give the clean graph, or an error that says where and why."""

import json
import re
import warnings

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from loom import write_graph
from loom.errors import FileError
from loom.graph.files import find_graphs, graph_name, read_graph

VERTICES = "id,_type,alpha\n0,Café,0.5\n1,Add,\n"
EDGES = "src,dst\n0,1\n"
CLEAN = ({0: {"_type": "Café", "alpha": 0.5}, 1: {"_type": "Add"}}, [(0, 1)])


def summary(path):
    graph = read_graph(path)
    return {v: dict(graph.pmap[v]) for v in graph.vertices}, graph.edges


def tables(folder, vertices=VERTICES, edges=EDGES, encoding="utf-8"):
    (folder / "vertices.csv").write_bytes(vertices.encode(encoding))
    (folder / "edges.csv").write_bytes(edges.encode(encoding))
    return folder


SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "semicolons": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces": lambda text: text.replace(",", " , "),
    "a comma after each row": lambda text: text.replace("\n", ",\n").replace(",\n", "\n", 1),
    "title": lambda text: "My graph, v2\n\n" + text,
    "empty rows": lambda text: text.replace("\n", "\n,,\n\n"),
    "capitals": lambda text: text.split("\n")[0].upper() + text[text.index("\n") :],
    "aliases": lambda text: text.replace("src,dst", "Source,Target").replace("_type", "type"),
    "float ids": lambda text: text.replace("\n0,", "\n0.0,"),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_csv_as_people_save_it(tmp_path, save, encoding):
    assert summary(tables(tmp_path, save(VERTICES), save(EDGES), encoding)) == CLEAN


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"edges": "Title\nsrc,dst\n\n0,7\n"}, r"edges.csv, row 4: dangling edge: target 7"),
        ({"edges": "from,source,dst\n0,0,1\n"}, "row 1: it is ambiguous which of"),
        ({"edges": "from,to,source,target\n0,1,1,0\n"}, "row 1: it is ambiguous which of"),
        ({"edges": EDGES + "1,x\n"}, "row 3: dangling edge: target 'x' is not"),
        ({"vertices": VERTICES + "1.0,,\n"}, "row 4: id 1 is repeated from row 3"),
        ({"edges": "0,1\n"}, "no header row has 'src'"),
        ({"vertices": VERTICES + "0,,\n"}, r"vertices.csv, row 4: id 0 is repeated from row 2"),
        ({"vertices": VERTICES + ",A,\n"}, "row 4: the id is empty"),
        ({"vertices": VERTICES + '2,"A,\n3,B,\n'}, "row 4: a quote is unclosed"),
        ({"vertices": VERTICES + "2,A,0,5\n"}, "row 4: '5' is in column 4"),
        ({"vertices": VERTICES + "2,A"}, "row 4: it has 2 of the header's 3"),
        ({"vertices": "id;n\n0;1,234\n"}, "row 2: 1,234 is ambiguous"),
        ({"vertices": VERTICES + "Total,,0.5\n"}, "row 4: 'Total' looks like a footer"),
        ({"vertices": "id,a,a\n"}, "more than one column 'a'"),
        ({"vertices": VERTICES + '2,"A,\n3,"B",\n'}, "row 4: a quote is unclosed"),
        ({"vertices": 'T\nid,n\n0,"a\nb"\n\n1,c,\n1,d\n'}, "row 6: id 1 is repeated from row 5"),
        ({"encoding": "utf-16"}, "line 1: not UTF-8"),
        ({"vertices": "id\n0\n", "encoding": "utf-16-be"}, "not UTF-8"),
        ({"encoding": "cp1252"}, "line 2: not UTF-8"),
    ],
)
def test_a_fault_is_named_with_its_row(tmp_path, files, message):
    with pytest.raises(FileError, match=message):
        read_graph(tables(tmp_path, **files))


def test_ids_that_differ_by_a_leading_zero_stay_apart(tmp_path):
    tables(tmp_path, "id\n1\n01\n", "src,dst\n01,1\n")
    assert summary(tmp_path) == ({0: {"_id": 1}, 1: {"_id": "01"}}, [(1, 0)])


def test_names_as_ids_are_numbered_and_kept(tmp_path):
    tables(tmp_path, "id\nb\n1.1\n1.10\n", "src,dst\n1.10,b\n")
    assert summary(tmp_path) == ({0: {"_id": "b"}, 1: {"_id": "1.1"}, 2: {"_id": "1.10"}}, [(2, 0)])


@pytest.mark.parametrize("key", ["links", "edges"])
def test_node_link(tmp_path, key):
    nodes = [{"id": "0", "type": "Café", "alpha": 0.5}, {"id": 1, "type": "Add"}]
    document, path = {"nodes": nodes, key: [{"source": 0, "target": "1"}]}, tmp_path / "g.json"
    path.write_text(json.dumps(document), encoding="utf-8-sig")
    assert summary(path) == CLEAN
    for text, message in [
        (json.dumps(document | {"directed": False}), "undirected"),
        (json.dumps(document | {"nodes": nodes[:1]}), rf"{key}\[0\]: dangling"),
        ('{"nodes": [],\n"nodes": []}', "'nodes' twice"),
        ('{"nodes":\n[', "line 2.*not valid JSON"),
    ]:
        path.write_text(text)
        with pytest.raises(FileError, match=message):
            read_graph(path)


def test_parquet_from_other_tools(tmp_path):
    vertices, edges = tmp_path / "m_nodes.parquet", tmp_path / "m_edges.parquet"
    pq.write_table(
        pa.table({"ID": [0, 1], "Type": ["Café", "Add"], "alpha": [0.5, None]}), vertices
    )
    pq.write_table(pa.table({"source": [0.0], "target": ["1"]}), edges)
    assert summary(edges) == CLEAN
    edges.write_text(EDGES)
    with pytest.raises(FileError, match=r"m_edges\.parquet: not a readable Parquet"):
        read_graph(vertices)


def test_each_graph_is_found_once_and_half_a_pair_is_reported(tmp_path):
    (tmp_path / "c").mkdir()
    tables(tmp_path / "c")
    for name in ["a.json", "b.v1.nodes.csv", "b.v1.edges.csv", "d_nodes.csv", "x.csv", ".y.json"]:
        (tmp_path / name).touch()
    found = find_graphs(tmp_path)
    assert list(map(graph_name, found)) == ["a", "b.v1", "c", "d"]
    with pytest.raises(FileError, match=r"expected d_edges\.csv"):
        read_graph(found[-1])
    with pytest.raises(FileError, match="several graphs"):
        read_graph(tmp_path)


def node_link(folder, nodes, links):
    (folder / "g.json").write_text(json.dumps({"nodes": nodes, "links": links}))
    return folder / "g.json"


def test_text_files_fold_repeated_pairs_and_keep_self_loops(tmp_path):
    tables(tmp_path, edges="src,dst,k\n0,1,1\n1,1,2\n0,1,3\n")
    links = [{"source": s, "target": 1, "k": k} for s, k in [(0, 1), (1, 2), (0, 3)]]
    for path in tmp_path, node_link(tmp_path, [{"id": 0}, {"id": 1}], links):
        graph = read_graph(path)
        assert (graph.in_vx(1), graph.loops) == ([0, 1], True)
        assert graph.pmap[0, 1] == {"k": 1, "_also": [{"k": 3}]}


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize(
    ("sources", "targets", "expected"),
    [
        ([7, 2], [2, 4], ({2: {}, 4: {}, 7: {}}, [(2, 4), (7, 2)])),
        (["z", "a"], ["b", "z"], (dict(enumerate({"_id": n} for n in "zba")), [(0, 1), (2, 0)])),
        ([], [], ({}, [])),
    ],
)
def test_edges_alone_give_their_vertices(tmp_path, suffix, sources, targets, expected):
    path, table = tmp_path / f"edges.{suffix}", pa.table({"from": sources, "to": targets})
    (pq.write_table if suffix == "parquet" else pyarrow.csv.write_csv)(table, path)
    assert summary(path) == summary(tmp_path) == expected


def test_a_row_of_units_is_not_taken_for_an_edge(tmp_path):
    (tmp_path / "edges.csv").write_text("src,dst,time\n-,-,ms\n0,1,5\n1,2,7\n")
    with pytest.raises(FileError, match="row 2: it looks like a caption"):
        read_graph(tmp_path)


@pytest.mark.parametrize("neighbour", ["vertices.loom.json", "vertices.parquet"])
def test_edges_that_have_lost_their_vertices_are_refused(tmp_path, neighbour):
    (tables(tmp_path) / "vertices.csv").rename(tmp_path / neighbour)
    with pytest.raises(FileError, match=r"expected vertices\.csv"):
        read_graph(tmp_path / "edges.csv")


@pytest.mark.parametrize(
    ("header", "props"),
    [("from,to,source", {"source": 1}), ("src,dst,to", {"to": 1}), ("src,target,k", {"k": 1})],
)
def test_the_ends_of_edges_are_names_that_belong_together(tmp_path, header, props):
    graph = read_graph(tables(tmp_path, edges=header + "\n0,1,1\n"))
    assert {edge: graph.pmap[edge] for edge in graph.edges} == {(0, 1): props}


def test_strings_that_spell_one_number_are_two_ids(tmp_path):
    path = node_link(tmp_path, [{"id": "1"}, {"id": "1.0"}], [{"source": "1.0", "target": "1"}])
    assert summary(path) == ({0: {"_id": "1"}, 1: {"_id": "1.0"}}, [(1, 0)])
    with pytest.raises(FileError, match=r"nodes\[1\]: id 1 is repeated from nodes\[0\]"):
        read_graph(node_link(tmp_path, [{"id": 1}, {"id": 1.0}], []))


def test_type_means_one_thing_in_a_file(tmp_path):
    nodes = [{"id": 0, "type": "f32"}, {"id": 1, "_type": "Add", "type": "i64"}]
    graph = read_graph(node_link(tmp_path, nodes, [{"source": 0, "target": 1, "type": "f32"}]))
    assert graph.pmap[0] == graph.pmap[0, 1] == {"type": "f32"}


@pytest.mark.parametrize(("key", "kept_as"), [("id", "_id"), ("name", "name")])
def test_links_by_position_are_read(tmp_path, key, kept_as):
    path = node_link(tmp_path, [{key: "a"}, {key: "b"}], [{"source": 1, "target": 0}])
    assert summary(path) == ({0: {kept_as: "a"}, 1: {kept_as: "b"}}, [(1, 0)])


def test_links_that_may_be_positions_or_ids_are_named_as_such(tmp_path):
    path = node_link(tmp_path, [{"id": 1}, {"id": 2}], [{"source": 1, "target": 0}])
    with pytest.raises(FileError, match=r"links\[0\].*links nodes by position"):
        read_graph(path)


FULL_WIDTH = ["\uff11\uff12", "\uff0d\uff11\uff0e\uff15"]  # 12 and -1.5


@pytest.mark.parametrize(
    "cell", ["1,234.25", "inf", "-Infinity", "NaN", "5%", "+1", ".5", "#N/A", *FULL_WIDTH]
)
def test_text_among_numbers_gives_a_warning(tmp_path, cell):
    tables(tmp_path, VERTICES + f'2,A,"{cell}"\n')
    with pytest.warns(match=rf"vertices.csv, row 4: column 'alpha'.*{re.escape(cell)}") as caught:
        graph = read_graph(tmp_path)
    assert (graph.pmap[2]["alpha"], caught[0].filename) == (cell, __file__)
    write_graph(graph, tmp_path / "own.csv")
    with warnings.catch_warnings(action="error"):
        assert summary(tmp_path / "own.csv")[0][2]["alpha"] == cell
