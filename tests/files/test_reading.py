"""Files as people save them give the clean graph, or an error that says where and why."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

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
    "title": lambda text: "My graph, v2\n\n" + text,
    "empty rows": lambda text: text.replace("\n", "\n,,\n\n"),
    "capitals": lambda text: text.split("\n")[0].upper() + text[text.index("\n") :],
    "aliases": lambda text: text.replace("src,dst", "Source,Target").replace("_type", "type"),
    "float ids": lambda text: text.replace("\n0,", "\n0.0,"),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_csv_as_people_save_it(tmp_path, save, encoding):
    assert summary(tables(tmp_path, save(VERTICES), save(EDGES), encoding)) == CLEAN


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"edges": "Title\nsrc,dst\n\n0,7\n"}, r"edges.csv, row 4: dangling edge: target 7"),
        ({"edges": EDGES + "1,1\n"}, "row 3: 1 -> 1 is a self-loop"),
        ({"edges": EDGES + "0,1\n"}, "row 3: 0 -> 1 is parallel to row 2"),
        ({"edges": "0,1\n"}, "no header row has 'src'"),
        ({"vertices": VERTICES + "0,,\n"}, r"vertices.csv, row 4: id 0 is repeated from row 2"),
        ({"vertices": VERTICES + ",A,\n"}, "row 4: the id is empty"),
        ({"vertices": VERTICES + '2,"A,\n3,B,\n'}, "row 4: a quote is unclosed"),
        ({"vertices": VERTICES + "2,A,0,5\n"}, "row 4: '5' is in column 4"),
        ({"vertices": VERTICES + "2,A"}, "row 4: it has 2 of the header's 3"),
        ({"vertices": "id;n\n0;1,234\n"}, "row 2: 1,234 is ambiguous"),
        ({"vertices": VERTICES + "Total,,0.5\n"}, "row 4: 'Total' looks like a footer"),
        ({"vertices": "id,a,a\n"}, "more than one column 'a'"),
        ({"encoding": "cp1252"}, "line 2: not UTF-8"),
    ],
)
def test_a_fault_is_named_with_its_row(tmp_path, files, message):
    with pytest.raises(FileError, match=message):
        read_graph(tables(tmp_path, **files))


def test_names_as_ids_are_numbered_and_kept(tmp_path):
    tables(tmp_path, "id\nb\n1.1\n1.10\n", "src,dst\n1.10,b\n")
    assert summary(tmp_path) == ({0: {"_id": "b"}, 1: {"_id": "1.1"}, 2: {"_id": "1.10"}}, [(2, 0)])


@pytest.mark.parametrize("key", ["links", "edges"])
def test_node_link(tmp_path, key):
    nodes = [{"id": "0", "type": "Café", "alpha": 0.5}, {"id": 1, "_type": "Add"}]
    document, path = {"nodes": nodes, key: [{"source": 0, "target": "1"}]}, tmp_path / "g.json"
    path.write_text(json.dumps(document), encoding="utf-16")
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
    for name in ["a.json", "b.v1.nodes.csv", "b.v1.edges.csv", "d_edges.csv", "x.csv", ".y.json"]:
        (tmp_path / name).touch()
    found = find_graphs(tmp_path)
    assert list(map(graph_name, found)) == ["a", "b.v1", "c", "d"]
    with pytest.raises(FileError, match=r"expected d_vertices\.csv"):
        read_graph(found[-1])
    with pytest.raises(FileError, match="several graphs"):
        read_graph(tmp_path)
