"""No output replaces a file that the command reads."""

import os
from pathlib import Path

import numpy as np
import onnx
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from loom import write_graph
from loom.dialects.onnx import load
from tests.onnx_dialect.models import model


@pytest.fixture
def project(loom):
    made = model("g (float[4] x) => (float[4] y) { y = Add(x, w) }")
    made.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(4, "float32"), "w"))
    onnx.save(made, "m.onnx", save_as_external_data=True, location="m.data", size_threshold=0)
    write_graph(load("m.onnx"), "m.json")
    Path("my.loom").write_text('use "used.loom". input e(a). r(a) :- e(a).')
    Path("plain.loom").write_text('use "used.loom".')
    Path("used.loom").write_text('use "deep.loom".')
    Path("deep.loom").write_text("rule twice: Neg(Neg(x)) -> x.")
    Path("facts").mkdir()
    Path("facts/e.csv").write_text("a\n1\n")
    Path("g/nodes.parquet").mkdir(parents=True)
    pq.write_table(pa.table({"id": [0, 1]}), "g/nodes.parquet/0.parquet")
    pq.write_table(pa.table({"src": [0], "dst": [1]}), "g/edges.parquet")
    Path("soft.csv").symlink_to("m.data")
    os.link("m.data", "hard.csv")
    os.link("g/nodes.parquet/0.parquet", "part.parquet")


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


REFUSED = [
    "stats m.onnx --format csv -o m.data",
    "stats m.onnx -o soft.csv",
    "stats m.onnx -o hard.csv",
    "stats m.json -o absent/../m.json",
    "match m.onnx a --count -o m.data",
    "mine m.onnx --format csv -o m.data",
    "view m.onnx -o m.data",
    "diff g m.onnx --format csv -o m.data",
    "export m.onnx --format json -o m.data",
    "export m.json -o m.onnx",
    "export m.json --format json -o m.data",
    "export m.duckdb -o m.onnx",
    "export m.duckdb --format json -o m.data",
    "stats m.duckdb --format csv -o m.duckdb.wal",
    "optimize m.onnx --rules plain.loom -o plain.loom",
    "optimize m.onnx --rules plain.loom -o deep.loom",
    "rewrite m.onnx --rules plain.loom -o deep.loom",
    "rewrite m.onnx --rules plain.loom -o out.onnx --snapshots m.data",
    "rewrite m.onnx --rules my.loom --facts facts -o out.onnx --snapshots facts/e.csv",
    "query my.loom --show r --facts facts -o facts/e.csv",
    "query my.loom --show r --facts facts --format csv -o used.loom",
    "query my.loom m.onnx --show r --facts facts -o soft.csv",
    "stats g -o g/nodes.parquet/0.parquet",
    "stats g -o g/nodes.parquet/1.parquet",
    "stats g -o part.parquet",
    "sql g from'facts/e.csv' -o facts/e.csv",
    "sql g from/**/read_csv('facts/*.csv') -o facts/e.csv",
    "sql m.onnx copy(select(1))to'm.data'",
]


def test_nothing_that_is_read_is_replaced(loom, project):
    assert loom("import", "m.onnx", "--db", "m.duckdb")[0] == 0
    before = contents()
    for command in REFUSED:
        status, _, err = loom(*command.split())
        assert (status, err[:19]) == (1, "error: cannot write"), command
        assert contents() == before, command


def test_an_earlier_output_is_replaced(loom, project):
    Path("hard.csv").unlink()  # onnx.checker refuses weights that have a second link
    for command in [
        "stats m.onnx -o g/stats.csv",
        "query my.loom --show r --facts facts -o facts/r.csv",
        "rewrite m.onnx --rules plain.loom -o out.onnx",
        "sql g from'facts/e.csv' -o copy.csv",
    ]:
        output = Path(command.split()[-1])
        output.write_text("earlier")
        assert loom(*command.split())[::2] == (0, ""), command
        assert output.read_bytes() != b"earlier"
