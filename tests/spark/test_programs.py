"""Datalog and rule files on Spark give what they give in one database."""

import shutil
import warnings

import duckdb
import pyarrow as pa
import pytest

from loom import Database, Graph, Program
from loom.cli._import import import_
from loom.dialects import onnx
from loom.engine import Dialect
from loom.errors import FileError, GraphError, QueryError
from loom.sql.corpus.common_schema import common_schema, conformed, telling_schema
from tests.cli.make_without_bodies import ARCHIVE
from tests.onnx_dialect.models import model
from tests.onnx_dialect.test_bodies import NESTED, TWICE
from tests.support.graphs import build

ANALYSIS = """
input wanted(t).
reach(a, b) :- a => b.
reach(a, c) :- reach(a, b), b => c.
first(v, x) :- Sub(x, _) as v.
fact(a, count(b), k, shape, text) :-
    reach(a, b), t = a._type, wanted(t), not first(_, a), k = a.k, shape = a.shape,
    text = label(a.k, $unit).
"""
RULES = """
rule twice: Neg(Neg(x)) -> x.
rule swap: Sub(x, y) if x.k < y.k -> Neg(Less(y, x) {scale: $scale}).
"""


@pytest.fixture(scope="module")
def db():
    values = [{"_type": "In", "k": 2.0, "shape": [1]}, {"_type": "In", "k": 3, "raw": (b"\0",)}]
    with Database() as database:
        # The operands are in port order, which is not that of their IDs.
        database.add("ports", build(Graph, [*values[::-1], "Sub", "Out"], [(1, 2), (0, 2), (2, 3)]))
        gaps = build(Graph, [{"_type": "In", "k": 1}, "Neg", "Neg", "Out", "Gone"], _type="noted")
        gaps.rm_vx(4)
        for vertex in range(3):
            gaps.add_edge(vertex, vertex + 1)
        database.add("gaps", gaps)
        database.add("empty", Graph(loops=True))
        database.add("nested", onnx.load(model(NESTED)))
        text = (
            "g (float[2] x) => (float[2] y) <float c = {2}> { a = Neg(x) b = Neg(a) y = Mul(b, c) }"
        )
        database.add("model", onnx.load(model(text)))
        yield database


@pytest.fixture(scope="module")
def corpus(db, tmp_path_factory, open_corpus):
    folder = tmp_path_factory.mktemp("programs")
    db.export_parquet(folder, ["ports"])
    db.export_parquet(folder)
    return open_corpus(folder)


def stored_rows(folder):
    def rows(file):
        files = f"read_parquet('{folder}/part=*/{file}.parquet', hive_partitioning = false)"
        return duckdb.sql(f"SELECT * EXCLUDE (_number) FROM {files} ORDER BY ALL").fetchall()

    return [rows(file) for file in ("graphs", "vertices", "edges", "operands")]


def test_a_query_gives_the_rows_of_the_database(db, corpus):
    program = Program(ANALYSIS, {"label": lambda k, unit: f"{k} {unit}"})
    arguments = {"facts": {"wanted": ["In", "Input"]}, "params": {"unit": "m"}}
    expected = program.query(db, "fact", **arguments).to_pylist()
    found = [row.asDict() for row in program.query(corpus, "fact", **arguments).collect()]
    assert sorted(map(str, found)) == sorted(map(str, expected))
    assert {row["_graph"] for row in found} >= {"ports", "gaps", "model", "nested::y.body"}


def test_a_rewrite_gives_the_graphs_of_the_database(db, corpus, tmp_path, open_corpus):
    class Noted(Dialect):
        graph_type = "noted"

        def after_pass(self, change):
            self.graph.pmap["was_rewritten"] = 1.0

    program, params = Program(RULES), {"scale": 4.0}
    result = program.rewrite(corpus, params, output=tmp_path / "new" / "corpus")
    with Database() as copy:
        for name in ("ports", "gaps", "empty", "nested", "model"):
            copy.add(name, db[name])
        expected = program.rewrite(copy, params)
        copy.export_parquet(tmp_path / "expected")
    fired = {"ports": {"swap": 1}, "gaps": {"twice": 1}, "empty": {}}
    fired |= {"nested": {"twice": 3}, "model": {"twice": 1}}
    assert list(result.graphs.items()) == list(fired.items())
    assert (result, result.rules["twice"].matches) == (expected, 5)
    assert stored_rows(tmp_path / "new" / "corpus") == stored_rows(tmp_path / "expected")
    assert len(list((tmp_path / "new" / "corpus").iterdir())) > 1
    assert [path.name for path in (tmp_path / "new").iterdir()] == ["corpus"]


