"""Pickles `sample()` to version_1.pickle. Run it with the first release on the path."""

import pickle
from collections import defaultdict
from pathlib import Path

from loom import Graph

PATH = Path(__file__).with_name("version_1.pickle")


def sample():
    graph = Graph()
    graph.add_vx(6)
    graph.add_edge([2, 0, 1], [4, 3])
    graph.rm_vx([1, 5])
    graph.pmap["name"] = "sample"
    graph.pmap[0].update(_type="A", shape=[1, (2, 3)])
    graph.pmap[2] = {"seen": defaultdict(int)}
    graph.pmap[2, 4]["_also"] = [{"index": 1}]
    graph.style["rankdir"] = "LR"
    return graph


if __name__ == "__main__":
    PATH.write_bytes(pickle.dumps(sample()))
