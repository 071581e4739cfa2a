"""What is written comes back the same, or is refused and leaves the old files alone."""

import csv
import json
import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from loom import Graph
from loom.errors import ArgumentError, FileError
from loom.graph.files import find_graphs, read_graph, write_graph

formats = pytest.mark.parametrize("format", ["json", "csv", "parquet"])
TEXTS = [
    "1",
    "TRUE",
    "null",
    "",
    " a ",
    "=1+1",
    "@x",
    "-a",
    "[1]",
    '"q"',
    "a,b;\r\nc",
    "é\0",
    "007",
]
VALUES = [*TEXTS, 1, 1.0, -0.0, True, None, 2**70, float("nan"), b"\xff", (1, [2])]
VALUES += [{"$tuple": [1]}, np.arange(4, dtype="f2").reshape(2, 2), "x" * 200_000]
NAMES = ["id", "ID", "type", "_TYPE", "src", "source", "_in_port", "_loom", "", "=a", '"a"', "N"]
ANY = st.text() | st.floats() | st.integers() | st.dictionaries(st.integers(), st.binary())


def contents(graph):
    def props(element):
        return {key: repr(value) for key, value in graph.pmap[element].items()}

    return (
        {v: (props(v), list(graph.in_vx(v)), list(graph.out_vx(v))) for v in graph.vertices},
        {edge: props(edge) for edge in graph.edges},
        dict(graph.pmap),
    )


@formats
def test_ids_ports_and_properties_come_back(host, format, tmp_path):
    graph = host()
    graph.add_vx(7)
    graph.rm_vx([1, 6])
    # No order of rows gives these inputs and outputs at once.
    for source, target in [(0, 4), (0, 3), (2, 3), (2, 4)]:
        graph.add_edge(source, target)
    graph.in_vx(4, order=[2, 0])
    for element in (0, (2, 4)):
        graph.pmap[element] = {f"p{i}": v for i, v in enumerate(VALUES)} | dict.fromkeys(NAMES, 1)
    graph.pmap[2] = {"_type": "Add", "p0": 1}
    graph.pmap["opset"], graph.pmap["_loom"] = (1, b"a"), 3
    write_graph(graph, tmp_path / f"g.{format}")
    (found,) = find_graphs(tmp_path)
    back = read_graph(found)
    assert contents(back) == contents(graph)
    assert back.add_vx() == 7


@formats
@given(props=st.dictionaries(st.text(), ANY, max_size=4))
def test_any_text_and_number_comes_back(format, tmp_path_factory, props):
    graph, path = Graph(), tmp_path_factory.mktemp("any") / f"g.{format}"
    graph.pmap[graph.add_vx()] = props
    write_graph(graph, path)
    assert contents(read_graph(path)) == contents(graph)


@formats
def test_a_failed_write_leaves_the_old_graph(format, tmp_path, monkeypatch):
    graph, path = Graph(), tmp_path / f"g.{format}"
    write_graph(graph, path)
    graph.pmap[graph.add_vx()] = {"f": [len]}
    with pytest.raises(FileError, match=r"vertex 0, property 'f'.*builtin_function"):
        write_graph(graph, path)
    graph.pmap[0].clear()
    replace, failures = os.replace, [OSError(28, "No space left on device")]

    def full_disk(source, target):
        if target == path and failures:
            raise failures.pop()
        replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", full_disk)
        with pytest.raises(FileError, match="No space left"):
            write_graph(graph, path)
    assert read_graph(path).num_vx == 0
    assert list(tmp_path.iterdir()) == [path]
    write_graph(graph, path)
    assert read_graph(path).num_vx == 1


def test_other_files_are_never_replaced(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(FileError, match=r"also holds notes\.txt"):
        write_graph(Graph(), tmp_path, "csv")
    with pytest.raises(ArgumentError, match="names no format"):
        write_graph(Graph(), tmp_path / "notes.txt")
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_no_text_becomes_a_formula(tmp_path):
    graph = Graph()
    graph.pmap[graph.add_vx()] = {text: text for text in ["=A1", "+A1", "-A1", "@A1", "\t=A1"]}
    write_graph(graph, tmp_path / "g", "csv")
    header, row = csv.reader((tmp_path / "g/vertices.csv").read_text().splitlines())
    assert [cell[0] for cell in header[2:] + row[2:]] == ['"'] * 10


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "g.json").write_text(json.dumps({"graph": {"_loom": {"version": 2}}}))
    with pytest.raises(FileError, match=r"version is 2.*upgrade"):
        read_graph(tmp_path / "g.json")
