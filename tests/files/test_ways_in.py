"""Tables give the same graph by every way in: as arguments, as streams and as Parquet files."""

import datetime as dt
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest

from loom import Database, Graph, LoomError, edit, read_graph, write_graph
from loom.graph.files import find_graphs, graph_name
from tests.database.samples import contents, exact
from tests.files.make_version_1 import FOLDER, FORMATS, sample
from tests.support.graphs import found

NO_EDGES = pa.table({"src": [0], "dst": [0]})[:0]


@pytest.fixture(params=["from_arrow", "add_arrow", "stream", "dataset", "read_graph"])
def read(request, tmp_path):
    def read(vertices, edges=NO_EDGES):
        tables = pa.table(vertices), pa.table(edges)
        if request.param == "from_arrow":
            return Graph.from_arrow(*tables)
        if request.param == "add_arrow":
            return db.add_arrow("g", *tables)
        if request.param == "stream":
            return db.add_arrow("g", *(table.to_reader(max_chunksize=2) for table in tables))
        paths = tmp_path / "vertices.parquet", tmp_path / "edges.parquet"
        for table, path in zip(tables, paths, strict=True):
            pq.write_table(table, path, row_group_size=50)
        if request.param == "dataset":
            return db.add_arrow("g", *map(pyarrow.dataset.dataset, paths))
        return read_graph(tmp_path)

    with Database() as db:
        yield read


def properties(graph):
    return [dict(graph.pmap[vertex]) for vertex in graph.vertices]


def parquet_tables(folder):
    return [pq.read_table(folder / f"{name}.parquet") for name in ("vertices", "edges")]


@pytest.mark.parametrize("source", ["released", "written", "to_arrow"])
def test_looms_own_tables_come_back_whole(read, source, tmp_path):
    write_graph(sample(), tmp_path / "own.parquet")
    folder = FOLDER / "sample.parquet" if source == "released" else tmp_path / "own.parquet"
    graph = read(*(sample().to_arrow() if source == "to_arrow" else parquet_tables(folder)))
    assert contents(graph) == contents(sample())
    assert graph.add_vx() == 1001


def test_repeated_pairs_are_uses_and_a_self_loop_turns_loops_on(read):
    edges = {"src": [1, 0, 2, 1, 1], "dst": [2, 2, 2, 2, 2], "w": [0.0, 1.5, None, 3.0, None]}
    graph = read({"id": [0, 1, 2]}, edges)
    assert (graph.in_vx(2), graph.num_edges, graph.loops) == ([1, 0, 2], 3, True)
    assert exact(graph.pmap[1, 2]) == exact({"w": 0.0, "_also": [{"w": 3.0}, {}]})


@pytest.mark.parametrize("ports", [[None, 1, 0], [None, 7.0, -1.0], [None, "10", "9"]], ids=str)
def test_ports_order_inputs_and_edges_without_one_come_last(read, ports):
    graph = read({"id": [0, 1, 2, 3]}, {"src": [0, 1, 2], "dst": [3] * 3, "_in_port": ports})
    assert (graph.in_vx(3), graph.pmap[1, 3], graph.loops) == ([2, 1, 0], {}, False)


def test_a_port_that_is_no_whole_number_is_refused(read):
    with pytest.raises(LoomError, match=r"row \d: _in_port 0.5 is not a port number"):
        read({"id": [0, 1]}, {"src": [0], "dst": [1], "_in_port": [0.5]})


NOON = dt.datetime(2024, 2, 29, 12)
TYPED = {
    "decimal": (pa.decimal128(2, 1), Decimal("0.5"), "k > 0"),
    "float32": (pa.float32(), 0.1, "k: 0.1"),
    "float16": (pa.float16(), 0.1, "k: 0.1"),
    "list of float32": (pa.list_(pa.float32()), [0.1, None], "k: [0.1, None]"),
    "vector": (pa.list_(pa.float32(), 2), [0.1, 0.2], "k: [0.1, 0.2]"),
    "struct": (pa.struct({"eps": pa.float32()}), {"eps": 1e-5}, "k.eps: 0.00001"),
    "map": (pa.map_(pa.string(), pa.float32()), {"eps": 0.1}, "k.eps: 0.1"),
    "date": (pa.date32(), NOON.date(), 'k: "2024-02-29"'),
    "timestamp": (pa.timestamp("us"), NOON, 'k: "2024-02-29T12:00:00"'),
    "duration": (pa.duration("ms"), dt.timedelta(1), 'k: "P1DT0S"'),
    "string view": (pa.string_view(), "a", 'k: "a"'),
}


@pytest.mark.parametrize(("kind", "value", "condition"), TYPED.values(), ids=TYPED)
def test_a_typed_column_is_matched_and_written(read, processor, tmp_path, kind, value, condition):
    graph = read({"id": range(100), "k": pa.array([value] * 99 + [None], kind)})
    assert exact(properties(graph)) == exact([{"k": value}] * 99 + [{}])
    assert len(found(processor, graph, f"a {{{condition}}}")) == 99
    for format in FORMATS:
        write_graph(graph, tmp_path / f"out.{format}")
        assert contents(read_graph(tmp_path / f"out.{format}")) == contents(graph)


