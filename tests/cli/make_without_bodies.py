"""Made `without_bodies.tar.gz`, by `python -m tests.cli.make_without_bodies OLD1 OLD2`.

The arguments are checkouts of the commits 2f2dfa0 and 148e859. The archive has two models, and the
database and corpus that each of those wrote. In those, `nested` has an `Abs` for its `Relu`.
"""

import os
import subprocess
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx

from tests.onnx_dialect.models import model
from tests.onnx_dialect.test_bodies import FUNCTIONS, NESTED

ARCHIVE = Path(__file__).with_name("without_bodies.tar.gz")
REWRITE = """
import sys
from loom import Database, Graph
with Database(sys.argv[1] + ".duckdb") as db:
    graph = db["nested"]
    (relu,) = (v for v in graph.vertices if graph.pmap[v]["_type"] == "Relu")
    graph.pmap[relu]["_type"] = "Abs"
    if sys.argv[1] == "v2":  # only a self-loop gives a corpus that version
        looped = Graph(loops=True)
        looped.add_edge(vertex := looped.add_vx(), vertex)
        db.add("looped", looped)
    db.export_parquet(sys.argv[1] + ".corpus")
"""


def main(checkouts):
    with TemporaryDirectory() as folder, tarfile.open(ARCHIVE, "w:gz") as archive:
        onnx.save(model(NESTED), Path(folder, "nested.onnx"))
        onnx.save(model(FUNCTIONS, opset=13), Path(folder, "functions.onnx"))
        for name, checkout in zip(("v1", "v2"), checkouts, strict=True):
            options = {"cwd": folder, "check": True, "env": os.environ | {"PYTHONPATH": checkout}}
            command = ["-m", "loom", "import", "nested.onnx", "functions.onnx", "--db"]
            subprocess.run([sys.executable, *command, f"{name}.duckdb"], **options)
            subprocess.run([sys.executable, "-c", REWRITE, name], **options)
        for file in sorted(Path(folder).iterdir()):
            archive.add(file, file.name)


if __name__ == "__main__":
    main(sys.argv[1:])
