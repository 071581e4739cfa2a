"""`loom view`: which places the page has."""

import json
import re
from pathlib import Path

import onnx
import pytest

from tests.conftest import _optional
from tests.onnx_dialect.models import model

CHOICE = """g (float[2] x, bool k) => (float[2] z) {
    y = If(k) <
        then_branch = yes () => (float[2] t) { a = Neg(x) t = Relu(a) },
        else_branch = no () => (float[2] e) { e = Abs(x) }
    >
    z = Abs(y)
}"""


def states_in(path):
    text = Path(path).read_text(encoding="utf-8")
    return json.loads(re.search('application/json">(.*?)</script>', text)[1])["states"]


def state_in(path):
    (state,) = states_in(path)
    return state


@pytest.fixture
def places(loom):
    """Gives the captions of each place's focus, and the page's state."""
    _optional("pygraphviz")

    def run(*arguments):
        assert loom("view", *arguments, "-o", "page.html") == (0, "", "")
        state = state_in("page.html")
        focuses = [scene["focus"] for scene in state["scenes"]]
        return [sorted(state["parts"][v]["caption"] for v in own) for own in focuses], state

    return run


@pytest.mark.parametrize("source", [["two.onnx"], ["m.duckdb", "--graph", "two"]])
def test_a_pattern_or_a_name_chooses_the_places(places, db, source):
    both = [["Neg v1", "Relu v2"], ["Neg v3", "Relu v4"]]
    assert places(*source, "a {Neg} => b {Relu}")[0] == both
    assert places(*source, "Relu(*xs) as r", "--where", "r > $n", "--param", "n=2")[0] == both[1:]
    found, state = places(*source, "a {Neg} => b {Relu}", "--limit", 1)
    assert (found, "raise --limit" in state["notice"]) == (both[:1], True)
    found, state = places(*source, "--around", "v2", "--around", "#3", "--radius", 1)
    assert (found, state["shown"]) == ([["Relu v2"], ["Neg v3"]], 4)


@pytest.mark.parametrize("pattern", ["Abs(Relu(Neg(x)))", "Abs(Relu(Neg(x), Exp(y)?))"])
def test_a_match_has_its_unnamed_operators(places, chain, pattern):
    chain("m.onnx", "Neg", "Relu", "Abs")
    assert places("m.onnx", pattern)[0] == [["Abs v3", "Input v0", "Neg v1", "Relu v2"]]


def test_what_cannot_be_shown_is_said(loom, chain, monkeypatch):
    _optional("pygraphviz")
    chain("m.onnx", "Neg", "Relu", "Abs")
    error = "error: no vertex is named 'v22'; did you mean 'v2'?\n"
    assert loom("view", "m.onnx", "--around", "v22") == (1, "", error)
    assert loom("view", "m.onnx", "--where", "x")[0] == 2
    assert loom("view", "m.onnx", "a", "--around", "v1")[0] == 2
    assert "nothing matches" in loom("view", "m.onnx", "a {Exp}", "-o", "page.html")[2]
    monkeypatch.setattr("loom.view.scenes.PAGE_ELEMENTS", 5)
    assert "only the start of 5 vertices" in loom("view", "m.onnx", "-o", "page.html")[2]
    assert state_in("page.html")["shown"] == 3


@pytest.mark.parametrize("source", ["m.onnx", "m.duckdb"])
def test_bodies_are_searched_and_can_be_chosen(places, loom, source):
    onnx.save(model(CHOICE), "m.onnx")
    loom("import", "m.onnx", "--db", "m.duckdb")
    body = "m::y.then_branch"
    for choice in ["Relu(Neg(x))"], ["--around", "t"], ["--graph", body]:
        found, state = places(source, *choice)
        assert (state["title"], "Relu t" in found[0]) == (body, True)
        assert state["command"] == f"loom view {source} --graph {body}"
    assert body in places(source)[1]["notice"]
    assert "did you mean" in loom("view", source, "--graph", "m::y.then_brunch")[2]

    assert loom("view", source, "Abs(x)", "-o", "page.html") == (0, "", "")
    headings = {own["title"]: own["scenes"][0]["heading"] for own in states_in("page.html")}
    assert headings == {"m": "Match 1: Abs z", "m::y.else_branch": "Match 2: Abs e"}
    assert "raise --limit" in places(source, "Abs(x)", "--limit", 1)[1]["notice"]


def test_a_picture_leaves_out_the_neighbours_that_a_page_only_lists(loom, chain):
    _optional("pygraphviz")
    chain("m.onnx", "Neg", "Relu", "Abs")
    loom("view", "m.onnx", "--around", "v2", "--radius", 0, "-o", "m.svg")
    assert Path("m.svg").read_text(encoding="utf-8").count('class="node"') == 1