@pytest.mark.parametrize("format", ["csv", "json"])
def test_a_typed_value_that_text_cannot_hold_is_named(tmp_path, format):
    keys = pa.array([None] * 99 + [bytes(16)], pa.uuid())
    graph = Graph.from_arrow(pa.table({"id": range(100), "key": keys}))
    with pytest.raises(LoomError, match=r"vertex 99, property 'key'.*UUID"):
        write_graph(graph, tmp_path / f"g.{format}")


def test_a_narrow_numpy_float_is_its_shortest_decimal_too(processor):
    graph = Graph()
    graph.pmap[graph.add_vx()] = {"k": np.float32(0.1), "ks": [np.float16(0.1)]}
    with Database() as db:
        for copy in graph, db.add("g", graph).load(), Graph.from_arrow(*graph.to_arrow()):
            assert found(processor, copy, "a {k: 0.1, ks: [0.1]}") == [(0,)]


def test_what_duckdb_writes_by_default(tmp_path, processor):
    rows = "SELECT 0::HUGEINT AS id, 0.5 AS w, TIMESTAMP_NS '2024-02-29 12:00' AS t"
    duckdb.sql(rows).to_parquet(str(tmp_path / "nodes.parquet"))
    pq.write_table(NO_EDGES, tmp_path / "edges.parquet")
    with Database() as db:
        for graph in read_graph(tmp_path), db.add("g", read_graph(tmp_path)):
            assert properties(graph) == [{"w": Decimal("0.5"), "t": NOON}]
            assert found(processor, graph, "a {w > 0}") == [(0,)]


def test_chunked_dictionaries_with_nulls():
    chunks = [pa.array(values).dictionary_encode("encode") for values in (["a", None], [None, "b"])]
    table = pa.table({"id": range(4), "k": pa.chunked_array(chunks)})
    edited = Graph()
    with edit(edited) as change:
        change.add_vertices(table)
    with Database() as db:
        for graph in Graph.from_arrow(table), db.add_arrow("g", table), edited:
            assert properties(graph) == [{"k": "a"}, {}, {}, {"k": "b"}]


@pytest.mark.parametrize(
    "values",
    [
        pa.array(["1", "{", "2"], pa.json_()),
        pa.array(["1", '{"$bytes": 1}', "2"], pa.json_()),
        pa.array([0, 2**31 - 1, 0], pa.date32()),
        pa.array([[], [("a", 1), ("a", 2)], []], pa.map_(pa.string(), pa.int8())),
        pa.array([b"a", b"\xff", b"b"]).view(pa.string()),
    ],
    ids=["json", "tag", "date", "map", "text"],
)
def test_a_value_that_python_cannot_have_is_refused_at_once(read, values):
    with pytest.raises(LoomError, match=r"(vertices row 1|parquet, row 2): column 'k'"):
        read({"id": [0, 1, 2], "k": values})


@pytest.mark.parametrize("ids", [range(3), range(9, 0, -3), [5, 1, 2]], ids=str)
def test_a_pandas_index_named_id_gives_the_ids(read, ids):
    graph = read(pd.DataFrame({"k": ["a", "b", "c"]}, pd.Index(ids, name="id")))
    assert [graph.pmap[vertex] for vertex in ids] == [{"k": "a"}, {"k": "b"}, {"k": "c"}]


def test_a_pandas_index_that_no_longer_fits_the_rows_is_not_used(read):
    with pytest.raises(LoomError, match=r"no (column )?'id'"):
        read(pa.table(pd.DataFrame({"k": [1, 2, 3]}, pd.RangeIndex(3, name="id")))[1:])


def test_a_pandas_index_without_a_name_is_no_property(read):
    assert properties(read(pd.DataFrame({"id": [0, 1, 2]}, [7, 3, 4]))) == [{}, {}, {}]


def test_tables_in_parts(tmp_path):
    parts = {
        "m_nodes.parquet/_type=Add/part-0.parquet": {"id": [0]},
        "m_nodes.parquet/_type=Mul/part-0.parquet": {"id": [1, 2], "k": [1, None]},
        "m_nodes.parquet/_temporary/part-0.parquet": {"id": [3]},
        "m_edges.parquet/part-2.parquet": {"src": [2], "dst": [0]},
        "m_edges.parquet/part-10.parquet": {"src": [1], "dst": [0]},
    }
    for name, columns in parts.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(columns), tmp_path / name)
    (path,) = find_graphs(tmp_path)
    assert graph_name(path) == "m"
    for graph in read_graph(path), read_graph(tmp_path):
        assert properties(graph) == [{"_type": "Add"}, {"_type": "Mul", "k": 1}, {"_type": "Mul"}]
        assert graph.in_vx(0) == [2, 1]


def test_a_graph_may_be_written_to_a_folder_named_like_a_table(tmp_path):
    write_graph(sample(), tmp_path / "edges.parquet")
    assert contents(read_graph(tmp_path / "edges.parquet")) == contents(sample())


def test_loops_stay_on_without_a_loop(read, tmp_path):
    graph = Graph(loops=True)
    graph.add_vx()
    for format in FORMATS:
        write_graph(graph, tmp_path / f"g.{format}")
        assert read_graph(tmp_path / f"g.{format}").loops
    assert read(*graph.to_arrow()).add_edge(0, 0) == [(0, 0)]
