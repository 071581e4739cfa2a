"""How `version_1.zip` was made. It stands for users' corpora, so it is never made again."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from loom import Database, Graph
from tests.support.graphs import build


def write_corpus(folder):
    uses = {"index": 0, "_also": [{"index": 1}]}
    graphs = {
        "square": build(Graph, [{"_type": "Input", "shape": [2, 3]}, "Mul"], [(0, 1, uses)]),
        "pair": build(Graph, ["Input", "Relu"], [(0, 1)]),
    }
    added = []
    for name, graph in graphs.items():
        with Database() as db:
            db.add(name, graph)
            added += db.export_parquet(folder)
    return added


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        write_corpus(scratch)
        shutil.make_archive(Path(__file__).with_name("version_1"), "zip", scratch)
