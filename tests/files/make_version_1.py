"""Made `version_1/`, with Loom 0.1.0 on the path.

The files stand for those that users already have, so they are never made again.
"""

from pathlib import Path

import numpy as np

from loom import Graph, write_graph

FOLDER = Path(__file__).with_name("version_1")
FORMATS = ("json", "csv", "parquet")
VALUES = {
    "numbers": [1, 1.0, True, "1", None, -0.0, 2**70, 1e300, 5e-324],
    "text": 'it\'s "é", \\ \r\n \0 😀',
    "like a number": "007",
    "like a word": "true",
    "like a formula": "=A1",
    "empty": "",
    "none": None,
    "bool": False,
    "float": 1.0,
    "huge": -(2**70),
    "bytes": b"\0\xff",
    "tuple": (1, (2.0, []), ()),
    "non-finite": [float("nan"), float("inf"), -float("inf")],
    "arrays": [np.ones((2, 1), dtype) for dtype in ("?", "i1", ">u4", "f2", "c8", "S2", "U2")],
    "empty array": np.empty((0, 2), np.int8),
    "other keys": {1: 2, "1": 3, (1, b"a"): None},
    "like tags": [{tag: "x"} for tag in ("$tuple", "$float", "$bytes", "$array", "$dict", "$$a")],
    "like later tags": [
        *({tag: "2024-02-29"} for tag in ("$date", "$datetime", "$time", "$timedelta", "$=1")),
        {"$decimal": "0.5"},
        {"$dict": ["$decimal", "0.5"]},
    ],
}
ODD_KEYS = ["id", "ID", "type", "_TYPE", "src", "dst", "source", "target", "_in_port", "_loom"]
ODD_KEYS += ["", " a ", "=a", '"a"', "a,b\n", "N", "é", "$tuple", "$date"]


def sample():
    """Has gaps in its IDs, one of them at the end, and ports that no order of rows gives."""
    graph = Graph()
    graph.add_vx(1001)
    graph.rm_vx([v for v in graph.vertices if v not in (0, 2, 3, 40, 900)])
    for source, target in [(0, 40), (0, 3), (2, 3), (2, 40), (900, 0)]:
        graph.add_edge(source, target)
    graph.in_vx(40, order=[2, 0])
    everything = VALUES | {key: position for position, key in enumerate(ODD_KEYS)}
    graph.pmap[0] = {"_type": "Input", "mixed": 1, **everything}
    graph.pmap[2] = {"_type": "Mul", "mixed": "1"}
    graph.pmap[2, 40] = everything
    graph.pmap[0, 3] = {"_type": "data", "index": 0, "_also": [{"index": 2, "shape": (1,)}, {}]}
    for key, value in everything.items():
        graph.pmap[key] = value
    return graph


if __name__ == "__main__":
    for format in FORMATS:
        write_graph(sample(), FOLDER / f"sample.{format}")