def test_a_chosen_model_brings_its_bodies(db, corpus):
    found = corpus.match("a {Neg} => b {Neg}", "nested").collect()
    expected = db.match("a {Neg} => b {Neg}", "nested").to_pylist()
    assert sorted(map(tuple, found)) == sorted(tuple(row.values()) for row in expected)
    assert len(found) == 3


def test_an_old_corpus_says_that_it_lacks_bodies(tmp_path, open_corpus):
    shutil.unpack_archive(ARCHIVE, tmp_path, filter="data")
    with pytest.warns(UserWarning, match="lacks any bodies and functions of 'functions' and 1"):
        old = open_corpus(tmp_path / "v1.corpus")
    query = "SELECT count(*) FROM vertices JOIN owners USING (graph) WHERE model = 'nested'"
    assert old.sql(query).collect()[0][0] == 7


def test_bodies_can_join_their_model_in_a_later_part(tmp_path, open_corpus):
    shutil.unpack_archive(ARCHIVE, tmp_path, filter="data")
    with warnings.catch_warnings():
        import_([tmp_path / "nested.onnx", tmp_path / "functions.onnx"], tmp_path / "v2.duckdb")
    with Database(tmp_path / "v2.duckdb") as db:
        assert sorted(db.export_parquet(tmp_path / "v2.corpus")) == ["functions", "nested"]
    result = Program(TWICE).rewrite(open_corpus(tmp_path / "v2.corpus"), dry_run=True)
    assert result.graphs == {"nested": {"twice": 3}, "functions": {"twice": 1}, "looped": {}}


def test_a_failed_rewrite_writes_nothing_and_names_the_graph(corpus, tmp_path):
    needs_weights = "rule big: Mul(x, c {Initializer}) if is_big(c.tensor) -> x."
    program = Program(RULES + needs_weights, {"is_big": bool})
    with pytest.raises(GraphError, match="weights") as caught:
        program.rewrite(corpus, {"scale": 1}, output=tmp_path / "out")
    assert "in the graph 'model'" in caught.value.__notes__
    assert not list(tmp_path.iterdir())
    (tmp_path / "mine").write_text("")
    with pytest.raises(FileError, match="is not empty"):
        program.rewrite(corpus, {"scale": 1}, output=tmp_path)


def test_a_dry_run_counts_in_the_chosen_graphs(corpus):
    result = Program(RULES).rewrite(corpus, {"scale": 1}, graphs="gaps", dry_run=True)
    assert result.graphs == {"gaps": {"twice": 1}}


@pytest.mark.parametrize(
    ("partitions", "expected"),
    [
        ([[None], [1], [0.5]], [None, 1.0, 0.5]),
        ([[[]], [[1]], pa.nulls(1, pa.int64())], [[], [1], None]),
        ([[[1]], [["a"]], [None]], ["[1]", '["a"]', None]),
        ([[[1]], pa.array(['{"k":1}'], pa.json_())], ["[1]", '{"k":1}']),
    ],
)
def test_partitions_agree_on_the_type_of_a_column(partitions, expected):
    pieces = [pa.record_batch({"v": own}) for own in partitions]
    schema = common_schema(list(map(telling_schema, pieces)))
    table = pa.Table.from_batches([conformed(piece, schema) for piece in pieces])
    assert repr(table["v"].to_pylist()) == repr(expected)


def test_kinds_that_one_database_would_refuse_are_refused():
    with pytest.raises(QueryError, match="mixed kinds: the column 'v'"):
        common_schema([pa.schema({"v": pa.int64()}), pa.schema({"v": pa.large_string()})])
