"""Made `first_import.tar.gz`, by `python make_first_import.py` with Loom at commit 2f2dfa0.

The archive has two models, and the database into which that release imported them.
"""

import subprocess
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import onnx.parser

ARCHIVE = Path(__file__).with_name("first_import.tar.gz")
TEXT = """<ir_version: 10, opset_import: ["": 18]> g (float[n,400] x) => (float[n,400] y) {
    a = Neg(x) b = Neg(a) s = Shape(b) c = Reshape(b, s) d = Add(c, w) y = Mul(d, d) }"""


def main():
    with TemporaryDirectory() as folder, tarfile.open(ARCHIVE, "w:gz") as archive:
        model = onnx.parser.parse_model(TEXT)
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.arange(400, dtype="f"), "w"))
        onnx.save(model, Path(folder, "inline.onnx"))
        onnx.save(model, Path(folder, "split.onnx"), save_as_external_data=True, location="w.data")
        command = [sys.executable, "-m", "loom", "import", ".", "--db", "old.duckdb"]
        subprocess.run(command, cwd=folder, check=True)
        for file in sorted(Path(folder).iterdir()):
            archive.add(file, file.name)


if __name__ == "__main__":
    main()
