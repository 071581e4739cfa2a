"""What the page says about a graph is true of that graph."""

from xml.etree import ElementTree

import pytest

from loom import Graph, Program, read_graph, write_graph
from loom.engine import Runner
from loom.errors import ArgumentError
from tests.cli import conftest
from tests.support.graphs import build

loom = conftest.loom


def named(*types):
    return [{"_type": kind, "name": f"n{number}"} for number, kind in enumerate(types)]


def listed(page, key):
    return page.locator(f'dt:text-is("{key}") + dd > *').all_text_contents()


def test_each_side_lists_its_own_inputs_and_users(open_page, tmp_path):
    types = "In", "Neg", "Out", *["Idle"] * 200  # a small graph would get one picture for both
    graph, runner = build(Graph, named(*types), [(0, 1), (1, 2)]), Runner()
    runner.add_rule(*Program("rule r: Neg(x) -> Abs(x).").rules)
    runner.execute(graph)
    page = open_page(runner.snapshot_view(tmp_path / "steps.html"))
    page.keyboard.press("End")
    for prefix, kind in ("before-", "Neg"), ("", "Abs"):
        for vertex, key in (2, "(inputs)"), (0, "(users on this page)"):
            page.click(f"#{prefix}v{vertex}")
            assert [text.split()[0] for text in listed(page, key)] == [kind]


def test_operands_are_listed_by_their_slots(open_page, tmp_path):
    twice = {"index": 3, "_also": [{"index": 2}]}
    graph = build(Graph, named("A", "B", "Op"), [(1, 2, twice), (0, 2, {"index": 0})])
    page = open_page(graph.view(path=tmp_path / "graph.html"))
    page.click("#v2")
    assert listed(page, "(inputs)") == ["A n0", "(absent)", "B n1", "B n1"]


def test_a_part_of_a_graph_says_that_users_may_be_missing(open_page, tmp_path):
    graph = build(Graph, named("A", "B", "C"), [(0, 1), (0, 2)])
    page = open_page(graph.view(path=tmp_path / "graph.html", vs=[0, 1]))
    page.click("#v0")
    assert listed(page, "(users on this page)") == ["B n1"]


@pytest.mark.parametrize("has_index", [True, False])
def test_a_diff_marks_swapped_operands(open_page, loom, tmp_path, has_index):
    for name, sources in ("old", [0, 1]), ("new", [1, 0]):
        edges = [(s, 2, {"index": slot} if has_index else {}) for slot, s in enumerate(sources)]
        write_graph(build(Graph, named("A", "B", "Sub"), edges), f"{name}.json")
    loom("diff", "old.json", "new.json", "--view", "-o", "diff.html")
    page = open_page(tmp_path / "diff.html")
    assert page.locator(".node.changed text").all_text_contents() == ["Sub", "n2"] * 2


def test_a_diff_of_the_graphs_own_properties_shows_them(open_page, loom, tmp_path):
    for name, opset in ("old", 11), ("new", 17):
        write_graph(build(Graph, named("A", "B"), [(0, 1)], opset=opset), f"{name}.json")
    loom("diff", "old.json", "new.json", "--view", "-o", "diff.html")
    page = open_page(tmp_path / "diff.html")
    assert "own properties differ: opset" in page.inner_text("#notice")
    assert (page.inner_text("del"), page.inner_text("ins")) == ("11", "17")
    assert page.locator(".node").count() == 2


@pytest.mark.parametrize("pattern", ["Relu(Conv(x) as c)", "x => c {Conv} => r {Relu}"])
def test_a_match_is_named_after_its_root_and_shows_its_names(open_page, loom, tmp_path, pattern):
    write_graph(build(Graph, named("In", "Conv", "Relu"), [(0, 1), (1, 2)]), "g.json")
    loom("view", "g.json", pattern, "-o", "g.html")
    page = open_page(tmp_path / "g.html")
    assert page.locator("#scenes option").all_text_contents() == ["Match 1: Relu n2"]
    assert page.locator("#v1 text").all_text_contents() == ["Conv", "n1", "as c"]
    loom("view", "g.json", "Tanh(x)", "-o", "g.html")
    assert "nothing matches" in open_page(tmp_path / "g.html").inner_text("#title")


def test_a_file_has_the_format_of_its_suffix(loom):
    write_graph(build(Graph, named("In", "Relu"), [(0, 1)]), "g.json")
    loom("view", "g.json", "Relu(x)", "-o", "g.svg")
    assert ElementTree.parse("g.svg").getroot().tag.endswith("svg")
    with pytest.raises(ArgumentError, match=r"writes \.html and \.svg"):
        read_graph("g.json").view(path="g.png")
