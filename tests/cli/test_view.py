"""`loom view`: which places the page has."""

import json
import re
from pathlib import Path

import pytest

from tests.conftest import _optional


def state_in(path):
    text = Path(path).read_text(encoding="utf-8")
    (state,) = json.loads(re.search('application/json">(.*?)</script>', text)[1])["states"]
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
