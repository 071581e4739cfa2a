"""The page, in Chromium."""

import sys
from types import SimpleNamespace

import pytest

from loom import Graph
from loom.engine.snapshots import History
from loom.graph.host import host_of
from tests.view.steps import chain, replace

LABELS = [
    "<script>alert(1)</script>",
    "</script><!--",
    "say \"hi\" and 'bye'",
    "{x}",
    "{'a': {1}} } | {",
    "a &amp; b & $script",
    "ends in \\",
    '\\" ] }',
    "λ → 語",
]


def test_stepping_shows_the_marks_and_the_properties(open_page):
    page = open_page(replace(chain(Graph, 4), 1))
    assert (page.inner_text("#title"), page.locator(".node").count()) == ("before", 4)
    assert page.is_hidden("#notice")
    page.click("#next")
    for mark, label in {"created": "New", "deleted": "Op1", "changed": "Seen"}.items():
        assert page.text_content(f".node.{mark} text") == label
    page.click("#v2")
    assert page.inner_text("#selected") == "vertex 2, changed"
    assert (page.inner_text("del >> nth=0"), page.inner_text("ins >> nth=0")) == ("'Op2'", "'Seen'")
    page.click("#e2-3")
    assert page.inner_text("#selected") == "edge (2, 3)"
    page.keyboard.press("ArrowLeft")
    assert page.inner_text("#position") == "1 / 2"


def test_pan_zoom_and_fit(open_page):
    page = open_page(replace(chain(Graph, 4), 1))
    box = page.locator("#v0").bounding_box
    start = box()
    page.mouse.move(100, 300)
    page.mouse.down()
    page.mouse.move(150, 320)
    page.mouse.up()
    assert box()["x"] == pytest.approx(start["x"] + 50, abs=1)
    page.dispatch_event("#canvas", "wheel", {"deltaY": -300})
    assert box()["width"] > 1.5 * start["width"]
    page.click("#fit")
    assert box() == pytest.approx(start, abs=1)


@pytest.mark.parametrize("shape", ["Mrecord", "box"])
def test_any_text_is_shown_as_text(open_page, shape):
    graph, history = chain(Graph, len(LABELS)), History()
    graph.vstyle = {"shape": shape, "URL": "javascript:alert(1)"}
    for vertex, label in enumerate(LABELS):
        graph.pmap[vertex]["_type"] = label
    history.record(LABELS[0], host_of(graph))
    page = open_page(history)
    assert page.locator(".node text").all_text_contents() == LABELS
    assert page.inner_text("#title") == LABELS[0]
    assert page.locator("#canvas a, #canvas script").count() == 0
    page.click("#v0")
    assert page.inner_text("dd") == repr(LABELS[0])


@pytest.mark.parametrize("style", [{"fontname": 'x" onclick="alert(1)'}, {"fontname": '"><'}])
def test_styles_cannot_add_markup(open_page, style):
    graph = chain(Graph, 4)
    graph.vstyle = style
    page = open_page(replace(graph, 1))
    assert (page.locator("[onclick]").count(), page.locator(".node").count()) == (0, 4)


def test_the_page_says_what_is_missing(open_page, monkeypatch):
    assert "No snapshots" in open_page(History()).inner_text("#notice")
    monkeypatch.setattr("loom.engine.snapshots.history.MAX_STATES", 1)
    notice = open_page(replace(chain(Graph, 1000), 500)).inner_text("#notice")
    assert "of 1,000 vertices" in notice
    assert "oldest state was dropped" in notice


def test_a_notebook_gets_a_working_frame(open_page, monkeypatch):
    page, shown = open_page(History()), {}
    kernel = SimpleNamespace(get_ipython=lambda: SimpleNamespace(kernel=None))
    display = SimpleNamespace(display=lambda bundle, raw: shown.update(bundle))
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "IPython", kernel)
        patch.setitem(sys.modules, "IPython.display", display)
        assert replace(chain(Graph, 4), 1).view() is None
    page.goto("about:blank")
    page.set_content(shown["text/html"])
    frame = page.frame_locator("iframe")
    frame.locator("#next").click()
    assert frame.locator("#title").inner_text() == "after"
